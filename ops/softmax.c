// softmax.
#include "ops/arithmetic.h"
#include "ops/dense_rules.h"
#include "ops/reduce.h"
#include "ops/registry.h"

typedef struct {
    int64_t axis;
} softmax_attrs;

static const wf_field softmax_fields[] = {
    WF_FIELD(softmax_attrs, axis, INT, "The axis along which the results sum to 1.",
             .fallback = "-1"),
    {0},
};

static wf_error *infer_softmax(wf_node *node, wf_arena *arena) {
    softmax_attrs *attrs = node->attrs;
    WF_TRY(wf_axis_resolve(&attrs->axis, wf_input_shape(node, 0)));
    return wf_infer_same_type(node, arena);
}

static wf_error *run_softmax(wf_run *run) {
    const softmax_attrs *attrs = run->node->attrs;
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, 0)));
    return wf_tensor_softmax(wf_run_cpu(run), wf_run_operand(run, 0), (int)attrs->axis,
                             run->outputs[0].data, &run->scratch->data);
}

// y (upstream - Σ y upstream)
static wf_port softmax_gradient(wf_builder *builder, const wf_node *node, size_t input,
                                wf_port upstream) {
    (void)input;
    const softmax_attrs *attrs = node->attrs;
    wf_port y = wf_node_port(node, 0);
    wf_port weighted = wf_emit(builder, &wf_mul_op, NULL, WF_PORTS(y, upstream));
    wf_port mean = wf_emit_sum_along(builder, weighted, attrs->axis);
    wf_port excess = wf_emit(builder, &wf_sub_op, NULL, WF_PORTS(upstream, mean));
    return wf_emit(builder, &wf_mul_op, NULL, WF_PORTS(y, excess));
}

static const wf_op softmax_op = {
    .name = "softmax",
    .family = "Reductions",
    .doc = "exp(x) divided by its sum along `axis`. Large logits do not overflow.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs = softmax_fields,
    .attrs_size = sizeof(softmax_attrs),
    .infer = infer_softmax,
    .gradient = softmax_gradient,
    .run = run_softmax,
};

const wf_op *const wf_softmax_ops[] = {&softmax_op, NULL};
