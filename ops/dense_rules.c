#include "ops/dense_rules.h"

#include <inttypes.h>

#include "backends/cpu/loss.h"
#include "base/number.h"

wf_error *wf_check_same_dtypes(const wf_node *node) {
    wf_dtype first = wf_input_type(node, 0)->dtype;
    for (size_t i = 1; i < node->input_count; i++) {
        wf_dtype dtype = wf_input_type(node, i)->dtype;
        if (dtype != first)
            return wf_fail(WF_BAD_GRAPH, "the inputs mix %s and %s; convert one with cast",
                           wf_dtype_name(first), wf_dtype_name(dtype));
    }
    return NULL;
}

wf_error *wf_check_least_rank(const char *name, const wf_shape *shape, int rank) {
    if (shape->rank >= rank)
        return NULL;
    return wf_fail(WF_BAD_GRAPH, "%s needs at least %d %s, but its shape is %s", name, rank,
                   rank == 1 ? "axis" : "axes", wf_shape_text(shape).text);
}

wf_error *wf_layer_width(const char *name, const wf_shape *shape, int64_t *width) {
    WF_TRY(wf_check_least_rank(name, shape, 1));
    *width = shape->dims[shape->rank - 1];
    if (*width != WF_RUNTIME_DIM)
        return NULL;
    return wf_fail(WF_BAD_GRAPH,
                   "%s is %s, but its last axis sizes the weights, and must be known at load", name,
                   wf_shape_text(shape).text);
}

wf_error *wf_axis_resolve(int64_t *axis, const wf_shape *shape) {
    if (*axis < -shape->rank || *axis >= shape->rank)
        return wf_fail(WF_BAD_GRAPH, "shape %s has no axis %" PRId64, wf_shape_text(shape).text,
                       *axis);
    if (*axis < 0)
        *axis += shape->rank;
    return NULL;
}

bool wf_dim_merge(int64_t *dim, int64_t other) {
    if (*dim == WF_RUNTIME_DIM)
        *dim = other;
    return *dim == other || other == WF_RUNTIME_DIM;
}

wf_error *wf_shape_broadcast(wf_shape *shape, const wf_shape *other) {
    const wf_shape *shorter = shape->rank < other->rank ? shape : other;
    wf_shape wide = shorter == shape ? *other : *shape;
    for (int axis = 0; axis < shorter->rank; axis++) {
        int64_t *dim = &wide.dims[wide.rank - shorter->rank + axis];
        if (*dim == 1)
            *dim = shorter->dims[axis];
        else if (shorter->dims[axis] != 1 && !wf_dim_merge(dim, shorter->dims[axis]))
            return wf_fail(WF_BAD_DATA, "shapes %s and %s do not broadcast together",
                           wf_shape_text(shape).text, wf_shape_text(other).text);
    }
    *shape = wide;
    return NULL;
}

bool wf_shape_broadcasts_to(const wf_shape *shape, const wf_shape *target) {
    bool fits = shape->rank <= target->rank;
    for (int axis = 0; fits && axis < shape->rank; axis++) {
        int64_t dim = target->dims[target->rank - shape->rank + axis];
        fits = shape->dims[axis] == 1 || wf_dim_merge(&dim, shape->dims[axis]);
    }
    return fits;
}

wf_error *wf_check_rows_line_up(const wf_shape *a, const wf_shape *b) {
    if (a->rank == b->rank || wf_shape_is_static(a) || wf_shape_is_static(b))
        return NULL;
    return wf_fail(WF_BAD_GRAPH,
                   "shapes %s and %s both have a run-time axis, so they need the same rank: "
                   "broadcasting would mix samples; reshape one of them",
                   wf_shape_text(a).text, wf_shape_text(b).text);
}

static wf_error *check_ranks(const wf_node *node) {
    const wf_shape *batched = &WF_SCALAR;
    for (size_t i = 0; i < node->input_count; i++) {
        const wf_shape *shape = wf_input_shape(node, i);
        WF_TRY(wf_check_rows_line_up(batched, shape));
        if (!wf_shape_is_static(shape))
            batched = shape;
    }
    return NULL;
}

