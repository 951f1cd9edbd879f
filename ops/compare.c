// The comparisons, and where.
#include "backends/cpu/compare.h"

#include "ops/dense_rules.h"
#include "ops/reduce.h"
#include "ops/registry.h"

// ---- Comparisons

typedef struct {
    wf_op op;
    unsigned relations; // those in which it gives 1
} comparison;

static wf_error *infer_comparison(wf_node *node, wf_arena *arena) {
    (void)arena;
    WF_TRY(wf_check_same_dtypes(node));
    return wf_infer_broadcast(node, WF_FLOAT32);
}

static wf_error *run_comparison(wf_run *run) {
    const comparison *self = (const comparison *)run->node->op;
    WF_TRY(wf_run_alloc_broadcast(run));
    wf_value *y = &run->outputs[0];
    WF_COMPUTE(run, compare, self->relations, run->inputs[0]->type.dtype, wf_run_operand(run, 0),
               wf_run_operand(run, 1), y->data, &y->type.shape);
    return NULL;
}

#define COMPARISON(op_name, takes, op_doc)                                                         \
    {                                                                                              \
        .name = (op_name), .family = "Elementwise", .doc = (op_doc),                               \
        .inputs = WF_INPUTS({"a", takes, WF_ONE}, {"b", takes, WF_ONE}),                           \
        .flags = WF_OP_STOPS_GRADIENT, .infer = infer_comparison, .run = run_comparison,           \
        .gpu = &wf_gpu_plain                                                                       \
    }
#define ORDERING(op_name, sign)                                                                    \
    COMPARISON(op_name, WF_TAKES_NUMBER,                                                           \
               "Like `equal`, but 1 where a " sign " b, for numbers. With NaN it is 0.")

static const comparison equal = {
    COMPARISON("equal", WF_TAKES_DENSE,
               "float32 1 where a equals b, and 0 elsewhere. The inputs have any one dtype, and "
               "broadcast as in `add`. NaN equals nothing. No gradient flows through it."),
    WF_SAME};
static const comparison not_equal = {
    COMPARISON("not_equal", WF_TAKES_DENSE, "1 where `equal` gives 0, and 0 elsewhere."),
    WF_LESS | WF_GREATER | WF_UNORDERED};
static const comparison less = {ORDERING("less", "<"), WF_LESS};
static const comparison less_equal = {ORDERING("less_equal", "≤"), WF_LESS | WF_SAME};
static const comparison greater = {ORDERING("greater", ">"), WF_GREATER};
static const comparison greater_equal = {ORDERING("greater_equal", "≥"), WF_GREATER | WF_SAME};

// ---- where

enum { CONDITION, A, B };

// Makes the output input B, or zeros if there is none, and then input A where the condition's truth
// is `when`.
static wf_error *choose(wf_run *run, bool when) {
    wf_operand condition = wf_run_operand(run, CONDITION);
    WF_TRY(wf_run_input_as(run, CONDITION, WF_FLOAT32, &run->scratch->data, &condition.data));
    WF_TRY(wf_run_alloc_broadcast(run));
    wf_value *y = &run->outputs[0];
    size_t size = wf_dtype_size(y->type.dtype);
    if (run->node->input_count > B)
        WF_COMPUTE(run, broadcast, size, wf_run_operand(run, B), y->data, &y->type.shape);
    else
        WF_COMPUTE(run, fill, 0, y->data, wf_value_count(y));
    WF_COMPUTE(run, copy_where, condition, when, size, wf_run_operand(run, A), y->data,
               &y->type.shape);
    return NULL;
}

static wf_error *infer_choice(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_dtype a = wf_input_type(node, A)->dtype;
    wf_dtype b = wf_input_type(node, node->input_count - 1)->dtype;
    if (a != b)
        return wf_fail(WF_BAD_GRAPH, "a is %s but b is %s; convert one with cast", wf_dtype_name(a),
                       wf_dtype_name(b));
    return wf_infer_broadcast(node, a);
}

static wf_error *run_where_gradient(wf_run *run) {
    return choose(run, *(const bool *)run->node->attrs);
}

static const wf_op where_gradient_op = {
    .name = "where_gradient",
    .inputs =
        WF_INPUTS({"condition", WF_TAKES_NUMBER, WF_ONE}, {"upstream", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(bool),
    .infer = infer_choice,
    .run = run_where_gradient,
    .gpu = &wf_gpu_plain,
};

static wf_port where_gradient(wf_builder *builder, const wf_node *node, size_t input,
                              wf_port upstream) {
    if (input == CONDITION)
        return WF_NO_PORT;
    bool when = input == A;
    wf_port chosen =
        wf_emit(builder, &where_gradient_op, &when, WF_PORTS(node->inputs[CONDITION], upstream));
    return wf_emit_sum_to(builder, chosen, node->inputs[input]);
}

static wf_error *run_where(wf_run *run) {
    return choose(run, true);
}

static const wf_op where_op = {
    .name = "where",
    .family = "Elementwise",
    .doc = "a where the condition is not 0, and b where it is. a and b have any one dtype, and all "
           "three broadcast as in `add`. The element that is not chosen has no effect on the "
           "result, even if it is NaN, and its gradient is 0.",
    .inputs = WF_INPUTS({"condition", WF_TAKES_NUMBER, WF_ONE}, {"a", WF_TAKES_DENSE, WF_ONE},
                        {"b", WF_TAKES_DENSE, WF_ONE}),
    .infer = infer_choice,
    .gradient = where_gradient,
    .run = run_where,
    .gpu = &wf_gpu_plain,
};

const wf_op *const wf_compare_ops[] = {&equal.op,   &not_equal.op,     &less.op,  &less_equal.op,
                                       &greater.op, &greater_equal.op, &where_op, NULL};
