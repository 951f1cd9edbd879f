// What one run's record says of each step of its plan: its time, work and waiting, and whether the
// run's length depended on it.
#ifndef WF_RUNTIME_PROFILE_RUN_FACTS_H
#define WF_RUNTIME_PROFILE_RUN_FACTS_H

#include "runtime/profile/watch.h"

#define WF_NO_STEP SIZE_MAX

// Times are in nanoseconds.
typedef struct {
    bool ran;
    int home;
    wf_interval run;
    uint64_t running, committing; // on the thread that it was given to
    uint64_t helped;              // on others
    uint64_t queued;              // ready, but not running
    uint64_t on_gpu;
    wf_work work;
    double far_bytes; // read from another NUMA node
    size_t buffer_bytes;

    uint64_t path; // the longest chain of running that ends with it
    size_t before; // its predecessor there, or WF_NO_STEP
} wf_step_facts;

// The memory is reused for every run of one plan.
typedef struct {
    const wf_plan *plan;
    wf_step_facts *steps;
    size_t last; // the end of the critical path, which the commits then follow; or WF_NO_STEP
    wf_value_size *input_sizes;
    const wf_value_size **inputs;
} wf_run_facts;

wf_error *wf_run_facts_init(wf_run_facts *facts, const wf_plan *plan, wf_arena *arena);
// Leaves out work ahead that began before `since`.
void wf_run_facts_read(wf_run_facts *facts, const wf_run_record *record, uint64_t since);

static inline uint64_t wf_interval_length(wf_interval interval) {
    return interval.end - interval.begin;
}

// From when the caller wanted the run.
static inline wf_interval wf_run_extent(const wf_run_record *record) {
    return (wf_interval){record->source_wait.begin ? record->source_wait.begin
                                                   : record->whole.begin,
                         record->whole.end};
}

// Whether the step fetches batches, on its own thread or within the run.
static inline bool wf_step_reads(const wf_step *step) {
    return step->stage == WF_STAGE_SOURCE ||
           ((step->node->op->flags & WF_OP_MAY_END) && step->node->input_count == 0);
}

#endif
