// Choosing which of a program's nodes run on a GPU.
#ifndef WF_RUNTIME_GPU_CHOICE_H
#define WF_RUNTIME_GPU_CHOICE_H

#include "runtime/plan/plan.h"

// From the weakest to the strongest.
typedef enum {
    WF_OPEN,      // the cost model decides
    WF_PREFERRED, // the session's device says so, but a copy that it would only cause is avoided
    WF_NAMED,     // a user's node says so
    WF_BOUND,     // it cannot leave the host
} wf_firmness;

typedef struct wf_choice {
    // The first of the nodes that cannot be parted from this one, whose choice holds for them all:
    // state, what reads or writes it where it lies, and what hands on pointers to its rows.
    size_t group;
    int gpu;
    wf_firmness firmness;
    wf_reason reason;
    const wf_node *because;
} wf_choice;

// Sets each node's `placed` and `choice`, in time linear in the edges. The draft has its steps and
// estimated sizes. It fails if a user's node names a GPU that has no kernel for it.
wf_error *wf_choose_gpus(wf_plan *draft, const wf_graph *graph, const wf_request *request);

// Whether the op has a kernel that takes this node.
bool wf_has_kernel(const wf_node *node);
// Such a table stays on the host, since a GPU takes an array's ids for the numbers of its rows.
bool wf_is_sharded_array(const wf_node *node, const wf_request *request);

// The device that a user's node asks for, which unlike wf_node_device heeds an override by `auto`.
wf_device wf_wished_device(const wf_node *node, const wf_request *request, bool updates);

#endif
