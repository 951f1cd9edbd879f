// State that outlives a run: a model's (wf_op.state) or one context's (wf_op.local).
#ifndef WF_RUNTIME_STATE_H
#define WF_RUNTIME_STATE_H

#include "io/safetensors.h"
#include "runtime/run.h"

// State that is learned from the node's input 0, in one pass over the data, before its first use.
// The pass reads every record once and in order, and does not move any context's sources.
typedef struct {
    // False once it has been fitted, or was given or loaded.
    bool (*is_pending)(const void *state);
    // Starts a pass, forgetting any that failed.
    wf_error *(*begin)(void *state, const wf_node *node);
    // The result must not depend on how rows are batched.
    wf_error *(*add)(void *state, const wf_node *node, const wf_value *batch);
    wf_error *(*finish)(void *state, const wf_node *node);
} wf_fit_def;

// How a table stands.
typedef struct {
    size_t rows, bytes; // in memory, with the index and the optimizers' state
    uint64_t removed;   // rows, since the state was made
} wf_table_health;

// The memory of state that is being trained.
typedef struct {
    size_t bytes;      // from the start
    size_t id_bytes;   // at most, for each id that it gains
    size_t most_bytes; // 0 without a cap
    size_t shards;     // of a table that is an array; otherwise 0
} wf_footprint;

// One copying of a user's node's state to or from a GPU. The hooks take their own turns at the
// queue, which is finished after them.
typedef struct {
    const wf_node *node;
    void *state, *mirror;
    const wf_accelerator *accelerator;
    wf_queue *queue;
    int gpu;
} wf_mirroring;

// State that can be held on a GPU; see runtime/gpu/mirrors.h. Its memory there is `lasting`.
typedef struct {
    // The size of the mirror's struct, which starts zeroed.
    size_t size;
    // Each makes one side equal to the other, whatever it held. After a failure the source is
    // intact, and the hook may be called again.
    wf_error *(*upload)(const wf_mirroring *job);
    wf_error *(*download)(const wf_mirroring *job);
    void (*destroy)(void *mirror);
    // As in wf_state_def, while the mirror is the newer. It reads only the host's memory.
    wf_table_health (*health)(const void *mirror);
} wf_mirror_def;

// `node` is the user's node throughout.
struct wf_state_def {
    // The size of the state's struct, which starts zeroed.
    size_t size;
    // Sets up a new state. With `saved`, takes its contents from there instead of initializing.
    wf_error *(*create)(void *state, const wf_node *node, const wf_environment *env,
                        const wf_tensor_file *saved);
    // Frees what the struct holds, and is also called after a failed create. For local state,
    // destroy and create together restart it.
    void (*destroy)(void *state);
    // Adds the state's tensors, under names that start with the node's.
    wf_error *(*save)(const void *state, const wf_node *node, wf_tensor_writer *writer);
    // A warm start makes state that only counts afresh, and then lets it take from `saved` what
    // belongs with the state that earlier nodes have loaded.
    wf_error *(*inherit)(void *state, const wf_node *node, const wf_tensor_file *saved);
    const wf_fit_def *fit;
    const wf_mirror_def *mirror;
    // Makes the state a table to the profiler. It takes next to no time.
    wf_table_health (*health)(const void *state);

    // For reports on plans. It is NULL where the state is small, or depends on data.
    wf_footprint (*footprint)(const wf_node *node);
};

// Makes and sets up the state that `def` describes. After a failure it is still for wf_state_free.
wf_error *wf_state_create(const wf_state_def *def, const wf_node *node, const wf_environment *env,
                          const wf_tensor_file *saved, void **state);
// The same, but an error gives only the cause, without the node's place.
wf_error *wf_state_try(const wf_state_def *def, const wf_node *node, const wf_environment *env,
                       const wf_tensor_file *saved, void **state);
void wf_state_free(const wf_state_def *def, void *state);

#endif
