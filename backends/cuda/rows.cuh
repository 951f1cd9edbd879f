// What the kernels of every kind of table share on the device.
#ifndef WF_BACKENDS_CUDA_ROWS_CUH
#define WF_BACKENDS_CUDA_ROWS_CUH

#include "backends/cuda/sparse.cuh"

extern "C" {
#include "backends/cpu/random.h"
#include "base/hash.h"
}

// ---- Starting weights, as random_rows of wf_cpu_kernels makes them

static inline __device__ float normal_quantile(float share) {
    const float series[] = {WF_RANDOM_QUANTILE_SERIES};
    float argument = sqrtf(4 - logf((1 - share) * (1 + share))) - 3.5F;
    float y = 0;
    for (float coefficient : series)
        y = fmaf(y, argument, coefficient);
    return share * y;
}

static inline __device__ float random_weight(const wf_distribution &distribution, uint64_t key,
                                             uint32_t column) {
    uint32_t bits = 0;
    WF_RANDOM_DRAW(bits, static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32), column);
    float z = static_cast<float>(bits) * WF_RANDOM_STEP;
    float share = 2 * z - (1 - WF_RANDOM_STEP);
    if (distribution.kind == WF_NORMAL)
        z = normal_quantile(share);
    else if (distribution.kind == WF_TRUNCATED_NORMAL)
        z = fminf(fmaxf(normal_quantile(share * WF_RANDOM_TRUNCATED_SHARE), -2), 2);
    return distribution.offset + distribution.scale * z;
}

// ---- A hash table's index, which is probed linearly

static inline __device__ size_t first_slot(const wf_gpu_index &index, uint64_t id) {
    return wf_mix64(id) & (index.slot_count - 1);
}

static inline __device__ size_t next_slot(const wf_gpu_index &index, size_t slot) {
    return (slot + 1) & (index.slot_count - 1);
}

// NULL for an absent id.
static inline __device__ float *find_row(wf_gpu_index index, uint64_t id) {
    size_t place = first_slot(index, id);
    wf_gpu_slot slot = index.slots[place];
    while (slot.row && slot.id != id) {
        place = next_slot(index, place);
        slot = index.slots[place];
    }
    return slot.row;
}

#endif
