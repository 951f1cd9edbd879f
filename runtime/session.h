// A session: a model's state, the plans made for it, and the threads that run them.
#ifndef WF_RUNTIME_SESSION_H
#define WF_RUNTIME_SESSION_H

#include <pthread.h>

#include "runtime/model/files.h"
#include "runtime/plan/plan_cache.h"
#include "runtime/profile/watch.h"
#include "runtime/state.h"
#include "runtime/threads/machine.h"
#include "runtime/threads/pool.h"

// See runtime/model/warm_start.h.
typedef struct {
    const char *path; // a model's folder, or NULL for no warm start
    void (*on_notice)(const char *message, void *user); // may be NULL
    void *user;
} wf_warm_start;

typedef struct {
    wf_machine_options machine;
    uint64_t seed;
    const char *kernels; // see wf_cpu_kernels_find
    wf_warm_start warm_start;
    wf_group *group; // of two ranks or more, or NULL
    bool read_only;
    bool verify;    // checks all of an export's state, even if it is only mapped
    bool in_memory; // a read-only session reads copies of its files
} wf_session_options;

typedef struct weft_session {
    atomic_size_t references;
    wf_graph *graph;
    wf_pool *pool;
    wf_gpus gpus;
    wf_model_files *files; // if it is read-only: what its state points into
    wf_environment env;
    void **states; // for each of the graph's nodes
    _Atomic int64_t step;
    _Atomic uint64_t generation; // counts wf_session_change, from 1
    wf_watch watch;

    // A run that updates holds `updating` throughout, so what it has read is still true when it
    // commits, and `reading` as a writer only to commit. Other runs hold `reading` as readers,
    // unless the session is read-only.
    pthread_mutex_t updating;
    pthread_rwlock_t reading;

    // Held while state is fitted, changed or saved, and taken before the others.
    pthread_mutex_t fitting;

    wf_plan_cache plans;
} wf_session;

// With `saved`, the state, the seed and the step come from there; in a warm start, only the
// state that fits does. In a group it is called within a task, and the seed is rank 0's.
wf_error *wf_session_create(wf_graph *graph, const wf_session_options *options,
                            const wf_tensor_file *saved, wf_session **session);
wf_session *wf_session_retain(wf_session *session);
void wf_session_release(wf_session *session);

// Finds or makes a plan, which lives as long as the session.
wf_error *wf_session_plan(wf_session *session, const wf_request *request, const wf_plan **plan);

// Calls `change` while no run that updates or reads is under way, and then has every call fold its
// constants again and drop its work ahead. Nodes with fixed state may be running all the same, so
// `change` must publish atomically, and keep what it replaces until the state is destroyed.
wf_error *wf_session_change(wf_session *session, wf_error *(*change)(void *argument),
                            void *argument);

// Calls `look` while the state stands at one step. Runs that update nothing go on meanwhile.
wf_error *wf_session_look(wf_session *session, wf_error *(*look)(void *argument), void *argument);

// The same, but the host's copy of state that last changed on a GPU is left out of date.
wf_error *wf_session_hold(wf_session *session, wf_error *(*look)(void *argument), void *argument);

// Whether the node has state that does more than count, as a source's and an optimizer's own do.
static inline bool wf_node_learns(const wf_node *node) {
    return node->op->state && !(node->op->flags & WF_OP_BATCHES) && !wf_node_is_update(node);
}

// Goes through the tensors that a save would hold for one node, while nothing changes its state.
wf_error *wf_session_visit_state(const wf_session *session, const wf_node *node,
                                 wf_tensor_visitor *visit, void *context);

// Declares all of the state, as of one step, and has `write` stream it while it stands still.
wf_error *wf_session_write_state(wf_session *session, wf_save_form form,
                                 wf_error *(*write)(wf_tensor_writer *writer, void *argument),
                                 void *argument);

#endif
