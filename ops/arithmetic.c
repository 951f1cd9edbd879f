// add, sub, mul and div.
#include "ops/arithmetic.h"

#include "ops/add_terms.h"
#include "ops/dense_rules.h"
#include "ops/interaction.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/registry.h"
#include "ops/unary.h"

static wf_error *infer(wf_node *node, wf_arena *arena) {
    (void)arena;
    WF_TRY(wf_check_same_dtypes(node));
    return wf_infer_broadcast(node, wf_input_type(node, 0)->dtype);
}

static wf_binary function_of(const wf_op *op) {
    return op == &wf_add_op || op == &wf_add_alike_op   ? WF_ADD
           : op == &wf_mul_op || op == &wf_mul_alike_op ? WF_MUL
           : op == &wf_sub_op                           ? WF_SUB
                                                        : WF_DIV;
}

static wf_error *run_arithmetic(wf_run *run) {
    size_t count = run->node->input_count;
    WF_TRY(wf_run_alloc_broadcast(run));
    wf_value *y = &run->outputs[0];
    wf_operand so_far = wf_run_operand(run, 0);
    for (size_t i = 1; i < count; i++) {
        WF_COMPUTE(run, binary, function_of(run->node->op), y->type.dtype, so_far,
                   wf_run_operand(run, i), y->data, &y->type.shape);
        so_far = (wf_operand){y->data, &y->type.shape};
    }
    return NULL;
}

// Whether some other input might be longer than 1 along the axis that is `from_end` from the end.
static bool others_may_stretch(const wf_node *node, size_t input, int from_end) {
    for (size_t i = 0; i < node->input_count; i++) {
        const wf_shape *shape = wf_input_shape(node, i);
        if (!wf_port_equal(node->inputs[i], node->inputs[input]) && from_end <= shape->rank &&
            shape->dims[shape->rank - from_end] != 1)
            return true;
    }
    return false;
}

static bool may_be_broadcast(const wf_node *node, size_t input) {
    const wf_shape *shape = wf_input_shape(node, input);
    if (node->op == &wf_add_alike_op || node->op == &wf_mul_alike_op)
        return false;
    if (shape->rank < node->outputs[0].type.shape.rank)
        return true;
    for (int axis = 0; axis < shape->rank; axis++)
        if ((shape->dims[axis] == 1 || shape->dims[axis] == WF_RUNTIME_DIM) &&
            others_may_stretch(node, input, shape->rank - axis))
            return true;
    return false;
}

// Sums a gradient of the output's shape back to an input's.
static wf_port add_gradient(wf_builder *builder, const wf_node *node, size_t input,
                            wf_port upstream) {
    return may_be_broadcast(node, input) ? wf_emit_sum_to(builder, upstream, node->inputs[input])
                                         : upstream;
}

static wf_port sub_gradient(wf_builder *builder, const wf_node *node, size_t input,
                            wf_port upstream) {
    wf_port sum = add_gradient(builder, node, input, upstream);
    return input == 0 ? sum : wf_emit_unary(builder, WF_NEG, sum);
}

static wf_port mul_gradient(wf_builder *builder, const wf_node *node, size_t input,
                            wf_port upstream) {
    wf_port *factors = wf_builder_alloc(builder, node->input_count, sizeof *factors);
    if (!factors)
        return upstream;
    for (size_t i = 0; i < node->input_count; i++)
        factors[i] = i == input ? upstream : node->inputs[i];
    wf_port product = wf_emit(builder, &wf_mul_op, NULL, factors, node->input_count);
    return add_gradient(builder, node, input, product);
}

// By b, the gradient of y = a / b is -y / b.
static wf_port div_gradient(wf_builder *builder, const wf_node *node, size_t input,
                            wf_port upstream) {
    wf_port scaled = wf_emit(builder, &wf_div_op, NULL, WF_PORTS(upstream, node->inputs[1]));
    if (input == 1)
        scaled = wf_emit(builder, &wf_mul_op, NULL, WF_PORTS(scaled, wf_node_port(node, 0)));
    return sub_gradient(builder, node, input, scaled);
}

