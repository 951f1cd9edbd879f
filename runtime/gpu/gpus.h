// The GPUs that a session may use.
#ifndef WF_RUNTIME_GPU_GPUS_H
#define WF_RUNTIME_GPU_GPUS_H

#include "backends/accelerator.h"
#include "base/value.h"

// What all of a session's plans agree on about one table; see runtime/gpu/tables.h.
typedef struct {
    unsigned too_large; // a bit for each GPU that was asked to hold it, and has no room
    bool is_settled;    // whether `auto` means `gpu`, rather than that each plan chooses
    int gpu;
} wf_table_place;

// A zeroed struct has none.
typedef struct {
    const wf_accelerator *accelerator; // NULL if they are only described, to plan for
    unsigned present;                  // a bit for each
    wf_gpu_facts facts[WF_MOST_GPUS];
    bool tf32;
    bool all_auto;          // every node's device counts as `auto`
    wf_table_place *tables; // for each of the graph's nodes, or NULL
} wf_gpus;

// Adds one, loading the CUDA module if need be. The error says why it cannot be had.
wf_error *wf_gpus_require(wf_gpus *gpus, int gpu);

// Makes cuda:0, and any other that is required later, the GPU that `text` describes: any of
// "memory=16G flops=20T bandwidth=900G link=25G". They can be planned for, but not run on.
wf_error *wf_gpus_describe(wf_gpus *gpus, const char *text);

void wf_gpus_free(wf_gpus *gpus);

// The one to which the cost model sends nodes. There must be one.
static inline int wf_gpus_first(const wf_gpus *gpus) {
    return __builtin_ctz(gpus->present);
}

// The one that a CUDA device stands for.
static inline int wf_device_gpu(wf_device device) {
    return device.unit == WF_ANY_UNIT ? 0 : device.unit;
}

#endif
