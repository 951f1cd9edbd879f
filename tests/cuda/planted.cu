#include <cub/device/device_radix_sort.cuh>
#include <cublas_v2.h>

#include "backends/cuda/launch.cuh"

extern "C" {
#include "tests/cuda/planted.h"
}

static_assert(PLANTED_BLOCK == BLOCK);

static __global__ void reverse_kernel(int *items, bool with_barrier) {
    __shared__ int held[BLOCK];
    held[threadIdx.x] = items[thread_number()];
    if (with_barrier)
        __syncthreads();
    items[thread_number()] = held[BLOCK - 1 - threadIdx.x];
}

static void reverse(wf_queue *queue, int *items, size_t blocks, bool with_barrier) {
    launch_blocks(queue, reverse_kernel, blocks, items, with_barrier);
}

static __global__ void exchange_kernel(planted_exchanges *out, unsigned staying) {
    if (threadIdx.x >= staying)
        return;
    int own = static_cast<int>(threadIdx.x);
    planted_exchanges &got = out[own];
    got.broadcast = __shfl_sync(ALL_LANES, own, 3, 8);
    got.up = __shfl_up_sync(ALL_LANES, own, 2);
    got.down = __shfl_down_sync(ALL_LANES, own, 2, 16);
    got.across = __shfl_xor_sync(ALL_LANES, own, 1);
    got.wide = __shfl_sync(ALL_LANES, static_cast<uint64_t>(own) << 40, 1);
    got.odd_lanes = __ballot_sync(ALL_LANES, own % 2);
    got.multiples_of_three = __syncthreads_count(own % 3 == 0);
    unsigned half = own % WARP < 16 ? 0xFFFF : 0xFFFF0000;
    got.half_sum = own;
    for (int bit = 8; bit; bit /= 2)
        got.half_sum += __shfl_xor_sync(half, got.half_sum, bit);
}

static void exchange(wf_queue *queue, planted_exchanges *out, unsigned staying) {
    launch_blocks(queue, exchange_kernel, 1, out, staying);
}

template <typename T> static __global__ void copy_kernel(T *to, const T *from, size_t count) {
    if (thread_number() < count)
        to[thread_number()] = from[thread_number()];
}

static void copy_floats(wf_queue *queue, float *to, const float *from, size_t count) {
    launch(queue, copy_kernel<float>, count, to, from, count);
}

static void copy_float4(wf_queue *queue, float *to, const float *from) {
    launch(queue, copy_kernel<float4>, 1, reinterpret_cast<float4 *>(to),
           reinterpret_cast<const float4 *>(from), 1);
}

static __global__ void deadlock_kernel() {
    if (threadIdx.x % 2)
        __syncthreads();
    else
        __syncwarp();
}

static void deadlock(wf_queue *queue) {
    launch_blocks(queue, deadlock_kernel, 1);
}

template <typename Algorithm> static void run_cub(wf_queue *queue, Algorithm algorithm) {
    size_t bytes = 0;
    wf_queue_check(queue, algorithm(nullptr, bytes), "CUB");
    if (void *temporary = wf_queue_scratch(queue, bytes))
        wf_queue_check(queue, algorithm(temporary, bytes), "CUB");
}

static void sort(wf_queue *queue, int keys[2][4], int values[2][4]) {
    cudaStream_t stream = wf_queue_stream(queue);
    run_cub(queue, [=](void *temporary, size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(temporary, bytes, keys[0], keys[1], values[0],
                                               values[1], 4, 0, 8, stream);
    });
}

static void multiply(wf_queue *queue, const float *a, const float *b, float *c) {
    float one = 1;
    float zero = 0;
    if (cublasHandle_t blas = wf_queue_blas(queue))
        wf_queue_check_blas(
            queue,
            cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, 2, &one, a, 2, b, 2, &zero, c, 2),
            "cublasSgemm");
}

extern "C" __attribute__((visibility("default"))) const planted_kernels stand_in_planted_table = {
    reverse, exchange, copy_floats, copy_float4, deadlock, sort, multiply};
