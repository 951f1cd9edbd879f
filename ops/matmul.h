// Matrix products, for the rules that build with them or fuse into them.
#ifndef WF_OPS_MATMUL_H
#define WF_OPS_MATMUL_H

#include "backends/cpu/kernels.h"
#include "graph/op.h"

extern const wf_op wf_dense_op;
// A wf_op.infer for input 0 times the kernel at input 1.
wf_error *wf_infer_dense(wf_node *node, wf_arena *arena);

// ---- Building. The node is never merged with another, so it may stand for a user's output.

// activation(x kernel + bias) on the last axis of x. `bias` may be WF_NO_PORT.
wf_port wf_emit_dense(wf_builder *builder, wf_port x, wf_port kernel, wf_port bias,
                      wf_unary activation);
wf_port wf_emit_matmul(wf_builder *builder, wf_port a, bool transpose_a, wf_port b,
                       bool transpose_b);

// ---- Fusions. If `product` is a product that only `node` reads, and that can take on node's
// work, each turns `node` into that product and returns true.

// `node` is product + bias.
bool wf_gemm_fuse_bias(wf_builder *builder, wf_node *node, wf_port product, wf_port bias);

// `node` is activation(product) or, unless `saved` is WF_NO_PORT, the gradient through the
// activation whose output is `saved`.
bool wf_gemm_fuse_activation(wf_builder *builder, wf_node *node, wf_port product,
                             wf_unary activation, wf_port saved);

// `node` is the product's columns from `start` up to `stop`. The others are then never computed.
bool wf_gemm_fuse_columns(wf_builder *builder, wf_node *node, wf_port product, int64_t start,
                          int64_t stop);

// ---- Reading around a concat. `joined` lays from 2 to WF_MOST_GEMM_PARTS inputs side by side on
// the last axis, which is known at load, and `node` reads it.

enum { WF_MOST_GEMM_PARTS = 8 };

// Whether `node` is a product that would be quicker if it read those inputs where they lie.
bool wf_gemm_can_read_parts(const wf_node *node, const wf_node *joined);
// Makes it do so. It still takes the other axes from `joined`, whose last may then be made empty.
void wf_gemm_read_parts(wf_builder *builder, wf_node *node, const wf_node *joined);

#endif