wf_error *wf_infer_broadcast(wf_node *node, wf_dtype dtype) {
    // The rule guards against users' slips. Gradients may break it on purpose.
    if (node->origin == node)
        WF_TRY(check_ranks(node));
    wf_shape shape = *wf_input_shape(node, 0);
    for (size_t i = 1; i < node->input_count; i++)
        WF_TRY(wf_shape_broadcast(&shape, wf_input_shape(node, i)));
    wf_node_set_output(node, dtype, &shape);
    return NULL;
}

static bool inputs_have_one_shape(const wf_run *run) {
    for (size_t i = 1; i < run->node->input_count; i++)
        if (!wf_shape_equal(wf_run_shape(run, 0), wf_run_shape(run, i)))
            return false;
    return true;
}

wf_error *wf_run_alloc_broadcast(wf_run *run) {
    if (inputs_have_one_shape(run))
        return wf_run_alloc(run, 0, wf_run_shape(run, 0));
    wf_shape shape = *wf_run_shape(run, 0);
    for (size_t i = 1; i < run->node->input_count; i++)
        WF_TRY(wf_shape_broadcast(&shape, wf_run_shape(run, i)));
    return wf_run_alloc(run, 0, &shape);
}

wf_port wf_emit_shaped(wf_builder *builder, const wf_op *op, const void *attrs, bool needs_shape,
                       const wf_port *inputs, size_t input_count) {
    return wf_emit(builder, op, attrs, inputs, needs_shape ? input_count : input_count - 1);
}

wf_port wf_gradient_unchanged(wf_builder *builder, const wf_node *node, size_t input,
                              wf_port upstream) {
    (void)builder;
    (void)node;
    (void)input;
    return upstream;
}

size_t wf_cost_nothing(const wf_run *run) {
    (void)run;
    return 0;
}

wf_error *wf_run_input_as(const wf_run *run, size_t input, wf_dtype dtype, wf_buffer *scratch,
                          const void **data) {
    const wf_value *value = run->inputs[input];
    *data = value->data;
    if (value->type.dtype == dtype)
        return NULL;
    size_t count = wf_value_count(value);
    WF_TRY(wf_buffer_reserve(scratch, count, wf_dtype_size(dtype)));
    if (run->queue)
        WF_ON_GPU(run, convert, value->type.dtype, value->data, dtype, scratch->data, count,
                  run->fault);
    else
        wf_tensor_convert(value->type.dtype, value->data, dtype, scratch->data, count);
    *data = scratch->data;
    return NULL;
}

wf_error *wf_run_sum_to(const wf_run *run, wf_operand x, float *y, const wf_shape *shape,
                        wf_buffer *scratch) {
    int missing = x.shape->rank - shape->rank;
    wf_axes axes = 0;
    for (int axis = 0; axis < x.shape->rank; axis++)
        if (axis < missing || shape->dims[axis - missing] != x.shape->dims[axis])
            axes |= 1U << axis;
    return WF_COMPUTE_IN(scratch, run, reduce, WF_ADD, x, axes, y);
}

wf_error *wf_match_label_shape(const char *name, wf_shape *shape, const wf_shape *label) {
    if (!wf_shape_compatible(shape, label))
        return wf_fail(WF_BAD_DATA, "the %s is %s but the label is %s; they need the same shape",
                       name, wf_shape_text(shape).text, wf_shape_text(label).text);
    for (int axis = 0; axis < shape->rank; axis++)
        wf_dim_merge(&shape->dims[axis], label->dims[axis]);
    return NULL;
}

wf_error *wf_check_binary_labels(const float *labels, const wf_shape *shape) {
    size_t count = wf_shape_count(shape);
    size_t bad = wf_find_outside_unit_range(labels, count);
    if (bad == count)
        return NULL;
    char text[WF_NUMBER_TEXT_SIZE];
    wf_format_float(labels[bad], text);
    wf_error *error =
        wf_fail(WF_BAD_DATA,
                "label %s (element %zu of the batch) is outside [0, 1]; a column's \"map\" can "
                "recode labels, as in \"map\": {\"-1\": 0}",
                text, bad);
    return wf_error_set_row(error, wf_row_of_element(shape, bad));
}
