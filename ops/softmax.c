// softmax and masked_softmax.
#include "ops/softmax.h"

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

enum { X, MASK };

static wf_error *check_mask(const wf_shape *mask, const wf_shape *x) {
    if (wf_shape_broadcasts_to(mask, x))
        return NULL;
    return wf_fail(WF_BAD_DATA, "the mask is %s, which does not broadcast to x's %s",
                   wf_shape_text(mask).text, wf_shape_text(x).text);
}

static wf_error *infer_softmax(wf_node *node, wf_arena *arena) {
    softmax_attrs *attrs = node->attrs;
    WF_TRY(wf_axis_resolve(&attrs->axis, wf_input_shape(node, 0)));
    if (node->input_count > MASK) {
        WF_TRY(wf_check_rows_line_up(wf_input_shape(node, X), wf_input_shape(node, MASK)));
        WF_TRY(check_mask(wf_input_shape(node, MASK), wf_input_shape(node, X)));
    }
    return wf_infer_same_type(node, arena);
}

static wf_error *run_softmax(wf_run *run) {
    const softmax_attrs *attrs = run->node->attrs;
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, 0)));
    return WF_COMPUTE_IN(&run->scratch->data, run, softmax, wf_run_operand(run, 0),
                         (int)attrs->axis, run->outputs[0].data);
}

static wf_error *run_masked_softmax(wf_run *run) {
    const softmax_attrs *attrs = run->node->attrs;
    wf_operand mask = {.shape = wf_run_shape(run, MASK)};
    WF_TRY(check_mask(mask.shape, wf_run_shape(run, X)));
    WF_TRY(wf_run_input_as(run, MASK, WF_FLOAT32, &run->scratch->weights, &mask.data));
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, X)));
    return WF_COMPUTE_IN(&run->scratch->data, run, masked_softmax, wf_run_operand(run, X), mask,
                         (int)attrs->axis, run->outputs[0].data);
}

// y (upstream - Σ y upstream)
static wf_port softmax_gradient(wf_builder *builder, const wf_node *node, size_t input,
                                wf_port upstream) {
    if (input == MASK)
        return WF_NO_PORT;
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
    .gpu = &wf_gpu_plain,
};

static const wf_op masked_softmax_op = {
    .name = "masked_softmax",
    .family = "Reductions",
    .doc = "The softmax of the places where the mask, which broadcasts to x, is not 0. The other "
           "places give exactly 0, whatever x holds there. A row that is all masked gives zeros, "
           "and its gradient is 0.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}, {"mask", WF_TAKES_NUMBER, WF_ONE}),
    .attrs = softmax_fields,
    .attrs_size = sizeof(softmax_attrs),
    .infer = infer_softmax,
    .gradient = softmax_gradient,
    .run = run_masked_softmax,
    .gpu = &wf_gpu_plain,
};

wf_port wf_emit_softmax(wf_builder *builder, wf_port x, wf_port mask, int64_t axis) {
    softmax_attrs attrs = {axis};
    return mask.node ? wf_emit(builder, &masked_softmax_op, &attrs, WF_PORTS(x, mask))
                     : wf_emit(builder, &softmax_op, &attrs, &x, 1);
}

const wf_op *const wf_softmax_ops[] = {&softmax_op, &masked_softmax_op, NULL};
