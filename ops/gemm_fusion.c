// How a product takes on the work of the nodes around it.
#include "ops/dense_rules.h"
#include "ops/gemm.h"
#include "ops/rearrange.h"

// A copy of a gemm, being extended.
typedef struct {
    wf_gemm_attrs attrs;
    wf_port inputs[WF_MOST_GEMM_INPUTS];
    size_t input_count;
    const wf_node *credited;
} fusion;

static fusion copy_gemm(const wf_node *gemm) {
    fusion copy = {.attrs = *(const wf_gemm_attrs *)gemm->attrs,
                   .input_count = gemm->input_count,
                   .credited = wf_node_credited(gemm)};
    for (size_t i = 0; i < gemm->input_count; i++)
        copy.inputs[i] = gemm->inputs[i];
    return copy;
}

// Whether it has yet to activate. Its inner lengths must be known, or a mismatch would be blamed on
// the node that absorbed it.
static bool can_be_absorbed(const wf_node *gemm) {
    const wf_gemm_attrs *attrs = gemm->attrs;
    return attrs->flat && attrs->activation == WF_IDENTITY &&
           wf_gemm_matrices_of_a(attrs, wf_input_shape(gemm, 0)).columns > 0 &&
           wf_as_matrices(wf_input_shape(gemm, 1), true, attrs->transpose_b).rows > 0;
}

static bool start_fusion(wf_port product, fusion *fused) {
    const wf_node *gemm = wf_sole_producer(product, &wf_gemm_op);
    if (!gemm || !can_be_absorbed(gemm))
        return false;
    *fused = copy_gemm(gemm);
    return true;
}

static bool finish_fusion(wf_builder *builder, wf_node *node, fusion *fused, wf_port last_input) {
    if (last_input.node)
        fused->inputs[fused->input_count++] = last_input;
    wf_rewrite(builder, node, &wf_gemm_op, &fused->attrs, fused->inputs, fused->input_count);
    node->credited = fused->credited;
    return true;
}

// Whether `bias` has one value for each column of `product`, and no more axes than it.
static bool is_bias(const wf_shape *bias, const wf_shape *product) {
    int64_t columns = product->dims[product->rank - 1];
    return bias->rank >= 1 && bias->rank <= product->rank && wf_shape_is_static(bias) &&
           bias->dims[bias->rank - 1] == columns && wf_shape_span(bias, 0, bias->rank - 1) == 1;
}

bool wf_gemm_fuse_bias(wf_builder *builder, wf_node *node, wf_port product, wf_port bias) {
    fusion fused;
    if (!start_fusion(product, &fused) || fused.attrs.has_bias ||
        !is_bias(&wf_port_type(bias)->shape, &wf_port_type(product)->shape))
        return false;
    fused.attrs.has_bias = true;
    return finish_fusion(builder, node, &fused, bias);
}

bool wf_gemm_fuse_activation(wf_builder *builder, wf_node *node, wf_port product,
                             wf_unary activation, wf_port saved) {
    fusion fused;
    if (!start_fusion(product, &fused))
        return false;
    fused.attrs.activation = activation;
    return finish_fusion(builder, node, &fused, saved);
}

// A product of one column is summed in another order, and so would have other bits.
static bool can_give_columns(const wf_node *gemm, int64_t start, int64_t stop) {
    const wf_gemm_attrs *attrs = gemm->attrs;
    return stop - start > 1 && can_be_absorbed(gemm) && attrs->transpose_b && !attrs->has_bias;
}

static bool give_columns(wf_builder *builder, wf_node *node, const wf_node *gemm, int64_t start,
                         int64_t stop) {
    fusion fused = copy_gemm(gemm);
    fused.attrs.first_column += start;
    fused.attrs.column_count = stop - start;
    return finish_fusion(builder, node, &fused, WF_NO_PORT);
}

bool wf_gemm_fuse_columns(wf_builder *builder, wf_node *node, wf_port product, int64_t start,
                          int64_t stop) {
    const wf_node *gemm = wf_sole_producer(product, &wf_gemm_op);
    return gemm && can_give_columns(gemm, start, stop) &&
           give_columns(builder, node, gemm, start, stop);
}

// A product that only slices read becomes one for each of them, unless they overlap or are so
// narrow that this would be much more work.
void wf_gemm_dissolve_into_slices(wf_builder *builder, wf_node *node) {
    enum { VECTOR = 16 };
    wf_node *slices[WF_MOST_GEMM_PARTS];
    int64_t start[WF_MOST_GEMM_PARTS], stop[WF_MOST_GEMM_PARTS];
    size_t count = wf_readers(builder, node, slices, WF_COUNT(slices)), vectors = 0;
    for (size_t i = 0; i < count; i++) {
        if (!wf_slice_columns(slices[i], &start[i], &stop[i]) ||
            !can_give_columns(node, start[i], stop[i]))
            return;
        vectors += wf_divide_up((size_t)(stop[i] - start[i]), VECTOR);
    }
    const wf_shape *shape = &node->outputs[0].type.shape;
    if (count == 0 || 4 * vectors > 5 * wf_divide_up((size_t)shape->dims[shape->rank - 1], VECTOR))
        return;
    for (size_t i = 0; i < count; i++)
        give_columns(builder, slices[i], node, start[i], stop[i]);
}

bool wf_gemm_can_read_parts(const wf_node *node, const wf_node *joined) {
    // Each further part costs about as much as copying a quarter of a row of the result.
    enum { COLUMNS_A_COPY = 4 };
    const wf_gemm_attrs *attrs = node->attrs;
    if (node->op != &wf_gemm_op || !attrs->flat || attrs->part_count > 0)
        return false;
    for (size_t i = 1; i < node->input_count; i++)
        if (node->inputs[i].node == joined)
            return false;
    const wf_shape *a = wf_input_shape(node, 0), *c = &node->outputs[0].type.shape;
    int64_t n = c->dims[c->rank - 1];
    return n > 1 && n / COLUMNS_A_COPY < a->dims[a->rank - 1] / (int64_t)(joined->input_count - 1);
}

void wf_gemm_read_parts(wf_builder *builder, wf_node *node, const wf_node *joined) {
    fusion fused = copy_gemm(node);
    const wf_shape *a = wf_input_shape(node, 0);
    fused.attrs.joined_columns = a->dims[a->rank - 1];
    fused.attrs.part_count = (int64_t)joined->input_count;
    for (size_t i = 0; i < joined->input_count; i++)
        fused.inputs[fused.input_count++] = joined->inputs[i];
    wf_rewrite(builder, node, &wf_gemm_op, &fused.attrs, fused.inputs, fused.input_count);
}
