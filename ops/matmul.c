// matmul, and the products that layers are built from.
#include "ops/matmul.h"

#include "ops/dense_rules.h"
#include "ops/gemm.h"
#include "ops/registry.h"

static const wf_field matmul_fields[] = {
    WF_FIELD(wf_gemm_attrs, transpose_a, BOOL, "Swaps the last two axes of a first.",
             .fallback = "false"),
    WF_FIELD(wf_gemm_attrs, transpose_b, BOOL, "Swaps the last two axes of b first.",
             .fallback = "false"),
    {0},
};

// A batch that shares one b is a single tall product.
static bool is_flat(const wf_shape *a, bool transpose_a, const wf_shape *b) {
    return b->rank == 2 && (a->rank == 2 || !transpose_a);
}

wf_port wf_emit_matmul(wf_builder *builder, wf_port a, bool transpose_a, wf_port b,
                       bool transpose_b) {
    wf_gemm_attrs attrs = {
        .transpose_a = transpose_a,
        .transpose_b = transpose_b,
        .flat = is_flat(&wf_port_type(a)->shape, transpose_a, &wf_port_type(b)->shape)};
    return wf_emit_own(builder, &wf_gemm_op, &attrs, WF_PORTS(a, b));
}

static wf_error *infer_matmul(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_gemm_attrs *attrs = node->attrs;
    const wf_shape *a = wf_input_shape(node, 0);
    const wf_shape *b = wf_input_shape(node, 1);
    WF_TRY(wf_check_least_rank("a", a, 2));
    WF_TRY(wf_check_least_rank("b", b, 2));
    attrs->flat = is_flat(a, attrs->transpose_a, b);
    return wf_gemm_infer_with(node, attrs);
}

static void lower_matmul(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                         wf_port *outputs) {
    outputs[0] = wf_emit_own(builder, &wf_gemm_op, node->attrs, inputs, 2);
}

static const wf_op matmul_op = {
    .name = "matmul",
    .family = "Layers",
    .doc = "The matrix product of a [..., M, K] and b [..., K, N], which is [..., M, N]. The "
           "leading axes broadcast as in NumPy.",
    .inputs = WF_INPUTS({"a", WF_TAKES_FLOAT, WF_ONE}, {"b", WF_TAKES_FLOAT, WF_ONE}),
    .attrs = matmul_fields,
    .attrs_size = sizeof(wf_gemm_attrs),
    .infer = infer_matmul,
    .lower = lower_matmul,
};

// ---- For layers

wf_error *wf_infer_dense(wf_node *node, wf_arena *arena) {
    (void)arena;
    return wf_gemm_infer_with(node, &(wf_gemm_attrs){.flat = true});
}

wf_port wf_emit_dense(wf_builder *builder, wf_port x, wf_port kernel, wf_port bias,
                      wf_unary activation) {
    wf_gemm_attrs attrs = {.flat = true, .has_bias = bias.node != NULL, .activation = activation};
    return wf_emit_own(builder, &wf_gemm_op, &attrs, (const wf_port[]){x, kernel, bias},
                       attrs.has_bias ? 3 : 2);
}

const wf_op *const wf_matmul_ops[] = {&matmul_op, &wf_dense_op, NULL};
