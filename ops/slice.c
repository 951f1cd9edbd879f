// slice and concat, each of which undoes the other in a gradient.
#include <inttypes.h>
#include <string.h>

#include "ops/dense_rules.h"
#include "ops/matmul.h"
#include "ops/rearrange.h"

// Makes the output, of `shape`, by laying strips side by side along `axis`.
static wf_error *join(wf_run *run, const wf_shape *shape, int64_t axis, const wf_strip *strips,
                      size_t count) {
    WF_TRY(wf_run_alloc(run, 0, shape));
    WF_COMPUTE(run, join, strips, count, wf_shape_span(shape, 0, (int)axis), run->outputs[0].data);
    return wf_run_own_strings(run);
}

static wf_strip whole_strip(const wf_run *run, size_t input, int64_t axis) {
    const wf_shape *shape = wf_run_shape(run, input);
    size_t bytes = (size_t)shape->dims[axis] * wf_run_step_bytes(run, shape, axis);
    return (wf_strip){run->inputs[input]->data, bytes, bytes};
}

// ---- slice

typedef struct {
    int64_t axis, start, stop;
} slice_attrs;

static const wf_field slice_fields[] = {
    WF_FIELD(slice_attrs, axis, INT, "The axis to cut.", .fallback = "0"),
    WF_FIELD(slice_attrs, start, INT, "The first index kept.", .fallback = "0"),
    WF_FIELD(slice_attrs, stop, INT, "The index to stop before. The default is past any end.",
             .fallback = "9223372036854775807"),
    {0},
};

static int64_t clamp_index(int64_t index, int64_t length) {
    return index < 0 ? WF_MAX(index + length, 0) : WF_MIN(index, length);
}

// The same slice of an axis of `length`, with 0 <= start <= stop <= length.
static slice_attrs clamp_slice(const slice_attrs *slice, int64_t length) {
    int64_t start = clamp_index(slice->start, length);
    int64_t stop = clamp_index(slice->stop, length);
    return (slice_attrs){slice->axis, start, WF_MAX(start, stop)};
}

static wf_error *infer_slice(wf_node *node, wf_arena *arena) {
    slice_attrs *attrs = node->attrs;
    WF_TRY(wf_axis_resolve(&attrs->axis, wf_input_shape(node, 0)));
    WF_TRY(wf_infer_same_type(node, arena));
    int64_t *length = &node->outputs[0].type.shape.dims[attrs->axis];
    if (*length != WF_RUNTIME_DIM) {
        slice_attrs kept = clamp_slice(attrs, *length);
        *length = kept.stop - kept.start;
    }
    return NULL;
}

static wf_error *copy_slice(wf_run *run, slice_attrs slice) {
    wf_shape shape = *wf_run_shape(run, 0);
    size_t step = wf_run_step_bytes(run, &shape, slice.axis);
    shape.dims[slice.axis] = slice.stop - slice.start;
    wf_strip strip = whole_strip(run, 0, slice.axis);
    strip.bytes = (size_t)shape.dims[slice.axis] * step;
    if (wf_shape_count(&shape) > 0)
        strip.first += (size_t)slice.start * step;
    return join(run, &shape, slice.axis, &strip, 1);
}

static wf_error *run_slice(wf_run *run) {
    const slice_attrs *attrs = run->node->attrs;
    return copy_slice(run, clamp_slice(attrs, wf_run_shape(run, 0)->dims[attrs->axis]));
}

bool wf_slice_columns(const wf_node *node, int64_t *start, int64_t *stop) {
    const slice_attrs *attrs = node->attrs;
    const wf_shape *x = wf_input_shape(node, 0);
    if (node->op != &wf_slice_op || attrs->axis != x->rank - 1 ||
        x->dims[attrs->axis] == WF_RUNTIME_DIM)
        return false;
    slice_attrs columns = clamp_slice(attrs, x->dims[attrs->axis]);
    *start = columns.start;
    *stop = columns.stop;
    return true;
}

static void fuse_slice(wf_builder *builder, wf_node *node) {
    int64_t start = 0, stop = 0;
    if (wf_slice_columns(node, &start, &stop))
        wf_gemm_fuse_columns(builder, node, node->inputs[0], start, stop);
}

typedef struct {
    slice_attrs slice;
    int64_t length; // of the axis before it was cut
} unslice_attrs;

static wf_error *infer_unslice(wf_node *node, wf_arena *arena) {
    const unslice_attrs *attrs = node->attrs;
    WF_TRY(wf_infer_same_type(node, arena));
    node->outputs[0].type.shape.dims[attrs->slice.axis] = attrs->length;
    return NULL;
}

