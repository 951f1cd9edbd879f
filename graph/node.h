// Nodes: the vertices both of a user's graph and of the lowered graphs that plans are made from.
#ifndef WF_GRAPH_NODE_H
#define WF_GRAPH_NODE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"
#include "base/value.h"

typedef struct wf_op wf_op;
typedef struct wf_node wf_node;

// One output of a node.
typedef struct {
    wf_node *node;
    size_t index;
} wf_port;

#define WF_NO_PORT ((wf_port){0})

typedef struct {
    const char *name; // NULL if it is reached only as the node's first output
    wf_type type;
} wf_output;

struct wf_node {
    const wf_op *op;
    void *attrs; // the op's own struct
    wf_port *inputs;
    size_t input_count;
    wf_output *outputs;
    size_t output_count;
    size_t index; // the place in its graph, where inputs come before their readers

    // The user's node that this one is, or does work for. Errors and state go by it.
    const wf_node *origin;
    // The user's node to which profiles put down its work, if that is not its origin; or NULL.
    const wf_node *credited;

    // In a user's graph only.
    const char *name;
    const char *file;
    int line;
    const char *within; // for messages: the uses of blocks that led to it, or ""
    const char *shares; // inside a use with "share": the same node's name in the owner; or NULL
    size_t file_order;
    wf_device device;
    wf_device inference_device; // for runs that update nothing; by default, the same

    // In a lowered graph only: how many inputs of needed nodes, and fetches, read this node.
    size_t uses;
    bool is_backward;      // whether it computes a gradient for its origin
    bool is_updated;       // in a planned one: whether its state is trained in the same run
    bool is_frozen;        // whether it is a copy of a user's node in a model that never changes
    bool is_constant;      // for `specialize`: whether it gives the same in every run
    const wf_node **fused; // the user's nodes, other than its origin, whose work it has absorbed
    size_t fused_count;
    wf_device placed;               // the GPU whose queue it works in; zeroed for the host
    const struct wf_choice *choice; // why; see runtime/gpu/choice.h. NULL without GPUs
};

// The node under whose name its work is shown: a layer for its own variables, and the product for
// what was fused with it.
static inline const wf_node *wf_node_credited(const wf_node *node) {
    const wf_node *named = node->credited ? node->credited : node->origin;
    return named->credited ? named->credited : named;
}

static inline int wf_node_gpu(const wf_node *node) {
    return node->placed.kind == WF_DEVICE_CUDA ? node->placed.unit : WF_HOST;
}

static inline void wf_node_place(wf_node *node, int gpu) {
    node->placed.kind = gpu == WF_HOST ? WF_DEVICE_AUTO : WF_DEVICE_CUDA;
    node->placed.unit = gpu;
}

typedef enum { WF_PHASE_FORWARD, WF_PHASE_BACKWARD, WF_PHASE_UPDATE } wf_phase;

// Whether it gives no value, but changes the model.
static inline bool wf_node_is_update(const wf_node *node) {
    return node->outputs[0].type.kind == WF_UPDATE;
}

// Of a lowered node. Update work is the rest of what an optimizer does, such as clipping.
static inline wf_phase wf_node_phase(const wf_node *node) {
    if (node->is_backward)
        return WF_PHASE_BACKWARD;
    return wf_node_is_update(node->origin) ? WF_PHASE_UPDATE : WF_PHASE_FORWARD;
}

// "forward", "backward" or "update".
const char *wf_phase_name(wf_phase phase);

// The device of a user's node in runs that update, or in others, unless `override` replaces it.
static inline wf_device wf_node_device(const wf_node *node, wf_device override, bool updates) {
    if (override.kind != WF_DEVICE_AUTO)
        return override;
    return updates ? node->device : node->inference_device;
}

static inline const wf_type *wf_port_type(wf_port port) {
    return &port.node->outputs[port.index].type;
}

static inline const wf_type *wf_input_type(const wf_node *node, size_t input) {
    return wf_port_type(node->inputs[input]);
}

static inline const wf_shape *wf_input_shape(const wf_node *node, size_t input) {
    return &wf_input_type(node, input)->shape;
}

static inline wf_port wf_node_port(const wf_node *node, size_t index) {
    return (wf_port){(wf_node *)node, index};
}

static inline bool wf_port_equal(wf_port a, wf_port b) {
    return a.node == b.node && a.index == b.index;
}

// Puts the file, line, name and op of the node's origin before the message. NULL passes through.
wf_error *wf_node_blame(const wf_node *node, wf_error *error);

// The same for a failure while running, except that a reader's errors name their own file and line.
wf_error *wf_node_blame_run(const wf_node *node, wf_error *error);

// Checks the inputs' number and types against the op's declaration.
wf_error *wf_node_check_inputs(const wf_node *node);
// Checks only their number, and so needs none to be connected.
wf_error *wf_node_check_input_count(const wf_node *node);

// Makes the outputs and infers their types.
wf_error *wf_node_infer(wf_node *node, wf_arena *arena);

// A wf_op.infer for ops whose output has the type of their first input.
wf_error *wf_infer_same_type(wf_node *node, wf_arena *arena);
// One for ops whose attributes are just the wf_type of their output.
wf_error *wf_infer_given_type(wf_node *node, wf_arena *arena);

#endif
