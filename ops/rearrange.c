// transpose and take, and what they share with slice and concat.
#include "ops/rearrange.h"

#include <inttypes.h>
#include <string.h>

#include "ops/dense_rules.h"
#include "ops/registry.h"

static size_t element_size(const wf_run *run) {
    return wf_dtype_size(run->inputs[0]->type.dtype);
}

size_t wf_run_step_bytes(const wf_run *run, const wf_shape *shape, int64_t axis) {
    return wf_shape_span(shape, (int)axis + 1, shape->rank) * element_size(run);
}

wf_error *wf_run_own_strings(wf_run *run) {
    const wf_value *y = &run->outputs[0];
    if (y->type.dtype != WF_STRING)
        return NULL;
    wf_string *strings = y->data;
    size_t count = wf_value_count(y);
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        if (__builtin_add_overflow(total, strings[i].size, &total))
            total = SIZE_MAX;
    WF_TRY(wf_buffer_reserve(&run->storage[0]->extra, total, 1));
    char *bytes = run->storage[0]->extra.data;
    for (size_t i = 0; i < count; i++) {
        if (strings[i].size > 0)
            memcpy(bytes, strings[i].bytes, strings[i].size);
        strings[i].bytes = bytes;
        bytes += strings[i].size;
    }
    return NULL;
}

// ---- transpose

typedef struct {
    wf_shape perm;
} transpose_attrs;

static const wf_field transpose_fields[] = {
    WF_FIELD(transpose_attrs, perm, INTS,
             "For each axis of the result, the axis of x that it is. By default, they reverse."),
    {0},
};

static wf_shape transposed(const wf_shape *x, const wf_shape *perm) {
    wf_shape shape = {.rank = x->rank};
    for (int axis = 0; axis < x->rank; axis++)
        shape.dims[axis] = x->dims[perm->dims[axis]];
    return shape;
}

static wf_error *infer_transpose(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_shape *perm = &((transpose_attrs *)node->attrs)->perm;
    const wf_type *x = wf_input_type(node, 0);
    int rank = x->shape.rank;
    if (perm->rank == WF_ABSENT_RANK)
        for (perm->rank = 0; perm->rank < rank; perm->rank++)
            perm->dims[perm->rank] = rank - 1 - perm->rank;
    wf_axes named = 0;
    for (int i = 0; i < perm->rank; i++) {
        WF_TRY(wf_axis_resolve(&perm->dims[i], &x->shape));
        named |= 1U << perm->dims[i];
    }
    if (perm->rank != rank || named != (1U << rank) - 1)
        return wf_fail(WF_BAD_GRAPH, "\"perm\" is %s, but must name each axis of %s once",
                       wf_shape_text(perm).text, wf_shape_text(&x->shape).text);
    node->outputs[0].type = wf_dense_type(x->dtype, transposed(&x->shape, perm));
    return NULL;
}

static wf_error *run_transpose(wf_run *run) {
    const transpose_attrs *attrs = run->node->attrs;
    wf_shape shape = transposed(wf_run_shape(run, 0), &attrs->perm);
    WF_TRY(wf_run_alloc(run, 0, &shape));
    WF_COMPUTE(run, transpose, element_size(run), wf_run_operand(run, 0), attrs->perm.dims,
               run->outputs[0].data);
    return wf_run_own_strings(run);
}

static wf_port transpose_gradient(wf_builder *builder, const wf_node *node, size_t input,
                                  wf_port upstream) {
    (void)input;
    const transpose_attrs *attrs = node->attrs;
    transpose_attrs back = {{.rank = attrs->perm.rank}};
    for (int axis = 0; axis < attrs->perm.rank; axis++)
        back.perm.dims[attrs->perm.dims[axis]] = axis;
    return wf_emit(builder, node->op, &back, &upstream, 1);
}

static const wf_op transpose_op = {
    .name = "transpose",
    .family = "Shapes",
    .doc = "Puts the axes of x in another order.",
    .inputs = WF_INPUTS({"x", WF_TAKES_DENSE, WF_ONE}),
    .attrs = transpose_fields,
    .attrs_size = sizeof(transpose_attrs),
    .infer = infer_transpose,
    .gradient = transpose_gradient,
    .work = wf_work_move,
    .run = run_transpose,
    .gpu = &wf_gpu_plain,
};

wf_port wf_emit_transpose(wf_builder *builder, wf_port x, const wf_shape *perm) {
    return wf_emit(builder, &transpose_op, &(transpose_attrs){*perm}, &x, 1);
}

// ---- take

