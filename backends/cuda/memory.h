// The three kinds of memory in backends/accelerator.h.
#ifndef WF_BACKENDS_CUDA_MEMORY_H
#define WF_BACKENDS_CUDA_MEMORY_H

#include "backends/cuda/device.h"

typedef struct {
    wf_allocator allocator;
    int gpu;
    cudaMemPool_t pool; // these two only if it is pooled
    cudaStream_t stream;
} wf_cuda_allocator;

wf_allocator *wf_cuda_lasting(int gpu);
wf_allocator *wf_cuda_pinned(int gpu);

// Memory that comes and goes in the order of `stream`. A GPU's allocators share one pool, which
// keeps what it gets until the last of them is closed. A zeroed one may be closed.
wf_error *wf_cuda_pooled_open(int gpu, cudaStream_t stream, wf_cuda_allocator *pooled);
void wf_cuda_pooled_close(wf_cuda_allocator *pooled);

// What could still be had, counting what lies idle in the pool. The GPU must be the current one.
wf_error *wf_cuda_free_bytes(int gpu, size_t *bytes);

#endif
