// mlp: a stack of fully connected layers.
#include "ops/mlp.h"

#include <inttypes.h>
#include <stdio.h>

#include "graph/graph.h"
#include "ops/dense_rules.h"
#include "ops/matmul.h"
#include "ops/registry.h"
#include "ops/variable.h"

// ---- Layers

wf_phrase wf_layer_name(int64_t index) {
    wf_phrase name;
    (void)snprintf(name.text, sizeof name.text, "%" PRId64, index);
    return name;
}

static wf_error *add_variable(wf_graph *graph, wf_node *owner, const char *layer, const char *name,
                              const wf_shape *shape, wf_start start) {
    const char *suffix = NULL;
    WF_TRY(wf_arena_format(&graph->arena, &suffix, "%s/%s", layer, name));
    WF_TRY(wf_error_wrap(wf_shape_check_size(shape), "%s", suffix));
    return wf_variable_add_part(graph, owner, suffix, shape, NULL, start);
}

wf_error *wf_layer_add_kernel(wf_graph *graph, wf_node *owner, const char *layer, const char *name,
                              int64_t inputs, int64_t units) {
    return add_variable(graph, owner, layer, name, &WF_SHAPE(inputs, units),
                        WF_START_GLOROT_UNIFORM);
}

wf_error *wf_layer_add_bias(wf_graph *graph, wf_node *owner, const char *layer, int64_t units) {
    return add_variable(graph, owner, layer, "bias", &WF_SHAPE(units), WF_START_AT_ZERO);
}

wf_error *wf_layer_add_parts(wf_graph *graph, wf_node *owner, const char *layer, int64_t inputs,
                             int64_t units) {
    WF_TRY(wf_layer_add_kernel(graph, owner, layer, "kernel", inputs, units));
    return wf_layer_add_bias(graph, owner, layer, units);
}

wf_error *wf_mlp_add_parts(wf_graph *graph, wf_node *owner, int64_t inputs, const wf_shape *units,
                           wf_activation activation, wf_activation last_activation) {
    if (units->rank == 0)
        return wf_fail(WF_BAD_GRAPH, "\"units\" is empty, but there must be at least one layer");
    for (int i = 0; i < units->rank; i++) {
        if (units->dims[i] < 1)
            return wf_fail(WF_BAD_GRAPH, "\"units\" is %s, but each layer needs at least 1",
                           wf_shape_text(units).text);
        WF_TRY(wf_layer_add_parts(graph, owner, wf_layer_name(i).text, inputs, units->dims[i]));
        inputs = units->dims[i];
        const char *prefix = NULL;
        WF_TRY(wf_arena_format(&graph->arena, &prefix, "%d/", i));
        WF_TRY(wf_activation_add_parts(graph, owner, prefix,
                                       i + 1 < units->rank ? activation : last_activation, inputs));
    }
    return NULL;
}

wf_port wf_layer_emit_activation(wf_builder *builder, wf_port x, wf_activation activation,
                                 const wf_port **parts) {
    wf_port y = wf_emit_activation(builder, activation, x, *parts);
    *parts += wf_activation_part_count(activation);
    return y;
}

wf_port wf_layer_emit(wf_builder *builder, wf_port x, wf_activation activation,
                      const wf_port **parts) {
    wf_port kernel = *(*parts)++;
    wf_port bias = *(*parts)++;
    if (wf_activation_part_count(activation) == 0)
        return wf_emit_dense(builder, x, kernel, bias, (wf_unary)activation);
    wf_port sum = wf_emit_dense(builder, x, kernel, bias, WF_IDENTITY);
    return wf_layer_emit_activation(builder, sum, activation, parts);
}

// ---- mlp

typedef struct {
    wf_shape units;
    wf_activation activation;
    unsigned last_choice; // 0 for the same, or else a wf_activation plus 1
    float dropout;
} mlp_attrs;

static const wf_field mlp_fields[] = {
    WF_FIELD(mlp_attrs, units, INTS, "The width of each layer, for at most 8 layers.",
             .required = true),
    WF_FIELD(mlp_attrs, activation, CHOICE, "The function applied after each layer.",
             .fallback = "\"relu\"", .choices = WF_NAMES(WF_ACTIVATION_NAMES)),
    WF_FIELD_AS("last_activation", mlp_attrs, last_choice, CHOICE,
                "What the last layer has in its place: `none`, for logits.", .fallback = "\"same\"",
                .choices = WF_NAMES("same", WF_ACTIVATION_NAMES)),
    WF_FIELD(mlp_attrs, dropout, FLOAT, "The rate of a `dropout` between each layer and the next.",
             .fallback = "0"),
    {0},
};

static wf_activation last_activation(const mlp_attrs *attrs) {
    return attrs->last_choice ? (wf_activation)(attrs->last_choice - 1) : attrs->activation;
}

static wf_error *add_mlp_parts(wf_graph *graph, wf_node *node) {
    const mlp_attrs *attrs = node->attrs;
    WF_TRY(wf_dropout_check_rate("dropout", attrs->dropout));
    if (attrs->dropout > 0 && attrs->units.rank == 1)
        return wf_fail(
            WF_BAD_GRAPH,
            "\"dropout\" acts between layers, but there is only one; use a dropout node");
    int64_t width = 0;
    WF_TRY(wf_layer_width("x", wf_input_shape(node, 0), &width));
    return wf_mlp_add_parts(graph, node, width, &attrs->units, attrs->activation,
                            last_activation(attrs));
}

static wf_error *infer_mlp(wf_node *node, wf_arena *arena) {
    (void)arena;
    const mlp_attrs *attrs = node->attrs;
    wf_shape shape = *wf_input_shape(node, 0);
    shape.dims[shape.rank - 1] = attrs->units.dims[attrs->units.rank - 1];
    wf_node_set_output(node, WF_FLOAT32, &shape);
    return NULL;
}

static void lower_mlp(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                      wf_port *outputs) {
    const mlp_attrs *attrs = node->attrs;
    const wf_port *parts = inputs + 1;
    wf_port x = inputs[0];
    for (int i = 0; i < attrs->units.rank - 1; i++) {
        x = wf_layer_emit(builder, x, attrs->activation, &parts);
        x = wf_emit_dropout(builder, x, attrs->dropout, (size_t)i);
    }
    outputs[0] = wf_layer_emit(builder, x, last_activation(attrs), &parts);
}

static const wf_op mlp_op = {
    .name = "mlp",
    .family = "Layers",
    .doc =
        "`dense` layers on the last axis, one after another. Layer i, from 0, owns the variables "
        "`NAME/i/kernel` and `NAME/i/bias`, and those of a `prelu` or `dice`, such as "
        "`NAME/i/alpha`.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs = mlp_fields,
    .attrs_size = sizeof(mlp_attrs),
    .infer = infer_mlp,
    .parts = WF_NAMES(WF_MLP_PARTS),
    .add_parts = add_mlp_parts,
    .lower = lower_mlp,
};

const wf_op *const wf_mlp_ops[] = {&mlp_op, NULL};
