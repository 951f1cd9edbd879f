// cast.
#include <inttypes.h>
#include <stdio.h>

#include "base/number.h"
#include "ops/dense_rules.h"
#include "ops/registry.h"

typedef struct {
    wf_dtype dtype;
} cast_attrs;

static const wf_field cast_fields[] = {
    WF_FIELD(cast_attrs, dtype, CHOICE, "The dtype to convert to.", .required = true,
             .choices = wf_dtype_names),
    {0},
};

static bool is_numeric(wf_dtype dtype) {
    return dtype != WF_STRING && dtype != WF_ID128;
}

static wf_error *infer_cast(wf_node *node, wf_arena *arena) {
    (void)arena;
    const cast_attrs *attrs = node->attrs;
    const wf_type *x = wf_input_type(node, 0);
    if (x->dtype != attrs->dtype && !(is_numeric(x->dtype) && is_numeric(attrs->dtype)))
        return wf_fail(WF_BAD_GRAPH,
                       "cannot convert %s to %s: only float32, int32, int64 and id convert",
                       wf_dtype_name(x->dtype), wf_dtype_name(attrs->dtype));
    wf_node_set_output(node, attrs->dtype, &x->shape);
    return NULL;
}

WF_FAILS static wf_error *refuse_element(const wf_value *x, size_t index, wf_dtype dtype) {
    char text[WF_NUMBER_TEXT_SIZE];
    if (x->type.dtype == WF_FLOAT32)
        wf_format_float(((const float *)x->data)[index], text);
    else if (x->type.dtype == WF_ID)
        (void)snprintf(text, sizeof text, "%" PRIu64, ((const uint64_t *)x->data)[index]);
    else
        (void)snprintf(text, sizeof text, "%" PRId64, ((const int64_t *)x->data)[index]);
    return wf_fail(WF_BAD_DATA, "%s (element %zu) does not fit in %s", text, index,
                   wf_dtype_name(dtype));
}

static wf_error *run_cast(wf_run *run) {
    const cast_attrs *attrs = run->node->attrs;
    const wf_value *x = run->inputs[0];
    if (x->type.dtype == attrs->dtype) {
        wf_run_view(run, &x->type.shape);
        return NULL;
    }
    WF_TRY(wf_run_alloc(run, 0, &x->type.shape));
    size_t count = wf_value_count(x);
    if (run->queue) {
        WF_ON_GPU(run, convert, x->type.dtype, x->data, attrs->dtype, run->outputs[0].data, count,
                  run->fault);
        return NULL;
    }
    size_t done =
        wf_tensor_convert(x->type.dtype, x->data, attrs->dtype, run->outputs[0].data, count);
    return done == count ? NULL : refuse_element(x, done, attrs->dtype);
}

static wf_work cast_work(const wf_node_sizes *sizes) {
    bool is_view = wf_input_type(sizes->node, 0)->dtype == sizes->node->outputs[0].type.dtype;
    return is_view ? wf_work_nothing(sizes) : wf_work_move(sizes);
}

static const wf_op cast_op = {
    .name = "cast",
    .family = "Elementwise",
    .doc = "Converts between float32, int32, int64 and id. Floats are rounded toward zero, and an "
           "id has the bits of an int64. NaN, or a value that the new dtype cannot hold, is an "
           "error.",
    .inputs = WF_INPUTS({"x", WF_TAKES_DENSE, WF_ONE}),
    .attrs = cast_fields,
    .attrs_size = sizeof(cast_attrs),
    .flags = WF_OP_MAY_VIEW,
    .infer = infer_cast,
    .gradient = wf_gradient_unchanged, // only ever asked of float32 to float32
    .work = cast_work,
    .run = run_cast,
    .gpu = &wf_gpu_may_fault,
};

const wf_op *const wf_cast_ops[] = {&cast_op, NULL};
