#include "ops/optimizer_targets.h"

#include <stdlib.h>
#include <string.h>

#include "base/suggestion.h"
#include "graph/gradient.h"
#include "graph/graph.h"
#include "ops/click_table.h"

// Whether `name` fits `pattern`, in which * stands for any text.
static bool matches(const char *pattern, const char *name) {
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    while (*pattern == '*')
        pattern++;
    return !*pattern;
}

static bool has_star(const char *pattern) {
    return strchr(pattern, '*') != NULL;
}

static int compare_patterns(const void *first, const void *second) {
    const char *a = *(const char *const *)first, *b = *(const char *const *)second;
    return has_star(a) != has_star(b) ? has_star(b) - has_star(a) : strcmp(a, b);
}

// Those with stars go first. The plain names, of which there may be thousands, can then be
// bisected.
static wf_error *sort_patterns(wf_strings *patterns, wf_arena *arena) {
    const char **sorted = NULL;
    if (patterns->count == 0)
        return NULL;
    WF_TRY(WF_ARENA_NEW(arena, &sorted, patterns->count));
    memcpy(sorted, patterns->items, patterns->count * sizeof *sorted);
    qsort(sorted, patterns->count, sizeof *sorted, compare_patterns);
    patterns->items = sorted;
    return NULL;
}

static bool matches_any(const wf_strings *sorted, const char *name) {
    for (size_t i = 0; i < sorted->count && has_star(sorted->items[i]); i++)
        if (matches(sorted->items[i], name))
            return true;
    return sorted->count &&
           bsearch(&name, sorted->items, sorted->count, sizeof name, compare_patterns);
}

static bool is_of_kind(const wf_node *node, bool clicks) {
    return clicks ? node->op == &wf_click_table_op : wf_node_parameter(node) != NULL;
}

static const char *kind_name(const wf_targets *targets) {
    return targets->clicks ? "click table" : "variable or table";
}

static wf_error *check_pattern(const wf_targets *targets, const wf_graph *graph, const char *key,
                               const char *pattern) {
    const wf_node *named = wf_graph_find_node(graph, pattern);
    if (named && is_of_kind(named, targets->clicks) && matches(pattern, named->name))
        return NULL;
    wf_suggestion suggestion = {.typed = pattern};
    const wf_node *other_kind = NULL;
    for (size_t i = 0; i < graph->node_count; i++) {
        const wf_node *node = graph->nodes[i];
        if (is_of_kind(node, !targets->clicks) && matches(pattern, node->name))
            other_kind = node;
        if (!is_of_kind(node, targets->clicks))
            continue;
        if (matches(pattern, node->name))
            return NULL;
        wf_suggestion_offer(&suggestion, node->name);
    }
    if (other_kind)
        return wf_fail(WF_BAD_GRAPH, "\"%s\": \"%s\" is %s", key, other_kind->name,
                       targets->clicks ? "not a click table, so another optimizer must train it"
                                       : "a click table, which only click_adagrad trains");
    return wf_fail(WF_BAD_GRAPH, "\"%s\": %s matches no %s%s", key, wf_quote(pattern).text,
                   kind_name(targets), wf_suggestion_text(&suggestion).text);
}

bool wf_targets_select(const wf_targets *targets, const wf_node *node) {
    if (!is_of_kind(node, targets->clicks))
        return false;
    bool trainable = targets->clicks ? ((const wf_click_attrs *)node->attrs)->trainable
                                     : wf_node_parameter(node)->trainable;
    return trainable && !matches_any(&targets->frozen, node->name) &&
           (!targets->variables.items || matches_any(&targets->variables, node->name));
}

wf_error *wf_gradient_reach(const wf_graph *graph, const wf_node *loss, bool **reached) {
    WF_TRY(WF_NEW(reached, graph->node_count));
    (*reached)[loss->index] = true;
    for (size_t index = loss->index + 1; index-- > 0;) {
        const wf_node *node = graph->nodes[index];
        if (!(*reached)[index] || (node->op->flags & WF_OP_STOPS_GRADIENT))
            continue;
        for (size_t i = 0; i < node->input_count; i++)
            (*reached)[node->inputs[i].node->index] |= wf_port_takes_gradient(node->inputs[i]);
    }
    return NULL;
}

wf_error *wf_targets_choose(wf_targets *targets, wf_graph *graph, const wf_node *loss) {
    for (size_t i = 0; i < targets->variables.count; i++)
        WF_TRY(check_pattern(targets, graph, "variables", targets->variables.items[i]));
    for (size_t i = 0; i < targets->frozen.count; i++)
        WF_TRY(check_pattern(targets, graph, "frozen", targets->frozen.items[i]));
    WF_TRY(sort_patterns(&targets->variables, &graph->arena));
    WF_TRY(sort_patterns(&targets->frozen, &graph->arena));
    size_t most = 0;
    for (size_t i = 0; i <= loss->index; i++)
        most += wf_targets_select(targets, graph->nodes[i]);
    bool *reached = NULL;
    WF_TRY(WF_ARENA_NEW(&graph->arena, &targets->items, most));
    WF_TRY(wf_gradient_reach(graph, loss, &reached));
    for (size_t i = loss->index + 1; i-- > 0;)
        if (reached[i] && wf_targets_select(targets, graph->nodes[i]))
            targets->items[targets->count++].parameter = graph->nodes[i];
    wf_free(reached);
    if (targets->count == 0)
        return wf_fail(WF_BAD_GRAPH, "\"%s\" depends on no trainable %s%s%s", loss->name,
                       kind_name(targets), targets->variables.items ? " in \"variables\"" : "",
                       targets->frozen.count ? " that is not \"frozen\"" : "");
    return NULL;
}
