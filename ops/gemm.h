// gemm, the internal op that matmul and the layers lower to: a product that can also add a bias and
// activate. Other rules use it through ops/matmul.h.
#ifndef WF_OPS_GEMM_H
#define WF_OPS_GEMM_H

#include "ops/matmul.h"

// Its inputs are a and b, then the bias if it has one, then perhaps wf_gemm.saved,
// and last either b in packed form or the parts of a, if it has those.
extern const wf_op wf_gemm_op;

enum { WF_MOST_GEMM_INPUTS = 4 + WF_MOST_GEMM_PARTS };

typedef struct {
    bool transpose_a, transpose_b;
    // Each operand is one matrix, whose rows are all its axes but the last. Otherwise it is a batch
    // of matrices in its last two.
    bool flat;
    bool has_bias, has_packed_b;
    wf_unary activation;
    // Unless the count is 0, only these columns are computed. Needs `flat` and `transpose_b`.
    int64_t first_column, column_count;
    // Unless the count is 0, a is so many parts, side by side in so many columns. Input 0 then has
    // none of them, and gives only the other axes. Needs `flat`.
    int64_t part_count, joined_columns;
} wf_gemm_attrs;

// An operand, after any transposition.
typedef struct {
    wf_shape batch;
    int64_t rows, columns;
} wf_matrices;

wf_matrices wf_as_matrices(const wf_shape *shape, bool flat, bool transposed);
wf_matrices wf_gemm_matrices_of_a(const wf_gemm_attrs *attrs, const wf_shape *a);

// Sets the node's type to that of the product of its first two inputs.
wf_error *wf_gemm_infer_with(wf_node *node, const wf_gemm_attrs *attrs);

// The op's `dissolve` hook.
void wf_gemm_dissolve_into_slices(wf_builder *builder, wf_node *node);

#endif
