#include "ops/add_terms.h"

#include "ops/arithmetic.h"
#include "ops/dense_rules.h"

enum { MOST_TERMS = 16 };

// The attribute has a bit for each term that is the product of two inputs. The others have one.
static bool is_product(const wf_node *node, size_t term) {
    return wf_has_bit(*(const unsigned *)node->attrs, term);
}

static wf_error *infer_terms(wf_node *node, wf_arena *arena) {
    (void)arena;
    return wf_infer_broadcast(node, WF_FLOAT32);
}

// Lengths that only a run knows may turn out to be 1.
static wf_error *add_broadcasting(wf_run *run) {
    wf_cpu cpu = wf_run_cpu(run);
    float *y = run->outputs[0].data;
    const wf_shape *shape = &run->outputs[0].type.shape;
    wf_buffer *scratch = &run->scratch->data;
    WF_TRY(wf_buffer_reserve(scratch, wf_shape_count(shape), sizeof *y));
    wf_operand so_far = {0};
    for (size_t term = 0, input = 0; input < run->node->input_count; term++) {
        wf_operand x = wf_run_operand(run, input++);
        if (is_product(run->node, term)) {
            float *product = term == 0 ? y : scratch->data;
            wf_tensor_binary(cpu, WF_MUL, WF_FLOAT32, x, wf_run_operand(run, input++), product,
                             shape);
            x = (wf_operand){product, shape};
        }
        if (term > 0)
            wf_tensor_binary(cpu, WF_ADD, WF_FLOAT32, so_far, x, y, shape);
        so_far = term == 0 ? x : (wf_operand){y, shape};
    }
    return NULL;
}

static wf_error *run_terms(wf_run *run) {
    WF_TRY(wf_run_alloc_broadcast(run));
    size_t n = wf_value_count(&run->outputs[0]), count = 0;
    for (size_t input = 0; input < run->node->input_count; input++)
        if (wf_value_count(run->inputs[input]) != n)
            return add_broadcasting(run);
    wf_term terms[MOST_TERMS];
    for (size_t input = 0; input < run->node->input_count; count++) {
        terms[count].x = run->inputs[input++]->data;
        terms[count].factor = is_product(run->node, count) ? run->inputs[input++]->data : NULL;
    }
    wf_tensor_add_terms(wf_run_cpu(run), terms, count, run->outputs[0].data, n);
    return NULL;
}

static const wf_op terms_op = {
    .name = "add_terms",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE_OR_MORE}),
    .attrs_size = sizeof(unsigned),
    .infer = infer_terms,
    .run = run_terms,
};

static bool inputs_have_shape(const wf_node *node, const wf_shape *shape) {
    for (size_t i = 0; i < node->input_count; i++)
        if (!wf_shape_equal(wf_input_shape(node, i), shape))
            return false;
    return true;
}

// Shapes that do not fit must be blamed on the same user's node as before. A gradient's always fit.
static const wf_node *absorbable_product(const wf_node *node, size_t input) {
    const wf_node *mul = wf_sole_producer(node->inputs[input], &wf_mul_op);
    mul = mul ? mul : wf_sole_producer(node->inputs[input], &wf_mul_alike_op);
    bool can = mul && mul->input_count == 2 && (mul->is_backward || mul->origin == node->origin) &&
               inputs_have_shape(mul, &node->outputs[0].type.shape);
    return can ? mul : NULL;
}

void wf_add_fuse_terms(wf_builder *builder, wf_node *node) {
    const wf_type *type = &node->outputs[0].type;
    if (wf_builder_has_gpus(builder) || type->dtype != WF_FLOAT32 ||
        node->input_count > MOST_TERMS || !inputs_have_shape(node, &type->shape))
        return;
    wf_port inputs[2 * MOST_TERMS];
    size_t count = 0;
    unsigned products = 0;
    for (size_t term = 0; term < node->input_count; term++) {
        const wf_node *mul = absorbable_product(node, term);
        inputs[count++] = mul ? mul->inputs[0] : node->inputs[term];
        if (mul) {
            inputs[count++] = mul->inputs[1];
            products |= WF_BIT(term);
        }
    }
    if (count > 2)
        wf_rewrite(builder, node, &terms_op, &products, inputs, count);
}
