// click_adagrad: the optimizer of click tables.
#include "graph/graph.h"
#include "ops/click_update.h"
#include "ops/gradient.h"
#include "ops/optimizer_targets.h"
#include "ops/registry.h"
#include "ops/update.h"

enum { LOSS, USER_LABEL };

typedef struct {
    wf_click_rule rule;
    wf_targets targets;
} optimizer_attrs;

static wf_error *infer_optimizer(wf_node *node, wf_arena *arena) {
    optimizer_attrs *attrs = node->attrs;
    attrs->targets.clicks = true;
    if (attrs->rule.initial_accumulator == 0)
        return wf_fail(WF_BAD_GRAPH, "\"initial_accumulator\" must be above 0");
    return wf_infer_update(node, arena);
}

static wf_error *link_optimizer(wf_graph *graph, wf_node *node) {
    optimizer_attrs *attrs = node->attrs;
    WF_TRY(wf_targets_choose(&attrs->targets, graph, node->inputs[LOSS].node));
    return wf_click_check_trained(graph, node->inputs[LOSS].node);
}

static void lower_optimizer(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                            wf_port *outputs) {
    const optimizer_attrs *attrs = node->attrs;
    wf_port *tables = wf_builder_alloc(builder, attrs->targets.count, sizeof *tables);
    wf_port *parts = wf_builder_alloc(builder, attrs->targets.count + 1, sizeof *parts);
    if (!tables || !parts)
        return;
    size_t count = 0;
    for (size_t i = 0; i < attrs->targets.count; i++) {
        tables[count] =
            wf_builder_lowered(builder, wf_node_port(attrs->targets.items[i].parameter, 0));
        count += tables[count].node != NULL;
    }
    parts[0] = wf_emit_loss_check(builder, inputs[LOSS]);
    wf_port *notes = parts + 1; // Each is read before its place is taken by an update.
    wf_emit_gradients(builder, inputs[LOSS], WF_NO_PORT, tables, count, notes);
    size_t part_count = 1;
    for (size_t i = 0; i < count; i++)
        if (notes[i].node)
            parts[part_count++] = wf_emit_click_update(builder, &attrs->rule, tables[i], notes[i],
                                                       inputs[USER_LABEL]);
    outputs[0] = wf_emit_update_group(builder, parts, part_count);
}

static const wf_field optimizer_fields[] = {
    WF_FIELD_AS("learning_rate", optimizer_attrs, rule.learning_rate, NON_NEGATIVE, "η.",
                .fallback = "0.05"),
    WF_FIELD_AS("initial_accumulator", optimizer_attrs, rule.initial_accumulator, NON_NEGATIVE,
                "G₀.", .fallback = "3"),
    WF_FIELD_AS("bound", optimizer_attrs, rule.bound, NON_NEGATIVE,
                "Weights are kept within ± this.", .fallback = "10"),
    WF_FIELD_AS(
        "variables", optimizer_attrs, targets.variables, STRINGS,
        "The click tables to train, where `*` matches any text. The default is all that the "
        "loss depends on."),
    {0},
};

static const wf_op click_adagrad_op = {
    .name = "click_adagrad",
    .family = "Training",
    .doc = "Trains click tables, from a loss whose `reduction` is `sum`. Each occurrence of an id "
           "adds 1 to its shows and "
           "its row's label to its clicks. With g the id's gradient over its shows in the batch: "
           "w -= ηg·√(G₀ / (G₀ + G)), then G += mean(g²), with one G for the weight and one for "
           "the vector.",
    .inputs = WF_INPUTS({"loss", WF_TAKES_FLOAT, WF_ONE}, {"label", WF_TAKES_NUMBER, WF_ONE}),
    .attrs = optimizer_fields,
    .attrs_size = sizeof(optimizer_attrs),
    .infer = infer_optimizer,
    .link = link_optimizer,
    .lower = lower_optimizer,
};

const wf_op *const wf_click_optimizer_ops[] = {&click_adagrad_op, NULL};

// ---- Tables that nothing trains

// The optimizers may not have been linked yet, so this goes by their patterns.
static wf_error *cross_off_trained(const wf_graph *graph, const wf_node *optimizer, bool *nodes) {
    const optimizer_attrs *attrs = optimizer->attrs;
    bool *reached = NULL;
    WF_TRY(wf_gradient_reach(graph, optimizer->inputs[LOSS].node, &reached));
    for (size_t i = 0; i < graph->node_count; i++)
        if (reached[i] && wf_targets_select(&attrs->targets, graph->nodes[i]))
            nodes[i] = false;
    wf_free(reached);
    return NULL;
}

static wf_error *check_all_trained(const wf_graph *graph, bool *nodes) {
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i]->op == &click_adagrad_op)
            WF_TRY(cross_off_trained(graph, graph->nodes[i], nodes));
    for (size_t i = 0; i < graph->node_count; i++)
        if (nodes[i] && wf_targets_select(&(wf_targets){.clicks = true}, graph->nodes[i]))
            return wf_fail(WF_BAD_GRAPH,
                           "no click_adagrad trains the click table \"%s\", which the loss depends "
                           "on; have one train it, or give it \"trainable\": false",
                           graph->nodes[i]->name);
    return NULL;
}

wf_error *wf_click_check_trained(const wf_graph *graph, const wf_node *loss) {
    bool *reached = NULL;
    WF_TRY(wf_gradient_reach(graph, loss, &reached));
    wf_error *error = check_all_trained(graph, reached);
    wf_free(reached);
    return error;
}
