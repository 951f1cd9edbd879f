// The tracks, slices and arrows that show runs in a trace.
#ifndef WF_RUNTIME_PROFILE_TRACE_RUNS_H
#define WF_RUNTIME_PROFILE_TRACE_RUNS_H

#include "runtime/profile/trace_events.h"
#include "runtime/profile/watch.h"

// Zero it, and call wf_trace_runs_start.
typedef struct {
    wf_events events;
    size_t count;
    wf_slice writing; // in which the latest run was written, once the writer has set its end
    struct wf_trace_maker *makers;
    size_t maker_capacity;
} wf_trace_runs;

wf_error *wf_trace_runs_start(wf_trace_runs *trace, const wf_seating *seating);
void wf_trace_runs_free(wf_trace_runs *trace);

// On the thread that made the run.
wf_error *wf_trace_runs_add(wf_trace_runs *trace, const wf_run_record *record);

#endif
