// Elementwise functions of one tensor.
#include "ops/unary.h"

#include <float.h>
#include <math.h>

#include "ops/dense_rules.h"
#include "ops/matmul.h"
#include "ops/registry.h"

// ---- The kernels' functions

// Indexed by wf_unary.
static const wf_op function_ops[WF_SIGNED_LOG1P + 1];

static wf_unary function_of(const wf_node *node) {
    return (wf_unary)(node->op - function_ops);
}

static bool is_activation(wf_unary function) {
    return function <= WF_TANH;
}

static wf_error *run_function(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, 0)));
    WF_COMPUTE(run, unary, function_of(run->node), run->inputs[0]->data, run->outputs[0].data,
               wf_value_count(run->inputs[0]));
    return NULL;
}

static void fuse_function(wf_builder *builder, wf_node *node) {
    if (is_activation(function_of(node)))
        wf_gemm_fuse_activation(builder, node, node->inputs[0], function_of(node), WF_NO_PORT);
}

static wf_port function_gradient(wf_builder *builder, const wf_node *node, size_t input,
                                 wf_port upstream) {
    wf_unary function = function_of(node);
    if (function == WF_NEG)
        return wf_emit_unary(builder, WF_NEG, upstream);
    wf_port saved = wf_unary_saves_input(function) ? node->inputs[input] : wf_node_port(node, 0);
    return wf_emit_unary_gradient(builder, function, saved, upstream);
}

#define FUNCTION_OP(op_name, op_doc)                                                               \
    {                                                                                              \
        .name = (op_name), .family = "Elementwise", .doc = (op_doc),                               \
        .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}), .infer = wf_infer_same_type,           \
        .gradient = function_gradient, .fuse = fuse_function, .run = run_function,                 \
        .gpu = &wf_gpu_plain                                                                       \
    }

static const wf_op function_ops[] = {
    [WF_NEG] = FUNCTION_OP("neg", "-x."),
    [WF_EXP] = FUNCTION_OP("exp", "e to the power x."),
    [WF_LOG] = FUNCTION_OP("log", "The natural logarithm: -infinity at 0, and NaN below it."),
    [WF_SQRT] = FUNCTION_OP("sqrt", "The square root: NaN below 0."),
    [WF_SQUARE] = FUNCTION_OP("square", "x times x."),
    [WF_SIGMOID] =
        FUNCTION_OP("sigmoid", "1 / (1 + exp(-x)), which turns a logit into a probability."),
    [WF_TANH] = FUNCTION_OP("tanh", "The hyperbolic tangent."),
    [WF_RELU] = FUNCTION_OP("relu", "max(x, 0). Its gradient at 0 is 0."),
    [WF_SIGNED_LOG1P] = FUNCTION_OP(
        "signed_log1p", "sign(x) log(1 + abs(x)), which tames counts that have a long tail."),
};

wf_port wf_emit_unary(wf_builder *builder, wf_unary function, wf_port x) {
    return function == WF_IDENTITY ? x : wf_emit(builder, &function_ops[function], NULL, &x, 1);
}

static wf_error *run_function_gradient(wf_run *run) {
    const wf_unary *function = run->node->attrs;
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, 0)));
    WF_COMPUTE(run, unary_gradient, *function, run->inputs[0]->data, run->inputs[1]->data,
               run->outputs[0].data, wf_value_count(run->inputs[0]));
    return NULL;
}

static void fuse_function_gradient(wf_builder *builder, wf_node *node) {
    const wf_unary *function = node->attrs;
    if (is_activation(*function))
        wf_gemm_fuse_activation(builder, node, node->inputs[1], *function, node->inputs[0]);
}

