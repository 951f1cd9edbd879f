#include "ops/optimizer_targets.h"

#include "graph/gradient.h"
#include "graph/graph.h"
#include "ops/parameter.h"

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

static bool matches_any(const wf_strings *patterns, const char *name) {
    for (size_t i = 0; i < patterns->count; i++)
        if (matches(patterns->items[i], name))
            return true;
    return false;
}

static wf_error *check_pattern(const wf_graph *graph, const char *key, const char *pattern) {
    wf_suggestion suggestion = {.typed = pattern};
    for (size_t i = 0; i < graph->node_count; i++) {
        if (!wf_node_parameter(graph->nodes[i]))
            continue;
        if (matches(pattern, graph->nodes[i]->name))
            return NULL;
        wf_suggestion_offer(&suggestion, graph->nodes[i]->name);
    }
    return wf_fail(WF_BAD_GRAPH, "\"%s\": %s matches no variable or table%s", key,
                   wf_quote(pattern).text, wf_suggestion_text(&suggestion).text);
}

static bool is_selected(const wf_node *node, const wf_targets *targets) {
    const wf_parameter *parameter = wf_node_parameter(node);
    if (!parameter || !parameter->trainable || matches_any(&targets->frozen, node->name))
        return false;
    return !targets->variables.items || matches_any(&targets->variables, node->name);
}

// Lists the selected parameters that a gradient from the loss can reach.
static void find_targets(const wf_graph *graph, const wf_node *loss, bool *reached,
                         wf_targets *targets) {
    reached[loss->index] = true;
    for (size_t index = loss->index + 1; index-- > 0;) {
        const wf_node *node = graph->nodes[index];
        if (!reached[index] || (node->op->flags & WF_OP_STOPS_GRADIENT))
            continue;
        for (size_t i = 0; i < node->input_count; i++)
            reached[node->inputs[i].node->index] |= wf_port_takes_gradient(node->inputs[i]);
        if (is_selected(node, targets))
            targets->items[targets->count++].parameter = node;
    }
}

wf_error *wf_targets_choose(wf_targets *targets, wf_graph *graph, const wf_node *loss) {
    for (size_t i = 0; i < targets->variables.count; i++)
        WF_TRY(check_pattern(graph, "variables", targets->variables.items[i]));
    for (size_t i = 0; i < targets->frozen.count; i++)
        WF_TRY(check_pattern(graph, "frozen", targets->frozen.items[i]));
    size_t most = 0;
    for (size_t i = 0; i <= loss->index; i++)
        most += is_selected(graph->nodes[i], targets);
    bool *reached = NULL;
    WF_TRY(WF_ARENA_NEW(&graph->arena, &targets->items, most));
    WF_TRY(WF_NEW(&reached, loss->index + 1));
    find_targets(graph, loss, reached, targets);
    wf_free(reached);
    if (targets->count == 0)
        return wf_fail(WF_BAD_GRAPH, "\"%s\" depends on no trainable variable or table%s%s",
                       loss->name, targets->variables.items ? " in \"variables\"" : "",
                       targets->frozen.count ? " that is not \"frozen\"" : "");
    return NULL;
}
