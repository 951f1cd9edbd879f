// reshape and flatten, which view their input and copy nothing.
#include "ops/dense_rules.h"
#include "ops/rearrange.h"
#include "ops/registry.h"

typedef struct {
    wf_shape shape;
} reshape_attrs;

static const wf_field reshape_fields[] = {
    WF_FIELD(reshape_attrs, shape, SHAPE,
             "The new shape. One length may be -1, for whatever the others leave.",
             .required = true),
    {0},
};

// A shape, as a product of known dims and a number of unknown ones.
typedef struct {
    int64_t known;
    int unknown_count, unknown_axis;
} factors;

static factors factor(const wf_shape *shape, int first_axis) {
    factors result = {.known = 1};
    for (int axis = first_axis; axis < shape->rank; axis++) {
        if (shape->dims[axis] == WF_RUNTIME_DIM) {
            result.unknown_count++;
            result.unknown_axis = axis;
        } else {
            result.known *= shape->dims[axis];
        }
    }
    return result;
}

// Whether the count of elements is enough to fill in the shape's unknown dims.
static bool is_determined(const wf_shape *shape) {
    factors parts = factor(shape, 0);
    return parts.unknown_count == 0 || (parts.unknown_count == 1 && parts.known > 0);
}

static wf_error *reshaped(const wf_shape *x, const wf_shape *target, wf_shape *shape) {
    factors have = factor(x, 0);
    factors want = factor(target, 0);
    bool count_is_known = have.unknown_count == 0 || have.known == 0;
    bool fits = true;
    *shape = *target;
    if (want.unknown_count == 0) {
        fits = count_is_known ? want.known == have.known : want.known % have.known == 0;
    } else if (count_is_known) {
        fits = have.known % want.known == 0;
        shape->dims[want.unknown_axis] = have.known / want.known;
    }
    return fits ? NULL
                : wf_fail(WF_BAD_DATA, "cannot reshape %s to %s: the counts of elements differ",
                          wf_shape_text(x).text, wf_shape_text(target).text);
}

static wf_error *infer_reshape(wf_node *node, wf_arena *arena) {
    (void)arena;
    const reshape_attrs *attrs = node->attrs;
    WF_TRY(wf_shape_check_size(&attrs->shape));
    if (!is_determined(&attrs->shape))
        return wf_fail(WF_BAD_GRAPH,
                       "shape %s is ambiguous: it may have one -1, and then no 0 beside it",
                       wf_shape_text(&attrs->shape).text);
    node->outputs[0].type = *wf_input_type(node, 0);
    return reshaped(wf_input_shape(node, 0), &attrs->shape, &node->outputs[0].type.shape);
}

static wf_error *run_reshape(wf_run *run) {
    const reshape_attrs *attrs = run->node->attrs;
    wf_shape shape;
    WF_TRY(reshaped(wf_run_shape(run, 0), &attrs->shape, &shape));
    wf_run_view(run, &shape);
    return NULL;
}

static wf_error *run_reshape_like(wf_run *run) {
    wf_run_view(run, wf_run_shape(run, 1));
    return NULL;
}

static wf_error *infer_reshape_like(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = *wf_input_type(node, 1);
    return NULL;
}

static void guess_like(const wf_node_sizes *sizes, size_t output, wf_shape *shape) {
    (void)output;
    *shape = sizes->inputs[1]->shape;
}

static const wf_op reshape_like_op = {
    .name = "reshape_like",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}, {"like", WF_TAKES_FLOAT, WF_ONE}),
    .flags = WF_OP_MAY_VIEW | WF_OP_ALWAYS_VIEWS,
    .infer = infer_reshape_like,
    .cost = wf_cost_nothing,
    .work = wf_work_nothing,
    .guess = guess_like,
    .run = run_reshape_like,
    .gpu = &wf_gpu_plain,
    .shape_inputs = WF_BIT(1),
};

static const wf_op reshape_op;

static wf_port reshape_gradient(wf_builder *builder, const wf_node *node, size_t input,
                                wf_port upstream) {
    reshape_attrs back = {*wf_input_shape(node, input)};
    if (is_determined(&back.shape))
        return wf_emit(builder, &reshape_op, &back, &upstream, 1);
    return wf_emit(builder, &reshape_like_op, NULL, WF_PORTS(upstream, node->inputs[input]));
}

