// reduce_sum, reduce_mean and reduce_max, and the sums and spreads that gradients need.
#include "ops/reduce.h"

#include <inttypes.h>

#include "ops/arithmetic.h"
#include "ops/dense_rules.h"
#include "ops/registry.h"

typedef struct {
    wf_shape axis;
    bool keep_dims;
    wf_axes axes; // `axis`, resolved
} reduce_attrs;

static const wf_field reduce_fields[] = {
    WF_FIELD(reduce_attrs, axis, INTS,
             "The axis or axes to reduce; negative ones count from the end. By default, all."),
    WF_FIELD(reduce_attrs, keep_dims, BOOL, "Whether reduced axes stay, with a length of 1.",
             .fallback = "false"),
    {0},
};

static const wf_op sum_op, mean_op, max_op;

static wf_shape reduced_shape(const wf_shape *x, wf_axes axes, bool keep_dims) {
    wf_shape shape = WF_SCALAR;
    for (int axis = 0; axis < x->rank; axis++) {
        if (!wf_axes_have(axes, axis))
            shape.dims[shape.rank++] = x->dims[axis];
        else if (keep_dims)
            shape.dims[shape.rank++] = 1;
    }
    return shape;
}

// Divides sums over `axes` of `full` by how many terms each has. A sum of none stays 0.
static void average(const wf_run *run, wf_operand sums, const wf_shape *full, wf_axes axes,
                    float *means) {
    wf_shape terms = reduced_shape(full, ~axes, false);
    float divisor = (float)WF_MAX(wf_shape_count(&terms), 1);
    WF_COMPUTE(run, with_number, WF_DIV, sums.data, divisor, means, wf_shape_count(sums.shape));
}

// ---- spread: repeats a reduction's result along the reduced axes

typedef struct {
    wf_shape full; // the static shape of the reduction's input
    wf_axes axes;
    uint16_t keep_dims, averages; // truth values, as wide as leaves no padding
} spread_attrs;

static wf_error *infer_spread(wf_node *node, wf_arena *arena) {
    (void)arena;
    const spread_attrs *attrs = node->attrs;
    wf_node_set_output(node, WF_FLOAT32, &attrs->full);
    return NULL;
}

// Without the reduction's input at hand, the axes that were kept tell the rest of its shape.
static wf_shape spread_shape(const spread_attrs *attrs, const wf_shape *reduced) {
    wf_shape full = attrs->full;
    for (int axis = 0, from = 0; axis < full.rank; axis++) {
        if (!wf_axes_have(attrs->axes, axis))
            full.dims[axis] = reduced->dims[from++];
        else if (attrs->keep_dims)
            from++;
    }
    return full;
}

static wf_error *run_spread(wf_run *run) {
    const spread_attrs *attrs = run->node->attrs;
    wf_shape full = run->node->input_count == 2 ? *wf_run_shape(run, 1)
                                                : spread_shape(attrs, wf_run_shape(run, 0));
    wf_shape kept = reduced_shape(&full, attrs->axes, true);
    wf_operand x = {run->inputs[0]->data, &kept};
    WF_TRY(wf_run_alloc(run, 0, &full));
    if (attrs->averages) {
        wf_buffer *shares = &run->scratch->data;
        WF_TRY(wf_buffer_reserve(shares, wf_shape_count(&kept), sizeof(float)));
        average(run, x, &full, attrs->axes, shares->data);
        x.data = shares->data;
    }
    WF_COMPUTE(run, broadcast, sizeof(float), x, run->outputs[0].data, &full);
    return NULL;
}

static const wf_op spread_op = {
    .name = "spread",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}, {"like", WF_TAKES_FLOAT, WF_OPTIONAL}),
    .attrs_size = sizeof(spread_attrs),
    .infer = infer_spread,
    .run = run_spread,
    .gpu = &wf_gpu_plain,
    .shape_inputs = WF_BIT(1),
};

// Spreads `reduced`, which has the shape of the node's output, to that of its input.
static wf_port spread(wf_builder *builder, const wf_node *node, size_t input, wf_port reduced) {
    const reduce_attrs *attrs = node->attrs;
    spread_attrs undo = {*wf_input_shape(node, input), attrs->axes, attrs->keep_dims,
                         node->op == &mean_op};
    wf_shape lost = reduced_shape(&undo.full, ~attrs->axes, false);
    return wf_emit_shaped(builder, &spread_op, &undo, !wf_shape_is_static(&lost),
                          WF_PORTS(reduced, node->inputs[input]));
}

// ---- The reductions

static wf_error *infer_reduce(wf_node *node, wf_arena *arena) {
    (void)arena;
    reduce_attrs *attrs = node->attrs;
    const wf_shape *x = wf_input_shape(node, 0);
    attrs->axes = attrs->axis.rank == WF_ABSENT_RANK ? (1U << x->rank) - 1 : 0;
    for (int i = 0; i < attrs->axis.rank; i++) {
        int64_t axis = attrs->axis.dims[i];
        WF_TRY(wf_axis_resolve(&axis, x));
        if (wf_axes_have(attrs->axes, (int)axis))
            return wf_fail(WF_BAD_GRAPH, "\"axis\" names axis %" PRId64 " twice", axis);
        attrs->axes |= 1U << axis;
    }
    wf_shape shape = reduced_shape(x, attrs->axes, attrs->keep_dims);
    wf_node_set_output(node, WF_FLOAT32, &shape);
    return NULL;
}

