// Plans: everything about running one set of feeds and fetches that can be decided beforehand.
// A plan is immutable, and any number of calls share it.
#ifndef WF_RUNTIME_PLAN_PLAN_H
#define WF_RUNTIME_PLAN_PLAN_H

#include "graph/program.h"
#include "runtime/gpu/gpus.h"
#include "runtime/plan/estimate.h"
#include "runtime/threads/seating.h"

// When a node runs. A pure node takes the latest stage among its inputs.
typedef enum {
    WF_STAGE_FOLDED, // once, in a call's first run; in a read-only plan, once for all its calls
    WF_STAGE_SOURCE, // its output is the source's batch
    WF_STAGE_AHEAD,  // for each batch, in the background, before its run starts
    WF_STAGE_FED,    // its output is the caller's
    WF_STAGE_RUN,    // in every run, as soon as its inputs are there
    WF_STAGE_COUNT,
} wf_stage;

typedef struct {
    size_t *items; // indices of steps
    size_t count;
} wf_step_list;

// A program's node, and its place in the plan. Both have the same index.
typedef struct {
    const wf_node *node;
    wf_stage stage;
    bool is_joint;      // it runs ahead, but only when all ranks do; see wf_ahead_send
    size_t first_value; // its outputs' index among the plan's values
    size_t scratch;     // its scratch's index among the plan's storage
    int home;           // where it must run, or WF_NO_HOME
    float urgency; // the estimated seconds from its start to the run's end, on the longest path
    // Within WF_STAGE_RUN, with an entry and a count for each edge:
    wf_step_list readers;
    size_t waits_for;
} wf_step;

typedef struct {
    const wf_feed *feeds;
    const wf_port *fetches; // of the user's graph
    size_t feed_count, fetch_count;
    bool (*is_row_wise)(const wf_node *node); // as in wf_lowering
    size_t quiet_fetches;    // metrics among this many of the first accumulate, but give no value
    size_t gathered_fetches; // in a group: how many of the first get the rows of all ranks
    // wf_session_plan sets the rest.
    size_t ranks;              // 0 or 1 for a process on its own
    bool read_only;            // the state will never change
    const wf_seating *seating; // NULL for one thread
    const wf_gpus *gpus;       // NULL for none
    wf_device device;          // as in wf_environment
} wf_request;

typedef struct wf_constants wf_constants; // runtime/constants.h

typedef struct {
    wf_program program;
    wf_step *steps;
    wf_step_list stages[WF_STAGE_COUNT];
    wf_step_list commits; // in the order in which they commit
    wf_step_list on_gpus;
    wf_step_list mirrored; // those whose state may have a mirror, wherever they run
    bool updates;          // whether a run changes the model
    bool trains;           // and whether by more than upkeep
    bool has_joint_steps;
    size_t value_count;
    bool *wanted;       // for each value
    size_t *storage_of; // for each value
    size_t storage_count;
    wf_constants *constants; // NULL unless it is read-only
    wf_estimate estimate;
} wf_plan;

wf_error *wf_plan_create(const wf_graph *graph, const wf_request *request, wf_plan **plan);
void wf_plan_free(wf_plan *plan);

// The first part of making one: fills in a zeroed plan's program, with each node on its device.
wf_error *wf_plan_build_program(wf_plan *plan, const wf_graph *graph, const wf_request *request);

static inline size_t wf_plan_value(const wf_plan *plan, wf_port port) {
    return plan->steps[port.node->index].first_value + port.index;
}

// Fills in storage_of, storage_count and each step's scratch.
wf_error *wf_plan_memory(wf_plan *plan);

#endif