static void fuse_add(wf_builder *builder, wf_node *node) {
    for (size_t i = 0; node->input_count == 2 && i < 2; i++) {
        wf_port produced = node->inputs[i];
        wf_port addend = node->inputs[1 - i];
        if (wf_gemm_fuse_bias(builder, node, produced, addend) ||
            wf_fm_fuse_addend(builder, node, produced, addend))
            return;
    }
    wf_add_fuse_terms(builder, node);
}

const wf_op wf_add_op = {
    .name = "add",
    .family = "Elementwise",
    .doc = "The sum of two or more inputs of one dtype, from left to right. Shapes broadcast as in "
           "NumPy, but inputs that both have a run-time axis must have the same rank. Integers "
           "wrap around.",
    .inputs = WF_INPUTS({"a", WF_TAKES_NUMBER, WF_ONE}, {"b", WF_TAKES_NUMBER, WF_ONE_OR_MORE}),
    .flags = WF_OP_FOLDS,
    .infer = infer,
    .gradient = add_gradient,
    .fuse = fuse_add,
    .run = run_arithmetic,
    .gpu = &wf_gpu_plain,
};

const wf_op wf_sub_op = {
    .name = "sub",
    .family = "Elementwise",
    .doc = "a - b, with the dtypes and broadcasting of `add`.",
    .inputs = WF_INPUTS({"a", WF_TAKES_NUMBER, WF_ONE}, {"b", WF_TAKES_NUMBER, WF_ONE}),
    .infer = infer,
    .gradient = sub_gradient,
    .run = run_arithmetic,
    .gpu = &wf_gpu_plain,
};

const wf_op wf_mul_op = {
    .name = "mul",
    .family = "Elementwise",
    .doc = "The product of two or more inputs, with the dtypes and broadcasting of `add`.",
    .inputs = WF_INPUTS({"a", WF_TAKES_NUMBER, WF_ONE}, {"b", WF_TAKES_NUMBER, WF_ONE_OR_MORE}),
    .flags = WF_OP_FOLDS,
    .infer = infer,
    .gradient = mul_gradient,
    .run = run_arithmetic,
    .gpu = &wf_gpu_plain,
};

const wf_op wf_div_op = {
    .name = "div",
    .family = "Elementwise",
    .doc = "a / b for floats, with the broadcasting of `add`.",
    .inputs = WF_INPUTS({"a", WF_TAKES_FLOAT, WF_ONE}, {"b", WF_TAKES_FLOAT, WF_ONE}),
    .infer = infer,
    .gradient = div_gradient,
    .run = run_arithmetic,
    .gpu = &wf_gpu_plain,
};

const wf_op wf_add_alike_op = {
    .name = "add",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE_OR_MORE}),
    .infer = infer,
    .gradient = add_gradient,
    .fuse = fuse_add,
    .run = run_arithmetic,
    .gpu = &wf_gpu_plain,
};

const wf_op wf_mul_alike_op = {
    .name = "mul",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE_OR_MORE}),
    .infer = infer,
    .gradient = mul_gradient,
    .run = run_arithmetic,
    .gpu = &wf_gpu_plain,
};

// ---- Multiplying by a number, which is the op's attributes

static wf_error *run_scale(wf_run *run) {
    wf_operand x = wf_run_operand(run, 0);
    WF_TRY(wf_run_alloc(run, 0, x.shape));
    WF_COMPUTE(run, with_number, WF_MUL, x.data, *(const float *)run->node->attrs,
               run->outputs[0].data, wf_shape_count(x.shape));
    return NULL;
}

static wf_port scale_gradient(wf_builder *builder, const wf_node *node, size_t input,
                              wf_port upstream) {
    (void)input;
    return wf_emit(builder, node->op, node->attrs, &upstream, 1);
}

static const wf_op scale_op = {
    .name = "scale",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(float),
    .infer = wf_infer_same_type,
    .gradient = scale_gradient,
    .run = run_scale,
    .gpu = &wf_gpu_plain,
};

wf_port wf_emit_scaled(wf_builder *builder, wf_port x, float factor) {
    return factor == 1 ? x : wf_emit(builder, &scale_op, &factor, &x, 1);
}

const wf_op *const wf_arithmetic_ops[] = {&wf_add_op, &wf_sub_op, &wf_mul_op, &wf_div_op, NULL};
