// One typical step of a profile: what each thread did in it, and its critical path.
#ifndef WF_RUNTIME_PROFILE_TIMELINE_H
#define WF_RUNTIME_PROFILE_TIMELINE_H

#include "runtime/profile/histogram.h"
#include "runtime/profile/run_facts.h"

enum { WF_SOURCE_THREAD = -1 };

typedef struct {
    const wf_node *node; // the user's
    const char *phase;
    int thread; // the pool's number, or WF_SOURCE_THREAD for the node's own
    wf_interval when;
    wf_device gpu; // zeroed, unless that did it and no thread
} wf_activity;

typedef struct {
    wf_activity *items;
    size_t count, capacity;
} wf_activities;

// A zeroed struct is empty.
typedef struct {
    wf_arena arena;
    wf_histogram lengths; // of all steps
    uint64_t median;      // as last worked out
    uint64_t step;        // the one kept, from 1
    wf_interval when;
    wf_activities spans; // within `when`
    wf_activities path;  // in order; only their lengths count
} wf_timeline;

// Keeps the run if its length is nearer the median than that of the one kept so far. Otherwise it
// takes only the work on the run's batches that was done during that one. `awaited` is the source
// for which the caller waited, or NULL.
wf_error *wf_timeline_add(wf_timeline *timeline, const wf_run_record *record,
                          const wf_run_facts *facts, const wf_node *awaited);
void wf_timeline_free(wf_timeline *timeline);

#endif
