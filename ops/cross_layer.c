// cross_layer: the cross network of DCN-v2.
#include <inttypes.h>

#include "ops/arithmetic.h"
#include "ops/dense_rules.h"
#include "ops/matmul.h"
#include "ops/mlp.h"
#include "ops/registry.h"

enum { MOST_LAYERS = 64 };

typedef struct {
    int64_t layers;
    int64_t rank; // 0 for a full kernel
} cross_attrs;

static const wf_field cross_fields[] = {
    WF_FIELD(cross_attrs, layers, COUNT, "How many times to cross, at most 64.", .fallback = "1"),
    WF_FIELD(cross_attrs, rank, COUNT,
             "If given, each kernel is the product of `NAME/i/down` [D, rank] and `NAME/i/up` "
             "[rank, D]."),
    {0},
};

static wf_error *add_layer_parts(wf_graph *graph, wf_node *node, const char *layer, int64_t width) {
    const cross_attrs *attrs = node->attrs;
    if (attrs->rank == 0)
        return wf_layer_add_parts(graph, node, layer, width, width);
    WF_TRY(wf_layer_add_kernel(graph, node, layer, "down", width, attrs->rank));
    WF_TRY(wf_layer_add_kernel(graph, node, layer, "up", attrs->rank, width));
    return wf_layer_add_bias(graph, node, layer, width);
}

static wf_error *add_cross_parts(wf_graph *graph, wf_node *node) {
    const cross_attrs *attrs = node->attrs;
    if (attrs->layers > MOST_LAYERS)
        return wf_fail(WF_BAD_GRAPH, "\"layers\" is %" PRId64 ", but may be at most %d",
                       attrs->layers, MOST_LAYERS);
    const wf_shape *x0 = wf_input_shape(node, 0);
    const wf_shape *x = wf_input_shape(node, node->input_count - 1);
    int64_t width = 0;
    WF_TRY(wf_layer_width("x0", x0, &width));
    if (!wf_shape_compatible(x0, x))
        return wf_fail(WF_BAD_GRAPH, "x0 is %s but x is %s; they need the same shape",
                       wf_shape_text(x0).text, wf_shape_text(x).text);
    for (int64_t i = 0; i < attrs->layers; i++)
        WF_TRY(add_layer_parts(graph, node, wf_layer_name(i).text, width));
    return NULL;
}

// The input that the first layer reads, which is the last before the parts.
static size_t start_input(const wf_node *node) {
    const cross_attrs *attrs = node->attrs;
    return node->input_count - (size_t)attrs->layers * (attrs->rank ? 3 : 2) - 1;
}

static wf_error *infer_cross(wf_node *node, wf_arena *arena) {
    WF_TRY(wf_infer_same_type(node, arena));
    return wf_shape_broadcast(&node->outputs[0].type.shape,
                              wf_input_shape(node, start_input(node)));
}

static void lower_cross(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                        wf_port *outputs) {
    const cross_attrs *attrs = node->attrs;
    const wf_port *parts = inputs + start_input(node) + 1;
    wf_port x = inputs[start_input(node)];
    bool alike = start_input(node) == 0;
    const wf_op *mul = alike ? &wf_mul_alike_op : &wf_mul_op;
    const wf_op *add = alike ? &wf_add_alike_op : &wf_add_op;
    for (int64_t i = 0; i < attrs->layers; i++) {
        wf_port narrow = attrs->rank ? wf_emit_matmul(builder, x, false, *parts++, false) : x;
        wf_port mixed = wf_layer_emit(builder, narrow, WF_ACTIVATION_NONE, &parts);
        wf_port crossed = wf_emit(builder, mul, NULL, WF_PORTS(inputs[0], mixed));
        x = wf_emit_own(builder, add, NULL, WF_PORTS(crossed, x));
    }
    outputs[0] = x;
}

static const wf_op cross_op = {
    .name = "cross_layer",
    .family = "Layers",
    .doc =
        "The cross network of DCN-v2, on a last axis of length D. Each layer turns x into "
        "x0 * (x kernel + bias) + x, and x starts as x0 unless it is given. Layer i, from 0, owns "
        "the variables `NAME/i/kernel` [D, D] and `NAME/i/bias` [D].",
    .inputs = WF_INPUTS({"x0", WF_TAKES_FLOAT, WF_ONE}, {"x", WF_TAKES_FLOAT, WF_OPTIONAL}),
    .attrs = cross_fields,
    .attrs_size = sizeof(cross_attrs),
    .infer = infer_cross,
    .parts = WF_NAMES("#/kernel", "#/down", "#/up", "#/bias"),
    .add_parts = add_cross_parts,
    .lower = lower_cross,
};

const wf_op *const wf_cross_layer_ops[] = {&cross_op, NULL};
