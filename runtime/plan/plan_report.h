// Telling a user what was planned: the facts that plans do not hold as such, and two ways to write
// them. Nothing here needs a session, so no state is allocated and no thread is started.
#ifndef WF_RUNTIME_PLAN_PLAN_REPORT_H
#define WF_RUNTIME_PLAN_PLAN_REPORT_H

#include "runtime/plan/plan.h"
#include "runtime/state.h"

// In each run, with what it needs done ahead.
typedef struct {
    size_t count;
    double bytes;
} wf_copied;

typedef struct {
    const char *name; // what was fetched
    wf_plan *plan;
    // The rest is set by wf_reported_plan_sum.
    wf_work work;          // of one run, with what it needs done ahead
    double ahead_seconds;  // for each batch, on one thread
    size_t buffer_bytes;   // for each call, after sharing; ops' scratch is not counted
    size_t unshared_bytes; // the same if every value had its own
    size_t ahead_bytes;    // for each batch that is read ahead
    wf_copied uploads, downloads;
} wf_reported_plan;

wf_error *wf_reported_plan_sum(wf_reported_plan *reported);

typedef struct {
    const wf_graph *graph;
    wf_seating seating;
    wf_gpus gpus;
    wf_device override;
    bool read_only;
    wf_reported_plan *plans;
    size_t plan_count;
    wf_device *state_gpus; // for each of the graph's nodes: the first plan's to hold it, or zeroed
} wf_plan_report;

// Sets `state_gpus`, once the plans are there.
wf_error *wf_plan_report_find_state(wf_plan_report *report, wf_arena *arena);

typedef struct {
    wf_footprint footprint;
    bool is_table;
    wf_phrase device;  // that holds all of it, or "any"
    int too_large_for; // a GPU that was to hold it, or WF_HOST
    // If a table is dealt to several homes: how many of its partitions, or of an array's equal runs
    // of rows, each has.
    bool is_dealt;
    size_t partitions[WF_MOST_HOMES];
} wf_reported_state;

// False unless the user's node has state of a known size, as none has in a read-only model.
bool wf_report_state(const wf_plan_report *report, const wf_node *node, wf_reported_state *state);

// "cpu:N", or else "any", which is "cpu" where there are GPUs too.
wf_phrase wf_report_device(const wf_plan_report *report, int home);
// The same, or "cuda:N".
wf_phrase wf_report_step_device(const wf_plan_report *report, const wf_step *step);
const char *wf_stage_name(wf_stage stage);
// A word for programs, and a few for people.
const char *wf_reason_name(wf_reason reason);
wf_phrase wf_report_reason(const wf_plan *plan, size_t step);
// The name of the user's node whose state a lowered node updates, or NULL.
const char *wf_report_target(const wf_node *node);

void wf_plan_report_write_text(const wf_plan_report *report, wf_text *out);
void wf_plan_report_write_json(const wf_plan_report *report, wf_text *out);

#endif