static const wf_op function_gradient_op = {
    .name = "unary_gradient",
    .inputs = WF_INPUTS({"saved", WF_TAKES_FLOAT, WF_ONE}, {"upstream", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(wf_unary),
    .infer = wf_infer_same_type,
    .fuse = fuse_function_gradient,
    .run = run_function_gradient,
    .gpu = &wf_gpu_plain,
};

wf_port wf_emit_unary_gradient(wf_builder *builder, wf_unary function, wf_port saved,
                               wf_port upstream) {
    if (function == WF_IDENTITY)
        return upstream;
    return wf_emit(builder, &function_gradient_op, &function, WF_PORTS(saved, upstream));
}

// ---- clip

typedef struct {
    float min, max;
} clip_attrs;

static const wf_field clip_fields[] = {
    WF_FIELD(clip_attrs, min, FLOAT, "The lower bound. The default stands for none.",
             .fallback = "-3.4028235e38"),
    WF_FIELD(clip_attrs, max, FLOAT, "The upper bound. The default stands for none.",
             .fallback = "3.4028235e38"),
    {0},
};

static wf_error *infer_clip(wf_node *node, wf_arena *arena) {
    clip_attrs *attrs = node->attrs;
    if (attrs->min > attrs->max)
        return wf_fail(WF_BAD_GRAPH, "\"min\" is greater than \"max\"");
    // JSON cannot spell an infinity.
    if (attrs->min == -FLT_MAX)
        attrs->min = -INFINITY;
    if (attrs->max == FLT_MAX)
        attrs->max = INFINITY;
    return wf_infer_same_type(node, arena);
}

static wf_error *run_clip(wf_run *run) {
    const clip_attrs *attrs = run->node->attrs;
    const wf_value *x = run->inputs[0];
    WF_TRY(wf_run_alloc(run, 0, &x->type.shape));
    float *y = run->outputs[0].data;
    if (run->node->input_count == 1)
        WF_COMPUTE(run, clip, attrs->min, attrs->max, x->data, y, wf_value_count(x));
    else
        WF_COMPUTE(run, clip_gradient, attrs->min, attrs->max, x->data, run->inputs[1]->data, y,
                   wf_value_count(x));
    return NULL;
}

static const wf_op clip_gradient_op = {
    .name = "clip_gradient",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}, {"upstream", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(clip_attrs),
    .infer = wf_infer_same_type,
    .run = run_clip,
    .gpu = &wf_gpu_plain,
};

static wf_port clip_gradient(wf_builder *builder, const wf_node *node, size_t input,
                             wf_port upstream) {
    return wf_emit(builder, &clip_gradient_op, node->attrs,
                   WF_PORTS(node->inputs[input], upstream));
}

static const wf_op clip_op = {
    .name = "clip",
    .family = "Elementwise",
    .doc = "Limits x to the range from `min` to `max`. The gradient is 0 where x lies outside it.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs = clip_fields,
    .attrs_size = sizeof(clip_attrs),
    .infer = infer_clip,
    .gradient = clip_gradient,
    .run = run_clip,
    .gpu = &wf_gpu_plain,
};

// ---- stop_gradient

static wf_error *run_stop_gradient(wf_run *run) {
    wf_run_view(run, wf_run_shape(run, 0));
    return NULL;
}

static const wf_op stop_gradient_op = {
    .name = "stop_gradient",
    .family = "Elementwise",
    .doc = "x itself, as a constant: no gradient flows back through it.",
    .inputs = WF_INPUTS({"x", WF_TAKES_DENSE, WF_ONE}),
    .flags = WF_OP_MAY_VIEW | WF_OP_ALWAYS_VIEWS | WF_OP_STOPS_GRADIENT,
    .infer = wf_infer_same_type,
    .cost = wf_cost_nothing,
    .work = wf_work_nothing,
    .run = run_stop_gradient,
    .gpu = &wf_gpu_plain,
};

const wf_op *const wf_unary_ops[] = {
    &function_ops[WF_NEG],
    &function_ops[WF_EXP],
    &function_ops[WF_LOG],
    &function_ops[WF_SQRT],
    &function_ops[WF_SQUARE],
    &function_ops[WF_SIGMOID],
    &function_ops[WF_TANH],
    &function_ops[WF_RELU],
    &function_ops[WF_SIGNED_LOG1P],
    &clip_op,
    &stop_gradient_op,
    NULL,
};
