// The GPUs that a session may use.
#ifndef WF_RUNTIME_GPUS_H
#define WF_RUNTIME_GPUS_H

#include "backends/accelerator.h"
#include "base/value.h"

// A zeroed struct has none.
typedef struct {
    const wf_accelerator *accelerator; // NULL if they are only described, to plan for
    unsigned present;                  // a bit for each
    wf_gpu_facts facts[WF_MOST_GPUS];
    bool tf32;
} wf_gpus;

// Adds one, loading the CUDA module if need be. The error says why it cannot be had.
wf_error *wf_gpus_require(wf_gpus *gpus, int gpu);

// The one that a CUDA device stands for.
static inline int wf_device_gpu(wf_device device) {
    return device.unit == WF_ANY_UNIT ? 0 : device.unit;
}

#endif