static wf_error *run_unslice(wf_run *run) {
    const unslice_attrs *attrs = run->node->attrs;
    int64_t axis = attrs->slice.axis;
    int64_t length = run->node->input_count == 2 ? wf_run_shape(run, 1)->dims[axis] : attrs->length;
    slice_attrs slice = clamp_slice(&attrs->slice, length);
    wf_shape shape = *wf_run_shape(run, 0);
    shape.dims[axis] = length;
    size_t step = wf_run_step_bytes(run, &shape, axis);
    wf_strip strips[] = {
        {.bytes = (size_t)slice.start * step},
        whole_strip(run, 0, axis),
        {.bytes = (size_t)(length - slice.stop) * step},
    };
    return join(run, &shape, axis, strips, WF_COUNT(strips));
}

static wf_work unslice_work(const wf_node_sizes *sizes) {
    return (wf_work){.bytes = (double)(sizes->inputs[0]->bytes + sizes->outputs[0].bytes)};
}

// Puts a slice back in its place, among zeros.
static const wf_op unslice_op = {
    .name = "unslice",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}, {"like", WF_TAKES_FLOAT, WF_OPTIONAL}),
    .attrs_size = sizeof(unslice_attrs),
    .infer = infer_unslice,
    .work = unslice_work,
    .run = run_unslice,
    .gpu = &wf_gpu_plain,
    .shape_inputs = WF_BIT(1),
};

static wf_port slice_gradient(wf_builder *builder, const wf_node *node, size_t input,
                              wf_port upstream) {
    const slice_attrs *slice = node->attrs;
    unslice_attrs attrs = {*slice, wf_input_shape(node, input)->dims[slice->axis]};
    return wf_emit_shaped(builder, &unslice_op, &attrs, attrs.length == WF_RUNTIME_DIM,
                          WF_PORTS(upstream, node->inputs[input]));
}

const wf_op wf_slice_op = {
    .name = "slice",
    .family = "Shapes",
    .doc = "The indices from `start` up to `stop` along one axis. As in Python, negative numbers "
           "count from the end, and a range that passes an end is cut there.",
    .inputs = WF_INPUTS({"x", WF_TAKES_DENSE, WF_ONE}),
    .attrs = slice_fields,
    .attrs_size = sizeof(slice_attrs),
    .infer = infer_slice,
    .gradient = slice_gradient,
    .fuse = fuse_slice,
    .work = wf_work_copy,
    .run = run_slice,
    .gpu = &wf_gpu_plain,
};

wf_port wf_emit_slice(wf_builder *builder, wf_port x, int64_t axis, int64_t start, int64_t stop) {
    return wf_emit(builder, &wf_slice_op, &(slice_attrs){axis, start, stop}, &x, 1);
}

// ---- concat

typedef struct {
    int64_t axis;
} concat_attrs;

static const wf_field concat_fields[] = {
    WF_FIELD(concat_attrs, axis, INT, "The axis to join along.", .fallback = "-1"),
    {0},
};

static wf_error *extend_shape(wf_shape *shape, const wf_shape *next, int64_t axis) {
    wf_shape joined = *shape;
    bool fits = next->rank == shape->rank;
    for (int i = 0; fits && i < next->rank; i++)
        fits = i == axis || wf_dim_merge(&joined.dims[i], next->dims[i]);
    if (!fits)
        return wf_fail(WF_BAD_DATA,
                       "cannot join %s and %s along axis %" PRId64 ": their other axes differ",
                       wf_shape_text(shape).text, wf_shape_text(next).text, axis);
    bool is_known = joined.dims[axis] != WF_RUNTIME_DIM && next->dims[axis] != WF_RUNTIME_DIM;
    joined.dims[axis] = is_known ? joined.dims[axis] + next->dims[axis] : WF_RUNTIME_DIM;
    *shape = joined;
    return wf_shape_check_size(shape);
}

static wf_error *infer_concat(wf_node *node, wf_arena *arena) {
    concat_attrs *attrs = node->attrs;
    WF_TRY(wf_check_same_dtypes(node));
    WF_TRY(wf_axis_resolve(&attrs->axis, wf_input_shape(node, 0)));
    WF_TRY(wf_infer_same_type(node, arena));
    for (size_t i = 1; i < node->input_count; i++)
        WF_TRY(extend_shape(&node->outputs[0].type.shape, wf_input_shape(node, i), attrs->axis));
    return NULL;
}

static wf_error *joined_shape(const wf_run *run, wf_shape *shape) {
    const concat_attrs *attrs = run->node->attrs;
    *shape = *wf_run_shape(run, 0);
    for (size_t i = 1; i < run->node->input_count; i++)
        WF_TRY(extend_shape(shape, wf_run_shape(run, i), attrs->axis));
    return NULL;
}

static wf_error *run_concat(wf_run *run) {
    const concat_attrs *attrs = run->node->attrs;
    size_t count = run->node->input_count;
    wf_shape shape;
    WF_TRY(joined_shape(run, &shape));
    WF_TRY(wf_buffer_reserve(&run->scratch->data, count, sizeof(wf_strip)));
    wf_strip *strips = run->scratch->data.data;
    for (size_t i = 0; i < count; i++)
        strips[i] = whole_strip(run, i, attrs->axis);
    return join(run, &shape, attrs->axis, strips, count);
}

