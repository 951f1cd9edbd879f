// Mirrors: copies of a session's state on its GPUs.
//
// The host always has room for all of the state, and everything but a run works there. A run first
// brings up to date the copies that it uses, and its commit puts all others out of date. So state
// crosses only when it is wanted in another place than the one where it last changed.
#ifndef WF_RUNTIME_GPU_MIRRORS_H
#define WF_RUNTIME_GPU_MIRRORS_H

#include "graph/graph.h"
#include "runtime/plan/plan.h"
#include "runtime/state.h"

// NULL, for a session without GPUs, is accepted everywhere. Any thread may call these while it
// holds the session's locks for what it goes on to do.
typedef struct wf_mirrors wf_mirrors;

// All three outlive it.
wf_error *wf_mirrors_create(const wf_graph *graph, void *const *states, const wf_gpus *gpus,
                            wf_mirrors **mirrors);
void wf_mirrors_free(wf_mirrors *mirrors);

// A user's node's mirror, which is filled only by wf_mirrors_update.
wf_error *wf_mirrors_get(wf_mirrors *mirrors, const wf_node *node, int gpu, void **mirror);

// Before a run, and after its commit.
wf_error *wf_mirrors_update(wf_mirrors *mirrors, const wf_plan *plan);
void wf_mirrors_note_commit(wf_mirrors *mirrors, const wf_plan *plan);

// Before the host's state is read or changed outside a run, and after it was changed.
wf_error *wf_mirrors_update_host(wf_mirrors *mirrors);
void wf_mirrors_note_change(wf_mirrors *mirrors);

// How a user's table stands where it last changed, without moving it. `state` is the host's.
wf_table_health wf_mirrors_health(const wf_mirrors *mirrors, const wf_node *node,
                                  const void *state);

// Says that a device failed in the midst of a commit, so that every later update fails.
void wf_mirrors_break(wf_mirrors *mirrors, const wf_error *cause);

#endif
