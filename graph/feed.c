#include "graph/feed.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

wf_phrase wf_feed_name(const wf_feed *feed) {
    const char *prefix = feed->shared ? WF_SHARED_PREFIX : "";
    const char *node = feed->port.node->name;
    const char *output = feed->port.node->outputs[feed->port.index].name;
    wf_phrase name;
    if (feed->field)
        (void)snprintf(name.text, sizeof name.text, "%s%s[%s]", prefix, node, feed->field);
    else
        (void)snprintf(name.text, sizeof name.text, "%s%s%s%s", prefix, node, output ? ":" : "",
                       output ? output : "");
    return name;
}

wf_error *wf_feed_label(wf_feed *feed, wf_arena *arena) {
    const wf_node *fed = feed->node = feed->port.node;
    wf_phrase name = wf_feed_name(feed);
    if (strcmp(name.text, fed->name) == 0)
        return NULL;
    wf_node *label = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &label, 1));
    *label = *fed;
    feed->node = label->origin = label;
    return wf_arena_format(arena, &label->within, "%s: feed %s", fed->within,
                           wf_quote(name.text).text);
}

wf_type wf_feed_type(const wf_feed *feed) {
    return feed->field ? wf_dense_type(WF_STRING, WF_SHAPE(WF_RUNTIME_DIM))
                       : *wf_port_type(feed->port);
}

static wf_error *check_field(const wf_type *given) {
    int most_axes = given->kind == WF_DENSE ? 2 : 1;
    if (given->kind <= WF_SPARSE && given->dtype != WF_ID128 && given->shape.rank >= 1 &&
        given->shape.rank <= most_axes)
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT,
                   "it must be fed strings or numbers, as [B], [B, K] or sparse [B], not %s",
                   wf_type_text(given).text);
}

static wf_error *check_output(const wf_type *wanted, const wf_type *given) {
    if (given->kind == wanted->kind && given->dtype == wanted->dtype &&
        wf_shape_compatible(&given->shape, &wanted->shape))
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT, "it must be fed %s, not %s", wf_type_text(wanted).text,
                   wf_type_text(given).text);
}

wf_error *wf_feed_check(const wf_feed *feed, const wf_type *given) {
    WF_TRY(feed->field ? check_field(given) : check_output(wf_port_type(feed->port), given));
    if (feed->shared && given->shape.dims[0] != 1)
        return wf_fail(WF_INVALID_ARGUMENT, "a shared feed has one row, not %" PRId64,
                       given->shape.dims[0]);
    return NULL;
}