static wf_error *infer_concat_check(wf_node *node, wf_arena *arena) {
    WF_TRY(infer_concat(node, arena));
    wf_shape *shape = &node->outputs[0].type.shape;
    shape->dims[shape->rank - 1] = 0;
    return NULL;
}

static wf_error *run_concat_check(wf_run *run) {
    wf_shape shape;
    WF_TRY(joined_shape(run, &shape));
    shape.dims[shape.rank - 1] = 0;
    return wf_run_alloc(run, 0, &shape);
}

// What is left of a concat whose readers take its inputs where they lie. It refuses the same
// shapes, and gives its result without any columns.
static const wf_op concat_check_op = {
    .name = "concat_check",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE_OR_MORE}),
    .attrs_size = sizeof(concat_attrs),
    .infer = infer_concat_check,
    .cost = wf_cost_nothing,
    .work = wf_work_nothing,
    .run = run_concat_check,
};

// A model that never changes packs its products' weights instead, and its batches are small.
static void dissolve_concat(wf_builder *builder, wf_node *node) {
    const concat_attrs *attrs = node->attrs;
    const wf_shape *shape = &node->outputs[0].type.shape;
    if (wf_builder_is_read_only(builder) || attrs->axis != shape->rank - 1 ||
        shape->dims[attrs->axis] == WF_RUNTIME_DIM || node->input_count < 2 ||
        node->input_count > WF_MOST_GEMM_PARTS)
        return;
    wf_node *readers[WF_MOST_GEMM_PARTS];
    size_t count = wf_readers(builder, node, readers, WF_COUNT(readers));
    for (size_t i = 0; i < count; i++)
        if (!wf_gemm_can_read_parts(readers[i], node))
            return;
    for (size_t i = 0; i < count; i++)
        wf_gemm_read_parts(builder, readers[i], node);
    if (count > 0)
        wf_rewrite(builder, node, &concat_check_op, attrs, node->inputs, node->input_count);
}

static wf_error *infer_concat_part(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = *wf_input_type(node, node->input_count - 1);
    return NULL;
}

static wf_error *run_concat_part(wf_run *run) {
    const concat_attrs *attrs = run->node->attrs;
    slice_attrs slice = {.axis = attrs->axis};
    for (size_t i = 1; i < run->node->input_count; i++) {
        slice.start = slice.stop;
        slice.stop += wf_run_shape(run, i)->dims[attrs->axis];
    }
    return copy_slice(run, slice);
}

// The slice of `whole` where the last of `parts` would lie, had they been joined.
static const wf_op concat_part_op = {
    .name = "concat_part",
    .inputs =
        WF_INPUTS({"whole", WF_TAKES_FLOAT, WF_ONE}, {"parts", WF_TAKES_FLOAT, WF_ONE_OR_MORE}),
    .attrs_size = sizeof(concat_attrs),
    .infer = infer_concat_part,
    .work = wf_work_copy,
    .run = run_concat_part,
    .gpu = &wf_gpu_plain,
    .shape_inputs = ~WF_BIT(0),
};

static wf_port emit_concat_part(wf_builder *builder, const wf_node *node, size_t input,
                                wf_port whole) {
    wf_port *inputs = wf_builder_alloc(builder, input + 2, sizeof *inputs);
    if (!inputs)
        return whole;
    inputs[0] = whole;
    memcpy(inputs + 1, node->inputs, (input + 1) * sizeof *inputs);
    return wf_emit(builder, &concat_part_op, node->attrs, inputs, input + 2);
}

static wf_port concat_gradient(wf_builder *builder, const wf_node *node, size_t input,
                               wf_port upstream) {
    const concat_attrs *attrs = node->attrs;
    slice_attrs slice = {.axis = attrs->axis};
    for (size_t i = 0; i <= input; i++) {
        int64_t length = wf_input_shape(node, i)->dims[attrs->axis];
        if (length == WF_RUNTIME_DIM)
            return emit_concat_part(builder, node, input, upstream);
        slice.start = slice.stop;
        slice.stop += length;
    }
    return wf_emit(builder, &wf_slice_op, &slice, &upstream, 1);
}

const wf_op wf_concat_op = {
    .name = "concat",
    .family = "Shapes",
    .doc = "Joins its inputs along one axis. They have one dtype, and agree on every other axis.",
    .inputs = WF_INPUTS({"x", WF_TAKES_DENSE, WF_ONE_OR_MORE}),
    .attrs = concat_fields,
    .attrs_size = sizeof(concat_attrs),
    .flags = WF_OP_ASSOCIATES,
    .infer = infer_concat,
    .gradient = concat_gradient,
    .dissolve = dissolve_concat,
    .work = wf_work_move,
    .run = run_concat,
    .gpu = &(const wf_gpu_def){.stages = true}, // The host writes the strips.
};

wf_port wf_emit_concat(wf_builder *builder, int64_t axis, const wf_port *inputs, size_t count) {
    return wf_emit(builder, &wf_concat_op, &(concat_attrs){axis}, inputs, count);
}
