#include "backends/cuda/sparse.h"

const wf_sparse_kernels wf_cuda_sparse_kernels = {
    .entries = &wf_cuda_entry_kernels,
    .sums = &wf_cuda_sum_kernels,
    .rows = &wf_cuda_row_kernels,
    .training = &wf_cuda_training_kernels,
    .clicks = &wf_cuda_click_kernels,
    .scatter = wf_cuda_scatter,
};