static const wf_op reshape_op = {
    .name = "reshape",
    .family = "Shapes",
    .doc = "The same elements, in the same order, in another shape. Nothing is copied.",
    .inputs = WF_INPUTS({"x", WF_TAKES_DENSE, WF_ONE}),
    .attrs = reshape_fields,
    .attrs_size = sizeof(reshape_attrs),
    .flags = WF_OP_MAY_VIEW | WF_OP_ALWAYS_VIEWS,
    .infer = infer_reshape,
    .gradient = reshape_gradient,
    .cost = wf_cost_nothing,
    .work = wf_work_nothing,
    .guess = wf_guess_same_count,
    .run = run_reshape,
    .gpu = &wf_gpu_plain,
};

static wf_shape flattened(const wf_shape *x) {
    factors rest = factor(x, 1);
    return WF_SHAPE(x->dims[0], rest.unknown_count ? WF_RUNTIME_DIM : rest.known);
}

static wf_error *infer_flatten(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_type *x = wf_input_type(node, 0);
    WF_TRY(wf_check_least_rank("x", &x->shape, 1));
    node->outputs[0].type = wf_dense_type(x->dtype, flattened(&x->shape));
    return NULL;
}

static wf_error *run_flatten(wf_run *run) {
    wf_shape shape = flattened(wf_run_shape(run, 0));
    wf_run_view(run, &shape);
    return NULL;
}

static const wf_op flatten_op = {
    .name = "flatten",
    .family = "Shapes",
    .doc = "Joins all axes but the first: [B, F, D] becomes [B, F * D], and [B] becomes [B, 1]. "
           "Nothing is copied.",
    .inputs = WF_INPUTS({"x", WF_TAKES_DENSE, WF_ONE}),
    .flags = WF_OP_MAY_VIEW | WF_OP_ALWAYS_VIEWS,
    .infer = infer_flatten,
    .gradient = reshape_gradient,
    .cost = wf_cost_nothing,
    .work = wf_work_nothing,
    .guess = wf_guess_same_count,
    .run = run_flatten,
    .gpu = &wf_gpu_plain,
};

// ---- Reshaping behind any number of run-time axes

typedef struct {
    int64_t kept;
    wf_shape tail;
} tail_attrs;

static wf_shape with_tail(const wf_shape *x, const tail_attrs *attrs) {
    wf_shape shape = *x;
    shape.rank = (int)attrs->kept;
    for (int axis = 0; axis < attrs->tail.rank; axis++)
        shape.dims[shape.rank++] = attrs->tail.dims[axis];
    return shape;
}

static wf_error *infer_reshape_tail(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_shape shape = with_tail(wf_input_shape(node, 0), node->attrs);
    wf_node_set_output(node, WF_FLOAT32, &shape);
    return NULL;
}

static wf_error *run_reshape_tail(wf_run *run) {
    wf_shape shape = with_tail(wf_run_shape(run, 0), run->node->attrs);
    wf_run_view(run, &shape);
    return NULL;
}

static wf_port reshape_tail_gradient(wf_builder *builder, const wf_node *node, size_t input,
                                     wf_port upstream) {
    const wf_shape *x = wf_input_shape(node, input);
    tail_attrs back = {.kept = ((const tail_attrs *)node->attrs)->kept};
    for (int64_t axis = back.kept; axis < x->rank; axis++)
        back.tail.dims[back.tail.rank++] = x->dims[axis];
    return wf_emit(builder, node->op, &back, &upstream, 1);
}

static const wf_op reshape_tail_op = {
    .name = "reshape_tail",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(tail_attrs),
    .flags = WF_OP_MAY_VIEW | WF_OP_ALWAYS_VIEWS,
    .infer = infer_reshape_tail,
    .gradient = reshape_tail_gradient,
    .cost = wf_cost_nothing,
    .work = wf_work_nothing,
    .run = run_reshape_tail,
    .gpu = &wf_gpu_plain,
};

wf_port wf_emit_reshape_tail(wf_builder *builder, wf_port x, int kept, const wf_shape *tail) {
    return wf_emit_own(builder, &reshape_tail_op, &(tail_attrs){kept, *tail}, &x, 1);
}

const wf_op *const wf_reshape_ops[] = {&reshape_op, &flatten_op, NULL};
