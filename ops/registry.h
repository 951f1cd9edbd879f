// The built-in ops. Each family's file lists those of its ops that graph files may name.
#ifndef WF_OPS_REGISTRY_H
#define WF_OPS_REGISTRY_H

#include "graph/op.h"

extern const wf_op *const wf_constant_ops[], *const wf_segment_ops[];
extern const wf_op *const wf_mock_ops[], *const wf_read_ops[], *const wf_range_ops[];
extern const wf_op *const wf_variable_ops[], *const wf_table_ops[], *const wf_embedding_ops[];
extern const wf_op *const wf_cvm_ops[], *const wf_click_optimizer_ops[];
extern const wf_op *const wf_lookup_table_ops[], *const wf_vocabulary_ops[];
extern const wf_op *const wf_lookup_ops[], *const wf_index_lookup_ops[];
extern const wf_op *const wf_bucket_ops[], *const wf_normalize_ops[];
extern const wf_op *const wf_cross_ops[], *const wf_by_field_ops[], *const wf_parts_ops[];
extern const wf_op *const wf_arithmetic_ops[], *const wf_unary_ops[], *const wf_cast_ops[];
extern const wf_op *const wf_compare_ops[];
extern const wf_op *const wf_activation_ops[], *const wf_dropout_ops[], *const wf_norm_ops[];
extern const wf_op *const wf_reduce_ops[], *const wf_softmax_ops[], *const wf_reshape_ops[];
extern const wf_op *const wf_rearrange_ops[], *const wf_matmul_ops[], *const wf_interaction_ops[];
extern const wf_op *const wf_mlp_ops[], *const wf_cross_layer_ops[], *const wf_attention_ops[];
extern const wf_op *const wf_in_batch_ops[];
extern const wf_op *const wf_loss_ops[], *const wf_auc_ops[], *const wf_mean_metric_ops[];
extern const wf_op *const wf_gradient_ops[], *const wf_optimizer_ops[];

#endif
