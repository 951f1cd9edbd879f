// What the C++ headers in this folder are built on. The back end itself uses none of it.
#ifndef WF_TESTS_CUDA_STAND_IN_H
#define WF_TESTS_CUDA_STAND_IN_H

#include <cuda_runtime_api.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(hidden)

typedef struct {
    unsigned x, y, z;
} uint3;

// Those of the thread that is running. Only one ever is.
extern uint3 threadIdx, blockIdx, blockDim, gridDim;

// Work takes a copy of the bytes at `arguments`.
typedef void stand_in_work(const void *arguments);

// Runs `work` once for each thread of the grid.
cudaError_t stand_in_launch(cudaStream_t stream, uint3 grid, uint3 block_size, stand_in_work *work,
                            const void *arguments, size_t size);
// Runs `work` once, for a library. As those do, it reports an earlier error that nobody cleared.
cudaError_t stand_in_submit(cudaStream_t stream, stand_in_work *work, const void *arguments,
                            size_t size);
// Within such work: fails the device unless it may touch those bytes.
bool stand_in_may_touch(const void *memory, size_t bytes, const char *who);
// Fills memory with what reads as NaN, or as a large integer.
void stand_in_poison(void *memory, size_t bytes);

// Within a kernel: waits for the block's threads, and counts those that pass true.
unsigned stand_in_barrier(bool vote);

typedef struct {
    uint64_t value; // the source lane's
    unsigned votes; // the lanes whose values are not 0
} stand_in_exchanged;

// Within a kernel: waits for the warp's lanes in `mask`.
stand_in_exchanged stand_in_exchange(unsigned mask, uint64_t value, unsigned source);

static inline unsigned stand_in_lane(void) {
    return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % 32;
}

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
