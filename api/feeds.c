#include "api/feeds.h"

#include <string.h>

#include "api/internal.h"
#include "base/suggestion.h"
#include "ops/read.h"
#include "ops/row_wise.h"

// ---- One feed

WF_FAILS static wf_error *no_such_field(const wf_columns *columns, wf_string name) {
    wf_phrase typed = {""};
    memcpy(typed.text, name.bytes, WF_MIN(name.size, sizeof typed.text - 1));
    wf_suggestion suggestion = {.typed = typed.text};
    for (size_t i = 0; i < columns->field_count; i++)
        wf_suggestion_offer(&suggestion, columns->fields[i].name);
    return wf_fail(WF_INVALID_ARGUMENT, "it has no field called %s%s",
                   wf_quote_bytes(name.bytes, name.size).text,
                   wf_suggestion_text(&suggestion).text);
}

static wf_error *find_field(wf_string name, wf_feed *feed) {
    const wf_columns *columns = wf_read_node_columns(feed->port.node);
    if (!columns)
        return wf_fail(WF_INVALID_ARGUMENT, "only a `read` node has fields to feed");
    const wf_data_field *field = wf_columns_find_exactly(columns, name);
    const wf_data_field *recased = wf_columns_find(columns, name);
    if (!field && recased && recased->namesake)
        return wf_fail(WF_INVALID_ARGUMENT, "%s could be the field %s or %s",
                       wf_quote_bytes(name.bytes, name.size).text,
                       wf_quote(recased->namesake->name).text, wf_quote(recased->name).text);
    field = field ? field : recased;
    if (!field)
        return no_such_field(columns, name);
    feed->port.index = 0;
    feed->field = field->name;
    feed->field_index = (size_t)(field - columns->fields);
    return NULL;
}

// Finds the output that the first `size` bytes of `name` stand for.
static wf_error *find_port(const wf_graph *graph, const char *name, size_t size, wf_port *port) {
    char *reference = NULL;
    WF_TRY(WF_NEW(&reference, size + 1));
    memcpy(reference, name, size);
    wf_error *error = wf_graph_find_port(graph, reference, port);
    wf_free(reference);
    return wf_error_wrap(error, "%s", graph->file);
}

wf_error *wf_feed_find(const wf_graph *graph, const char *name, wf_feed *feed) {
    *feed = (wf_feed){.shared = strncmp(name, WF_SHARED_PREFIX, strlen(WF_SHARED_PREFIX)) == 0};
    name += feed->shared ? strlen(WF_SHARED_PREFIX) : 0;
    size_t size = strlen(name);
    size_t bracket = strcspn(name, "[:");
    if (name[bracket] != '[' || name[size - 1] != ']')
        return find_port(graph, name, size, &feed->port);
    WF_TRY(find_port(graph, name, bracket, &feed->port));
    wf_error *error = find_field((wf_string){name + bracket + 1, size - bracket - 2}, feed);
    return error ? wf_node_blame(feed->port.node, error) : NULL;
}

// ---- Which feeds have the same rows

static bool has_readers_rows(const wf_feed *feed) {
    const wf_columns *columns = wf_read_node_columns(feed->port.node);
    size_t output = feed->port.index;
    return columns && (feed->field || output >= columns->count || !columns->items[output].shared);
}

// Those of one reader do, and so do all that a shared feed's row is repeated for.
static wf_error *match_rows(const wf_graph *graph, wf_arena *arena, wf_feed *feeds, size_t count) {
    size_t *first_of_node = NULL; // as in rows_like
    WF_TRY(WF_ARENA_NEW(arena, &first_of_node, graph->node_count));
    bool any_shared = false;
    for (size_t i = 0; i < count; i++)
        any_shared |= feeds[i].shared;
    for (size_t i = 0; i < count; i++) {
        const wf_type type = wf_feed_type(&feeds[i]);
        if (feeds[i].shared ||
            !(any_shared ? wf_type_has_rows(&type) : has_readers_rows(&feeds[i])))
            continue;
        size_t *first = &first_of_node[any_shared ? 0 : feeds[i].port.node->index];
        feeds[i].rows_like = *first;
        *first = *first ? *first : i + 1;
    }
    return NULL;
}

// ---- Requests

wf_error *wf_request_set_feeds(wf_request *request, const wf_graph *graph, wf_arena *arena,
                               wf_strings names) {
    wf_feed *feeds = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &feeds, names.count));
    for (size_t i = 0; i < names.count; i++) {
        WF_TRY(wf_feed_find(graph, names.items[i], &feeds[i]));
        WF_TRY(wf_feed_label(&feeds[i], arena));
    }
    request->feeds = feeds;
    request->feed_count = names.count;
    request->is_row_wise = wf_node_is_row_wise;
    return match_rows(graph, arena, feeds, names.count);
}

wf_error *wf_request_add_fetches(wf_request *request, const wf_graph *graph, wf_arena *arena,
                                 wf_strings names) {
    size_t first = request->fetch_count;
    wf_port *ports = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &ports, first + names.count));
    for (size_t i = 0; i < first; i++)
        ports[i] = request->fetches[i];
    for (size_t i = 0; i < names.count; i++)
        WF_TRY(find_port(graph, names.items[i], strlen(names.items[i]), &ports[first + i]));
    request->fetches = ports;
    request->fetch_count += names.count;
    return NULL;
}
