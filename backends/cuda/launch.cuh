// Launching kernels. It goes without <<< >>>, so that a host compiler can read the same sources.
#ifndef WF_BACKENDS_CUDA_LAUNCH_CUH
#define WF_BACKENDS_CUDA_LAUNCH_CUH

#include <cuda_runtime.h>

extern "C" {
#include "backends/cuda/queue.h"
}

constexpr unsigned WARP = 32, BLOCK = 256, ALL_LANES = 0xFFFFFFFFU;

// Runs `blocks` blocks of BLOCK threads, unless there are none or the turn has failed.
template <typename... Parameters, typename... Arguments>
void launch_blocks(wf_queue *queue, void (*kernel)(Parameters...), size_t blocks,
                   Arguments... arguments) {
    if (blocks == 0 || !wf_queue_is_sound(queue))
        return;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(blocks <= INT32_MAX ? static_cast<unsigned>(blocks) : 0); // 0 is refused
    config.blockDim = dim3(BLOCK);
    config.stream = wf_queue_stream(queue);
    wf_queue_check(queue, cudaLaunchKernelEx(&config, kernel, arguments...), "cudaLaunchKernelEx");
}

// Runs at least `threads` threads, which thread_number() tells apart.
template <typename... Parameters, typename... Arguments>
void launch(wf_queue *queue, void (*kernel)(Parameters...), size_t threads,
            Arguments... arguments) {
    launch_blocks(queue, kernel, (threads + BLOCK - 1) / BLOCK, arguments...);
}

static inline __device__ size_t thread_number() {
    return static_cast<size_t>(blockIdx.x) * BLOCK + threadIdx.x;
}

#endif
