// Which GPUs there are, making one the thread's own, and what their failures are called.
#ifndef WF_BACKENDS_CUDA_DEVICE_H
#define WF_BACKENDS_CUDA_DEVICE_H

#include <cuda_runtime_api.h>

#include "backends/accelerator.h"

// Also clears the thread's last error, which libraries would take for one of their own.
WF_FAILS wf_error *wf_cuda_fail(int gpu, cudaError_t status, const char *call);

static inline wf_error *wf_cuda_check(int gpu, cudaError_t status, const char *call) {
    return status == cudaSuccess ? NULL : wf_cuda_fail(gpu, status, call);
}

#define WF_CUDA(gpu, function, ...) wf_cuda_check(gpu, function(__VA_ARGS__), #function)

// For calls that give something up. They fail only if the device has, which every later call says.
static inline void wf_cuda_released(cudaError_t status) {
    if (status != cudaSuccess)
        (void)cudaGetLastError();
}

// The time for which a GPU is the thread's current one. It must be ended even if it fails to begin.
typedef struct {
    int gpu, previous;
} wf_cuda_visit;

wf_error *wf_cuda_enter(int gpu, wf_cuda_visit *visit);
// Returns `error`, or else its own.
wf_error *wf_cuda_leave(const wf_cuda_visit *visit, wf_error *error);

wf_error *wf_cuda_describe(int gpu, wf_gpu_facts *facts);

#endif
