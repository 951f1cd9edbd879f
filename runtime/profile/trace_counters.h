// The charts in a trace: rows a second, resident memory, and how busy each device is.
#ifndef WF_RUNTIME_PROFILE_TRACE_COUNTERS_H
#define WF_RUNTIME_PROFILE_TRACE_COUNTERS_H

#include "runtime/profile/trace_events.h"
#include "runtime/profile/watch.h"

// A reading of the clocks. Rates are taken between two of them.
typedef struct {
    uint64_t time;
    uint64_t idle[WF_MOST_HOMES]; // the sum of each home's workers' idle clocks
} wf_trace_counters;

wf_trace_counters wf_trace_counters_read(const wf_pool *pool);

// Charts the time from `last`, which it then renews, on the thread that made the run.
void wf_trace_counters_add(wf_trace_counters *last, const wf_run_record *record, wf_events *events);

#endif
