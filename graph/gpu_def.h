// What an op needs to run on a GPU. There its hooks are called during a turn at run->queue
// (backends/accelerator.h), and may put work in it but never read or write the device's memory.
#ifndef WF_GRAPH_GPU_DEF_H
#define WF_GRAPH_GPU_DEF_H

#include "graph/node.h"

typedef struct wf_run wf_run; // runtime/run.h

// A zeroed struct suits an op whose hooks touch its values only through backends/tensor.h.
typedef struct {
    // Whether this node can. Strings and records never can, whatever it says.
    bool (*accepts)(const wf_node *node);

    // Bit i stands for input or output i.
    unsigned host_inputs;  // are read on the host
    unsigned host_outputs; // are left there, in pinned memory

    // It may work on later batches while a step runs, as pure nodes on the host do.
    bool runs_ahead;
    // It goes to a GPU exactly if all of its readers are there, so its outputs may differ from the
    // host's in ways that their GPU hooks allow for.
    bool goes_with_readers;
    // Its scratch is pinned memory, not the device's.
    bool stages;
    // Its kernels may raise run->fault, and then do nothing out of bounds. The run fails with what
    // the op's own hooks make of copies of the same inputs on the host.
    bool may_fault;

    // Where these are NULL, the op's own serve.
    wf_error *(*run)(wf_run *run);
    wf_error *(*reserve)(wf_run *run);
    void (*commit)(wf_run *run);

    // Ends the step once the device has done what `run` queued, with no thread waiting meanwhile.
    // It is for outputs that the host must know something of, such as their size.
    wf_error *(*resume)(wf_run *run);
    bool (*waits)(const wf_run *run); // whether this run needs that; NULL if all do
} wf_gpu_def;

#define WF_BIT(index) (1U << (index))

static inline bool wf_has_bit(unsigned bits, size_t index) {
    return index < 32 && (bits >> index & 1);
}

#endif
