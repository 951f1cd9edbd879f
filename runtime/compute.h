// Work on tensors where a node runs, so that one hook serves the CPU and a GPU.
#ifndef WF_RUNTIME_COMPUTE_H
#define WF_RUNTIME_COMPUTE_H

#include "backends/cpu/tensor.h"
#include "runtime/run.h"

// For wf_op.gpu: the op's hooks touch its values only through this file.
extern const wf_gpu_def wf_gpu_plain;
// Likewise, and its kernels may raise run->fault.
extern const wf_gpu_def wf_gpu_may_fault;

static inline wf_cpu wf_run_cpu(const wf_run *run) {
    return (wf_cpu){run->env->cpu, run->env->workers};
}

// Calls one of the GPU's wf_tensor_kernels, for a run that has a queue.
#define WF_ON_GPU(run, name, ...) wf_run_accelerator(run)->tensor->name((run)->queue, __VA_ARGS__)

// Calls that, or else the CPU's wf_tensor_NAME.
#define WF_COMPUTE(run, name, ...)                                                                 \
    ((run)->queue ? WF_ON_GPU(run, name, __VA_ARGS__)                                              \
                  : wf_tensor_##name(wf_run_cpu(run), __VA_ARGS__))

// The same, where the CPU's function also takes a buffer, and may fail. A GPU's has its own memory.
#define WF_COMPUTE_IN(scratch, run, name, ...)                                                     \
    ((run)->queue ? (WF_ON_GPU(run, name, __VA_ARGS__), (wf_error *)NULL)                          \
                  : wf_tensor_##name(wf_run_cpu(run), __VA_ARGS__, scratch))

#endif
