// What a plan expects of its runs, and why it placed each step as it did. Runs never read this.
#ifndef WF_RUNTIME_PLAN_ESTIMATE_H
#define WF_RUNTIME_PLAN_ESTIMATE_H

#include "graph/work.h"

typedef enum {
    WF_FREE,         // nothing that it reads or feeds has a home
    WF_FREE_CHEAPER, // something does, but staying beside that would cost more
    WF_FREE_SPREAD,  // it works on a table that is dealt to all homes
    WF_NOT_IN_RUN,   // its stage is not WF_STAGE_RUN, the only one whose steps have homes
    WF_ONLY_HOME,
    WF_UNSEATED, // its device has none of the session's workers
    WF_PINNED,
    WF_WITH_STATE, // it works on a pinned table, or updates a pinned variable
    WF_BESIDE,     // it is cheaper beside a neighbour that has a home
    // Only in a session with GPUs:
    WF_OVERRIDDEN, // the session's device is that GPU
    WF_IN_PLACE,   // it works on state where that lies
    WF_NO_KERNEL,
    WF_HELD,         // another step that works on the same state has no kernel
    WF_TOO_LARGE,    // it is, or works on, a table that does not fit
    WF_QUICKER,      // the cost model chose between the host and a GPU
    WF_FEWER_COPIES, // it follows its neighbours
    WF_COPY,
} wf_reason;

typedef struct {
    wf_work work;
    double seconds; // where it was placed
    wf_reason reason;
    const wf_node *because; // for the reasons that name another: that user's node
    bool is_critical;       // it lies on the longest path through the run's steps
} wf_step_estimate;

typedef struct {
    int64_t rows;
    const wf_node *rows_from; // the user's source whose batch size that is, or NULL if assumed
    wf_value_size *sizes;     // for each value
    wf_step_estimate *steps;
    double path_seconds;   // of the longest path
    double commit_seconds; // of the updates, which follow it one by one
} wf_estimate;

#endif
