// Optimizers: choosing what to train, and turning a loss into updates.
#include "graph/graph.h"
#include "ops/gradient.h"
#include "ops/parameter.h"
#include "ops/registry.h"
#include "ops/update.h"

enum { LOSS, UPSTREAM };

typedef struct {
    const wf_node *parameter;
    size_t state_plane;
} target;

typedef struct {
    wf_update update;
    float initial_accumulator;
    wf_strings variables;
    target *targets;
    size_t target_count;
} optimizer_attrs;

static wf_error *infer_optimizer(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type.kind = WF_UPDATE;
    if (node->input_count > UPSTREAM)
        return wf_check_upstream(wf_input_shape(node, LOSS), wf_input_shape(node, UPSTREAM));
    return NULL;
}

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

static wf_error *check_pattern(const wf_graph *graph, const char *pattern) {
    wf_suggestion suggestion = {.typed = pattern};
    for (size_t i = 0; i < graph->node_count; i++) {
        if (!wf_node_parameter(graph->nodes[i]))
            continue;
        if (matches(pattern, graph->nodes[i]->name))
            return NULL;
        wf_suggestion_offer(&suggestion, graph->nodes[i]->name);
    }
    return wf_fail(WF_BAD_GRAPH, "\"variables\": %s matches no variable or table%s",
                   wf_quote(pattern).text, wf_suggestion_text(&suggestion).text);
}

static bool is_selected(const wf_node *node, const wf_strings *patterns) {
    const wf_parameter *parameter = wf_node_parameter(node);
    if (!parameter || !parameter->trainable)
        return false;
    for (size_t i = 0; i < patterns->count; i++)
        if (matches(patterns->items[i], node->name))
            return true;
    return patterns->items == NULL;
}

// Lists the selected parameters that a gradient from the loss can reach.
static void find_targets(const wf_graph *graph, const wf_node *optimizer, bool *reached,
                         target *targets) {
    optimizer_attrs *attrs = optimizer->attrs;
    reached[optimizer->inputs[LOSS].node->index] = true;
    for (size_t index = optimizer->index; index-- > 0;) {
        const wf_node *node = graph->nodes[index];
        if (!reached[index] || (node->op->flags & WF_OP_STOPS_GRADIENT))
            continue;
        for (size_t i = 0; i < node->input_count; i++)
            reached[node->inputs[i].node->index] |= wf_port_takes_gradient(node->inputs[i]);
        if (is_selected(node, &attrs->variables))
            targets[attrs->target_count++].parameter = node;
    }
}

static wf_error *choose_targets(wf_graph *graph, wf_node *node) {
    optimizer_attrs *attrs = node->attrs;
    for (size_t i = 0; i < attrs->variables.count; i++)
        WF_TRY(check_pattern(graph, attrs->variables.items[i]));
    size_t most = 0;
    for (size_t i = 0; i < node->index; i++)
        most += is_selected(graph->nodes[i], &attrs->variables);
    bool *reached = NULL;
    WF_TRY(WF_ARENA_NEW(&graph->arena, &attrs->targets, most));
    WF_TRY(WF_NEW(&reached, node->index));
    find_targets(graph, node, reached, attrs->targets);
    wf_free(reached);
    if (attrs->target_count == 0)
        return wf_fail(WF_BAD_GRAPH, "\"%s\" depends on no trainable variable or table%s",
                       node->inputs[LOSS].node->name,
                       attrs->variables.items ? " in \"variables\"" : "");
    return NULL;
}

