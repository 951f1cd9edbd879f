// What the sparse kernels share on the device.
#ifndef WF_BACKENDS_CUDA_SPARSE_CUH
#define WF_BACKENDS_CUDA_SPARSE_CUH

#include "backends/cuda/launch.cuh"

extern "C" {
#include "backends/cuda/sparse.h"
}

// The bag that holds an entry. NULL `offsets` are bags of one.
static inline __device__ int32_t bag_of_entry(const int32_t *offsets, size_t bags, int32_t entry) {
    if (!offsets)
        return entry;
    auto low = int32_t{0};
    for (auto high = static_cast<int32_t>(bags); high - low > 1;) {
        int32_t middle = low + (high - low) / 2;
        if (offsets[middle] <= entry)
            low = middle;
        else
            high = middle;
    }
    return low;
}

// A thread's place in a matrix that has one thread for each cell.
struct cell {
    size_t row;
    unsigned column;
};

// Dividing 64 bits takes a GPU several times as long.
static inline __device__ cell thread_cell(size_t columns) {
    size_t thread = thread_number();
    size_t row = (thread | columns) >> 32
                     ? thread / columns
                     : static_cast<unsigned>(thread) / static_cast<unsigned>(columns);
    return {row, static_cast<unsigned>(thread - row * columns)};
}

#endif