static wf_shape taken_shape(const wf_shape *x, const wf_shape *indices) {
    wf_shape shape = *indices;
    for (int axis = 1; axis < x->rank; axis++)
        shape.dims[shape.rank++] = x->dims[axis];
    return shape;
}

static wf_error *infer_take(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_type *x = wf_input_type(node, 0);
    const wf_shape *indices = wf_input_shape(node, 1);
    WF_TRY(wf_check_least_rank("x", &x->shape, 1));
    if (indices->rank + x->shape.rank - 1 > WF_MAX_RANK)
        return wf_fail(WF_BAD_GRAPH, "the result would have more than %d axes", WF_MAX_RANK);
    node->outputs[0].type = wf_dense_type(x->dtype, taken_shape(&x->shape, indices));
    return NULL;
}

// Reads input 1 as indices of rows.
static wf_error *read_indices(wf_run *run, int64_t rows, const int64_t **indices) {
    const void *data = NULL;
    WF_TRY(wf_run_input_as(run, 1, WF_INT64, &run->scratch->data, &data));
    *indices = data;
    size_t count = wf_value_count(run->inputs[1]);
    if (run->queue) {
        WF_ON_GPU(run, check_indices, *indices, count, (size_t)rows, run->fault);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        if ((*indices)[i] < 0 || (*indices)[i] >= rows)
            return wf_fail(WF_BAD_DATA,
                           "index %" PRId64 " (element %zu) is outside the %" PRId64 " rows of x",
                           (*indices)[i], i, rows);
    return NULL;
}

static wf_error *run_take(wf_run *run) {
    wf_operand x = wf_run_operand(run, 0);
    const int64_t *indices = NULL;
    WF_TRY(read_indices(run, x.shape->dims[0], &indices));
    wf_shape shape = taken_shape(x.shape, wf_run_shape(run, 1));
    WF_TRY(wf_run_alloc(run, 0, &shape));
    WF_COMPUTE(run, take, element_size(run), x, indices, wf_value_count(run->inputs[1]),
               run->outputs[0].data);
    return wf_run_own_strings(run);
}

// Its attributes are the static shape of x.
static wf_error *infer_take_gradient(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_node_set_output(node, WF_FLOAT32, node->attrs);
    return NULL;
}

static wf_error *run_take_gradient(wf_run *run) {
    const wf_shape *x = run->node->input_count == 3 ? wf_run_shape(run, 2) : run->node->attrs;
    const int64_t *indices = NULL;
    WF_TRY(read_indices(run, x->dims[0], &indices));
    WF_TRY(wf_run_alloc(run, 0, x));
    WF_COMPUTE(run, take_gradient, run->inputs[0]->data, wf_shape_span(x, 1, x->rank), indices,
               wf_value_count(run->inputs[1]), run->outputs[0].data, (size_t)x->dims[0]);
    return NULL;
}

static const wf_op take_gradient_op = {
    .name = "take_gradient",
    .inputs = WF_INPUTS({"upstream", WF_TAKES_FLOAT, WF_ONE}, {"indices", WF_TAKES_IDS, WF_ONE},
                        {"like", WF_TAKES_FLOAT, WF_OPTIONAL}),
    .attrs_size = sizeof(wf_shape),
    .infer = infer_take_gradient,
    .run = run_take_gradient,
    .gpu = &wf_gpu_may_fault,
    .shape_inputs = WF_BIT(2),
};

static wf_port take_gradient(wf_builder *builder, const wf_node *node, size_t input,
                             wf_port upstream) {
    const wf_shape *x = wf_input_shape(node, input);
    return wf_emit_shaped(builder, &take_gradient_op, x, !wf_shape_is_static(x),
                          WF_PORTS(upstream, node->inputs[1], node->inputs[input]));
}

static const wf_op take_op = {
    .name = "take",
    .family = "Shapes",
    .doc = "The rows of x at `indices`, in the shape of the indices followed by that of a row. It "
           "expands one row for each user to one for each sample, and its gradient adds them up. "
           "An index outside x is an error.",
    .inputs = WF_INPUTS({"x", WF_TAKES_DENSE, WF_ONE}, {"indices", WF_TAKES_IDS, WF_ONE}),
    .infer = infer_take,
    .gradient = take_gradient,
    .work = wf_work_copy,
    .run = run_take,
    .gpu = &wf_gpu_may_fault,
};

const wf_op *const wf_rearrange_ops[] = {&wf_concat_op, &wf_slice_op, &transpose_op, &take_op,
                                         NULL};