static void lower_optimizer(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                            wf_port *outputs) {
    const optimizer_attrs *attrs = node->attrs;
    wf_port *by = wf_builder_alloc(builder, attrs->target_count, sizeof *by);
    wf_update_attrs *updates = wf_builder_alloc(builder, attrs->target_count, sizeof *updates);
    wf_port *gradients = wf_builder_alloc(builder, attrs->target_count, sizeof *gradients);
    wf_port *parts = wf_builder_alloc(builder, attrs->target_count + 1, sizeof *parts);
    if (!by || !updates || !gradients || !parts)
        return;
    size_t count = 0;
    for (const target *t = attrs->targets; t < attrs->targets + attrs->target_count; t++) {
        by[count] = wf_builder_lowered(builder, wf_node_port(t->parameter, 0));
        updates[count] = (wf_update_attrs){attrs->update, t->state_plane};
        count +=
            by[count].node && by[count].node->op->state; // A feed may replace it or cut it off.
    }
    size_t part_count = 0;
    parts[part_count++] = wf_emit_loss_check(builder, inputs[LOSS]);
    wf_port upstream = node->input_count > UPSTREAM ? inputs[UPSTREAM] : WF_NO_PORT;
    wf_emit_gradients(builder, inputs[LOSS], upstream, by, count, gradients);
    for (size_t i = 0; i < count; i++)
        if (gradients[i].node)
            parts[part_count++] = wf_emit_update(builder, &updates[i], by[i], gradients[i]);
    outputs[0] = wf_emit_update_group(builder, parts, part_count);
}

#define OPTIMIZER_FIELDS                                                                           \
    WF_FIELD_AS("learning_rate", optimizer_attrs, update.rate, NON_NEGATIVE, "η.",                 \
                .required = true),                                                                 \
        WF_FIELD(                                                                                  \
            optimizer_attrs, variables, STRINGS,                                                   \
            "The variables and tables to train, where `*` matches any text. The default is every " \
            "trainable one that the loss depends on."),                                            \
        WF_FIELD_AS("l2", optimizer_attrs, update.l2, NON_NEGATIVE,                                \
                    "Adds l2·w to g, for a table only in the rows that the batch touches.",        \
                    .fallback = "0")

#define OPTIMIZER                                                                                  \
    .family = "Training",                                                                          \
    .inputs =                                                                                      \
        WF_INPUTS({"loss", WF_TAKES_FLOAT, WF_ONE}, {"upstream", WF_TAKES_FLOAT, WF_OPTIONAL}),    \
    .attrs_size = sizeof(optimizer_attrs), .infer = infer_optimizer, .lower = lower_optimizer

static wf_error *link_sgd(wf_graph *graph, wf_node *node) {
    optimizer_attrs *attrs = node->attrs;
    attrs->update.rule = WF_SGD;
    return choose_targets(graph, node);
}

static const wf_op sgd_op = {
    .name = "sgd",
    .doc = "Takes a step of gradient descent when it is fetched: w -= ηg.",
    .attrs = (const wf_field[]){OPTIMIZER_FIELDS, {0}},
    .link = link_sgd,
    OPTIMIZER,
};

static wf_error *link_adagrad(wf_graph *graph, wf_node *node) {
    optimizer_attrs *attrs = node->attrs;
    attrs->update.rule = WF_ADAGRAD;
    WF_TRY(choose_targets(graph, node));
    for (target *t = attrs->targets; t < attrs->targets + attrs->target_count; t++)
        WF_TRY(wf_parameter_add_slot(t->parameter, &graph->arena, node, "accumulator",
                                     attrs->initial_accumulator, false, &t->state_plane));
    return NULL;
}

static const wf_op adagrad_op = {
    .name = "adagrad",
    .doc = "Takes a step of Adagrad when it is fetched: a += g²; w -= ηg / (√a + ε).",
    .attrs =
        (const wf_field[]){
            OPTIMIZER_FIELDS,
            WF_FIELD(optimizer_attrs, initial_accumulator, NON_NEGATIVE, "Where a starts.",
                     .fallback = "0"),
            WF_FIELD_AS("epsilon", optimizer_attrs, update.epsilon, NON_NEGATIVE, "ε.",
                        .fallback = "1e-10"),
            {0},
        },
    .link = link_adagrad,
    OPTIMIZER,
};

const wf_op *const wf_optimizer_ops[] = {&sgd_op, &adagrad_op, NULL};
