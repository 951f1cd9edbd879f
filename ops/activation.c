// prelu and dice. Both lower to a gate (see wf_gate), whose inputs are x, alpha and perhaps p.
#include "ops/activation.h"

#include "backends/cpu/activation.h"
#include "ops/dense_rules.h"
#include "ops/reduce.h"
#include "ops/registry.h"
#include "ops/standardize.h"
#include "ops/unary.h"
#include "ops/variable.h"

#define DICE_MOMENTUM 0.9
#define DICE_EPSILON 1e-8

// ---- Gates

// The gate's inputs start at `first`. Input 0 is what multiplies the derivative.
static wf_error *apply_gate(wf_run *run, size_t first, wf_gate_input by) {
    const wf_value **inputs = run->inputs + first;
    const wf_shape *shape = &inputs[WF_GATE_X]->type.shape;
    WF_TRY(wf_run_alloc(run, 0, shape));
    wf_gate gate = {
        .rows = wf_shape_span(shape, 0, shape->rank - 1),
        .columns = wf_value_count(inputs[WF_GATE_ALPHA]),
        .x = inputs[WF_GATE_X]->data,
        .alpha = inputs[WF_GATE_ALPHA]->data,
        .p = run->node->input_count > first + WF_GATE_P ? inputs[WF_GATE_P]->data : NULL,
    };
    WF_COMPUTE(run, gate, &gate, by, run->inputs[0]->data, run->outputs[0].data);
    return NULL;
}

static wf_error *run_gate(wf_run *run) {
    return apply_gate(run, 0, WF_GATE_X);
}

static wf_error *run_gate_gradient(wf_run *run) {
    return apply_gate(run, 1, *(const wf_gate_input *)run->node->attrs);
}

static const wf_op gate_gradient_op = {
    .name = "gate_gradient",
    .inputs =
        WF_INPUTS({"upstream", WF_TAKES_FLOAT, WF_ONE}, {"gate", WF_TAKES_FLOAT, WF_ONE_OR_MORE}),
    .attrs_size = sizeof(wf_gate_input),
    .infer = wf_infer_same_type,
    .run = run_gate_gradient,
    .gpu = &wf_gpu_plain,
};

static wf_port gate_gradient(wf_builder *builder, const wf_node *node, size_t input,
                             wf_port upstream) {
    wf_gate_input by = (wf_gate_input)input;
    wf_port inputs[4] = {upstream};
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i + 1] = node->inputs[i];
    wf_port terms = wf_emit(builder, &gate_gradient_op, &by, inputs, node->input_count + 1);
    return by == WF_GATE_ALPHA ? wf_emit_sum_to(builder, terms, node->inputs[input]) : terms;
}

static const wf_op gate_op = {
    .name = "gate",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}, {"alpha", WF_TAKES_FLOAT, WF_ONE},
                        {"p", WF_TAKES_FLOAT, WF_OPTIONAL}),
    .infer = wf_infer_same_type,
    .gradient = gate_gradient,
    .run = run_gate,
    .gpu = &wf_gpu_plain,
};

// ---- Any activation

wf_error *wf_activation_add_parts(wf_graph *graph, wf_node *owner, const char *prefix,
                                  wf_activation activation, int64_t width) {
    if (activation == WF_ACTIVATION_PRELU)
        return wf_variable_add_vector(graph, owner, prefix, "alpha", width, 0.25F, WF_TRAINED);
    if (activation != WF_ACTIVATION_DICE)
        return NULL;
    WF_TRY(wf_variable_add_vector(graph, owner, prefix, "alpha", width, 0, WF_TRAINED));
    return wf_standardize_add_parts(graph, owner, prefix, width);
}

size_t wf_activation_part_count(wf_activation activation) {
    return activation == WF_ACTIVATION_DICE ? 3 : activation == WF_ACTIVATION_PRELU ? 1 : 0;
}

static wf_port emit_dice(wf_builder *builder, const wf_standardize_attrs *attrs, wf_port x,
                         const wf_port *parts) {
    wf_port standard = wf_emit_standardize(builder, attrs, x, parts + 1);
    wf_port p = wf_emit_unary(builder, WF_SIGMOID, standard);
    return wf_emit_own(builder, &gate_op, NULL, WF_PORTS(x, parts[0], p));
}

wf_port wf_emit_activation(wf_builder *builder, wf_activation activation, wf_port x,
                           const wf_port *parts) {
    static const wf_standardize_attrs dice_defaults = {(float)DICE_MOMENTUM, (float)DICE_EPSILON};
    if (activation == WF_ACTIVATION_DICE)
        return emit_dice(builder, &dice_defaults, x, parts);
    if (activation == WF_ACTIVATION_PRELU)
        return wf_emit_own(builder, &gate_op, NULL, WF_PORTS(x, parts[0]));
    return wf_emit_unary(builder, (wf_unary)activation, x);
}

static wf_error *add_own_parts(wf_graph *graph, wf_node *node, wf_activation activation) {
    int64_t width = 0;
    WF_TRY(wf_layer_width("x", wf_input_shape(node, 0), &width));
    return wf_activation_add_parts(graph, node, "", activation, width);
}

// ---- prelu

static wf_error *add_prelu_parts(wf_graph *graph, wf_node *node) {
    return add_own_parts(graph, node, WF_ACTIVATION_PRELU);
}

static void lower_prelu(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                        wf_port *outputs) {
    (void)node;
    outputs[0] = wf_emit_activation(builder, WF_ACTIVATION_PRELU, inputs[0], inputs + 1);
}

static const wf_op prelu_op = {
    .name = "prelu",
    .family = "Layers",
    .doc = "x where x > 0, and alpha x elsewhere. It owns the variable `NAME/alpha`, which has a "
           "value for each place on the last axis and starts at 0.25.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .infer = wf_infer_same_type,
    .parts = WF_NAMES("alpha"),
    .add_parts = add_prelu_parts,
    .lower = lower_prelu,
};

// ---- dice

static wf_error *add_dice_parts(wf_graph *graph, wf_node *node) {
    return add_own_parts(graph, node, WF_ACTIVATION_DICE);
}

static void lower_dice(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                       wf_port *outputs) {
    outputs[0] = emit_dice(builder, node->attrs, inputs[0], inputs + 1);
}

static const wf_op dice_op = {
    .name = "dice",
    .family = "Layers",
    .doc = "The activation of the Deep Interest Network: p x + (1 - p) alpha x, where p is the "
           "sigmoid of x standardized as in `batch_norm`. It owns the variable `NAME/alpha`, which "
           "starts at 0, and the moving averages `NAME/mean` and `NAME/variance`.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs = (const wf_field[]){WF_STANDARDIZE_FIELDS(DICE_MOMENTUM, DICE_EPSILON), {0}},
    .attrs_size = sizeof(wf_standardize_attrs),
    .infer = wf_infer_standardize,
    .parts = WF_NAMES("alpha", "mean", "variance"),
    .add_parts = add_dice_parts,
    .lower = lower_dice,
};

const wf_op *const wf_activation_ops[] = {&prelu_op, &dice_op, NULL};
