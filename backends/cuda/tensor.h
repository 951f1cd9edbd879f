// The functions behind wf_cuda_tensor_kernels, which the files tensor_*.cu define.
#ifndef WF_BACKENDS_CUDA_TENSOR_H
#define WF_BACKENDS_CUDA_TENSOR_H

#include "backends/tensor.h"

extern const wf_tensor_kernels wf_cuda_tensor_kernels;

// clang-format off
#define WF_EACH_TENSOR_KERNEL(X)                                                                   \
    X(unary) X(unary_gradient) X(binary) X(with_number) X(clip) X(clip_gradient) X(equal) X(fill)  \
    X(count_up) X(compare) X(copy_where) X(mark_visible)                                           \
    X(broadcast) X(transpose) X(join) X(take) X(take_gradient)                                     \
    X(reduce) X(softmax) X(masked_softmax) X(matmul)                                               \
    X(fm) X(fm_gradient) X(dot_interaction) X(dot_interaction_gradient) X(dropout) X(gate) X(cvm)  \
    X(moments) X(standardize) X(standardize_gradient) X(move_average) X(rescale)                   \
    X(normalize_lines) X(normalize_lines_gradient)                                                 \
    X(loss) X(reduced_loss) X(mask_duplicates)                                                     \
    X(convert) X(check_indices) X(check_bags_of_one) X(check_finite)
// clang-format on

#define WF_DECLARE_TENSOR_KERNEL(name)                                                             \
    __typeof__(*wf_cuda_tensor_kernels.name) wf_cuda_tensor_##name;
WF_EACH_TENSOR_KERNEL(WF_DECLARE_TENSOR_KERNEL)

#endif
