#include "backends/cuda/tensor.h"

#define ENTRY(name) .name = wf_cuda_tensor_##name,

const wf_tensor_kernels wf_cuda_tensor_kernels = {WF_EACH_TENSOR_KERNEL(ENTRY)};
