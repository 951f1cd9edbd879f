// What an op's run, reserve and commit hooks see of the run they are part of.
#ifndef WF_RUNTIME_RUN_H
#define WF_RUNTIME_RUN_H

#include <stdint.h>

#include "backends/cpu/kernels.h"
#include "base/homes.h"
#include "base/parallel.h"
#include "base/value.h"
#include "graph/op.h"
#include "io/bad_rows.h"
#include "runtime/gpu/gpus.h"
#include "runtime/ranks/group.h"

// The same for every node of a run.
typedef struct {
    const wf_cpu_kernels *cpu;
    wf_workers *workers; // NULL where the node should not spread its work
    const wf_homes *homes;
    const wf_gpus *gpus;
    struct wf_mirrors *mirrors; // runtime/gpu/mirrors.h
    wf_group *group;            // NULL unless the model spans several ranks
    struct wf_ahead *ahead;     // runtime/ahead.h, while a run has a batch from there
    wf_device device;           // unless it is WF_DEVICE_AUTO, it overrides every node's
    uint64_t seed;
    int64_t step; // training steps before this run; not set for nodes that are folded or run ahead
    bool fitting; // the run is part of a pass that fits state, where every row must count once
    bool read_only; // the state never changes, and may point into the tensors that it was made from
    bool training;  // the run trains the model; only for nodes that are not pure
} wf_environment;

// The NUMA node that a user's node is pinned to, or WF_ANY_UNIT.
static inline int wf_pinned_unit(const wf_environment *env, const wf_node *node) {
    wf_device device = wf_node_device(node, env->device, !env->read_only);
    return device.kind == WF_DEVICE_CPU ? device.unit : WF_ANY_UNIT;
}

// The homes among which a user's node divides its state.
static inline wf_homes wf_homes_of_state(const wf_environment *env, const wf_node *node) {
    int unit = wf_pinned_unit(env, node);
    return unit == WF_ANY_UNIT ? *env->homes : (wf_homes){1, {unit}, env->homes->binds};
}

struct wf_run {
    const wf_node *node;
    const wf_environment *env;
    const wf_value **inputs; // node->input_count of them; never written through
    wf_value *outputs;       // their kinds and dtypes are set; the op sets the rest
    wf_storage **storage;    // for each output: memory that it may view, with stale contents
    const bool *wanted;      // for each output: whether anything reads it; if not, it may be left
    wf_storage *scratch;     // five buffers for the op's own use
    void *state;             // the origin's, if its op has one
    void *local;             // likewise
    wf_bad_rows *bad_rows;   // where parsers put the rows that they skip

    // Only on a GPU; see graph/gpu_def.h.
    wf_queue *queue;
    int32_t *fault; // where a kernel writes 1
    void *mirror;   // if the node's own op has state with a mirror
};

static inline const wf_accelerator *wf_run_accelerator(const wf_run *run) {
    return run->env->gpus->accelerator;
}

static inline const wf_sparse_kernels *wf_run_sparse(const wf_run *run) {
    return wf_run_accelerator(run)->sparse;
}

static inline const wf_shape *wf_run_shape(const wf_run *run, size_t input) {
    return &run->inputs[input]->type.shape;
}

// Makes an output a dense tensor of `shape`, for the op to fill.
static inline wf_error *wf_run_alloc(wf_run *run, size_t output, const wf_shape *shape) {
    return wf_value_alloc_dense(&run->outputs[output], run->storage[output], shape);
}

// Makes output 0 a view of input 0 with another shape. The op must have WF_OP_MAY_VIEW.
static inline void wf_run_view(wf_run *run, const wf_shape *shape) {
    run->outputs[0] = *run->inputs[0];
    run->outputs[0].type.shape = *shape;
}

#endif
