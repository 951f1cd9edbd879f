// From a session's options and its graph's devices to the pool that runs it.
#ifndef WF_RUNTIME_THREADS_MACHINE_H
#define WF_RUNTIME_THREADS_MACHINE_H

#include "graph/graph.h"
#include "runtime/gpu/gpus.h"
#include "runtime/threads/pool.h"

typedef struct {
    size_t threads;       // 0 for the topology's cores
    wf_pool *pool;        // if not NULL, it is shared, and `threads` is ignored
    const char *device;   // overrides the nodes' if not NULL
    const char *topology; // see wf_topology_describe; NULL for this machine
    const char *gpu;      // see wf_gpus_describe; NULL for this machine's
    bool tf32;
} wf_machine_options;

// Checks that the devices exist, seats the threads, and adds the GPUs that are named. `override`
// receives options->device. A read-only model needs only the devices that are named for inference.
wf_error *wf_machine_seat(const wf_graph *graph, const wf_machine_options *options, bool read_only,
                          wf_seating *seating, wf_gpus *gpus, wf_device *override);

#endif