static wf_error *run_reduce(wf_run *run) {
    const reduce_attrs *attrs = run->node->attrs;
    wf_operand x = wf_run_operand(run, 0);
    wf_shape shape = reduced_shape(x.shape, attrs->axes, attrs->keep_dims);
    WF_TRY(wf_run_alloc(run, 0, &shape));
    float *y = run->outputs[0].data;
    WF_TRY(WF_COMPUTE_IN(&run->scratch->data, run, reduce,
                         run->node->op == &max_op ? WF_MAXIMUM : WF_ADD, x, attrs->axes, y));
    if (run->node->op == &mean_op)
        average(run, (wf_operand){y, &shape}, x.shape, attrs->axes, y);
    return NULL;
}

static wf_error *run_equal(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, 0)));
    WF_COMPUTE(run, equal, run->inputs[0]->data, run->inputs[1]->data, run->outputs[0].data,
               wf_value_count(run->inputs[0]));
    return NULL;
}

static const wf_op equal_op = {
    .name = "equal",
    .inputs = WF_INPUTS({"a", WF_TAKES_FLOAT, WF_ONE}, {"b", WF_TAKES_FLOAT, WF_ONE}),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = wf_infer_same_type,
    .run = run_equal,
    .gpu = &wf_gpu_plain,
};

static wf_port max_gradient(wf_builder *builder, const wf_node *node, size_t input,
                            wf_port upstream) {
    wf_port largest = spread(builder, node, input, wf_node_port(node, 0));
    wf_port winners = wf_emit(builder, &equal_op, NULL, WF_PORTS(node->inputs[input], largest));
    wf_port ties = wf_emit(builder, &sum_op, node->attrs, &winners, 1);
    wf_port share = wf_emit(builder, &wf_div_op, NULL, WF_PORTS(upstream, ties));
    wf_port shares = spread(builder, node, input, share);
    return wf_emit(builder, &wf_mul_op, NULL, WF_PORTS(winners, shares));
}

static wf_pooling pooling_of(const wf_node *node) {
    if (!wf_axes_have(((const reduce_attrs *)node->attrs)->axes, 0))
        return WF_POOLS_NOTHING;
    return node->op == &sum_op    ? WF_POOLS_SUM
           : node->op == &mean_op ? WF_POOLS_MEAN
                                  : WF_POOLS_MAXIMUM;
}

#define REDUCE_OP(op_name, op_gradient, op_doc)                                                    \
    {                                                                                              \
        .name = (op_name), .family = "Reductions", .doc = (op_doc),                                \
        .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}), .attrs = reduce_fields,                \
        .attrs_size = sizeof(reduce_attrs), .infer = infer_reduce, .gradient = (op_gradient),      \
        .pooling = pooling_of, .run = run_reduce, .gpu = &wf_gpu_plain                             \
    }

static const wf_op sum_op = REDUCE_OP("reduce_sum", spread, "The sum along `axis`.");
static const wf_op mean_op =
    REDUCE_OP("reduce_mean", spread, "The mean along `axis`. The mean of no elements is 0.");
static const wf_op max_op =
    REDUCE_OP("reduce_max", max_gradient,
              "The largest element along `axis`, or -infinity if there is none. Elements that tie "
              "share the gradient equally.");

const wf_op *const wf_reduce_ops[] = {&sum_op, &mean_op, &max_op, NULL};

wf_port wf_emit_sum_along(wf_builder *builder, wf_port x, int64_t axis) {
    reduce_attrs attrs = {.axis = WF_SHAPE(axis), .keep_dims = true};
    return wf_emit(builder, &sum_op, &attrs, &x, 1);
}

// ---- sum_to, whose attributes are the static shape to sum to

static const wf_shape *sum_to_shape(const wf_run *run) {
    return run->node->input_count == 2 ? wf_run_shape(run, 1) : run->node->attrs;
}

static wf_error *infer_sum_to(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_node_set_output(node, WF_FLOAT32, node->attrs);
    return NULL;
}

static size_t sum_to_cost(const wf_run *run) {
    size_t count = wf_value_count(run->inputs[0]);
    return count == wf_shape_count(sum_to_shape(run)) ? 0 : count;
}

static wf_error *run_sum_to(wf_run *run) {
    const wf_shape *shape = sum_to_shape(run);
    if (wf_shape_count(shape) == wf_value_count(run->inputs[0])) {
        wf_run_view(run, shape);
        return NULL;
    }
    WF_TRY(wf_run_alloc(run, 0, shape));
    return wf_run_sum_to(run, wf_run_operand(run, 0), run->outputs[0].data, shape,
                         &run->scratch->data);
}

static wf_work sum_to_work(const wf_node_sizes *sizes) {
    const wf_value_size *x = sizes->inputs[0];
    if (x->entries == sizes->outputs[0].entries)
        return wf_work_nothing(sizes);
    return (wf_work){.flops = (double)x->entries,
                     .bytes = (double)(x->bytes + sizes->outputs[0].bytes)};
}

static const wf_op sum_to_op = {
    .name = "sum_to",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}, {"like", WF_TAKES_FLOAT, WF_OPTIONAL}),
    .attrs_size = sizeof(wf_shape),
    .flags = WF_OP_MAY_VIEW,
    .infer = infer_sum_to,
    .cost = sum_to_cost,
    .work = sum_to_work,
    .run = run_sum_to,
    .gpu = &wf_gpu_plain,
    .shape_inputs = WF_BIT(1),
};

wf_port wf_emit_sum_to(wf_builder *builder, wf_port gradient, wf_port like) {
    const wf_shape *shape = &wf_port_type(like)->shape;
    bool is_static = wf_shape_is_static(shape);
    if (is_static && wf_shape_equal(shape, &wf_port_type(gradient)->shape))
        return gradient;
    return wf_emit_shaped(builder, &sum_to_op, shape, !is_static, WF_PORTS(gradient, like));
}
