// Running sums. CUB's kernel for them spills registers on sm_90.
//
// One launch sums each tile. In the next, each block adds up the tiles before its own.
#include "backends/cuda/sparse.cuh"

namespace {

constexpr unsigned ITEMS_A_THREAD = 8, TILE = BLOCK * ITEMS_A_THREAD;

struct block_sums {
    int32_t before, all; // of the threads before this one, and of the whole block
};

// All the threads of the block must call it.
__device__ block_sums sum_threads(int32_t own) {
    __shared__ int32_t warp_sums[BLOCK / WARP];
    unsigned lane = threadIdx.x % WARP;
    int32_t running = own;
    for (unsigned distance = 1; distance < WARP; distance *= 2) {
        int32_t earlier = __shfl_up_sync(ALL_LANES, running, distance);
        running += lane >= distance ? earlier : 0;
    }
    __syncthreads(); // An earlier call may still be reading.
    if (lane == WARP - 1)
        warp_sums[threadIdx.x / WARP] = running;
    __syncthreads();
    block_sums sums = {running - own, 0};
    for (unsigned warp = 0; warp < BLOCK / WARP; warp++) {
        sums.before += warp < threadIdx.x / WARP ? warp_sums[warp] : 0;
        sums.all += warp_sums[warp];
    }
    return sums;
}

__device__ int32_t sum_range(const int32_t *x, size_t count) {
    int32_t own = 0;
    for (size_t i = threadIdx.x; i < count; i += BLOCK)
        own += x[i];
    return sum_threads(own).all;
}

// The last tile, which may be short, is before no other.
__global__ void sum_whole_tiles(const int32_t *x, int32_t *tile_sums) {
    int32_t sum = sum_range(x + static_cast<size_t>(blockIdx.x) * TILE, TILE);
    if (threadIdx.x == 0)
        tile_sums[blockIdx.x] = sum;
}

__global__ void scan_tiles(int32_t *x, size_t count, const int32_t *tile_sums) {
    size_t first = thread_number() * ITEMS_A_THREAD;
    int32_t items[ITEMS_A_THREAD];
    int32_t own = 0;
    for (unsigned i = 0; i < ITEMS_A_THREAD; i++)
        items[i] = own += first + i < count ? x[first + i] : 0;
    int32_t before = sum_threads(own).before;
    if (blockIdx.x > 0)
        before += sum_range(tile_sums, blockIdx.x);
    for (unsigned i = 0; i < ITEMS_A_THREAD; i++)
        if (first + i < count)
            x[first + i] = before + items[i];
}

} // namespace

size_t wf_cuda_scan_room(size_t count) {
    return wf_divide_up(count, TILE) * sizeof(int32_t);
}

void wf_cuda_scan(wf_queue *queue, int32_t *x, size_t count, void *room) {
    size_t tiles = wf_divide_up(count, TILE);
    auto *tile_sums = static_cast<int32_t *>(room);
    launch_blocks(queue, sum_whole_tiles, tiles ? tiles - 1 : 0, x, tile_sums);
    launch_blocks(queue, scan_tiles, tiles, x, count, tile_sums);
}
