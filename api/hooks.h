// What a loop does for the caller's hooks: their feeds and fetches, and calling them around a step.
#ifndef WF_API_HOOKS_H
#define WF_API_HOOKS_H

#include "api/internal.h"

typedef struct {
    const weft_loop_options *options;
    wf_call *call;
    weft_value *feeds, *results;
    size_t first_fetch; // the place of theirs among the call's
    int64_t epoch;      // of the step under way
} wf_hooks;

// Adds their feeds and fetches to `request`, from which `call` is then to be made.
// The options outlive the hooks, whose arrays are in `memory`.
wf_error *wf_hooks_init(wf_hooks *hooks, const weft_loop_options *options, const wf_graph *graph,
                        wf_request *request, wf_call *call, wf_arena *memory);

// Each sets `*stop` if its hook asks for that. The first also feeds the call.
wf_error *wf_hooks_before_step(wf_hooks *hooks, const wf_position *position, bool *stop);
wf_error *wf_hooks_after_step(const wf_hooks *hooks, bool *stop);

#endif
