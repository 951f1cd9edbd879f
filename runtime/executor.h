// Running a frame's WF_STAGE_RUN steps on a pool, each as soon as its inputs are there.
#ifndef WF_RUNTIME_EXECUTOR_H
#define WF_RUNTIME_EXECUTOR_H

#include "runtime/frame.h"
#include "runtime/threads/pool.h"

typedef struct {
    wf_pool *pool;
    wf_frame *frame;
    struct wf_step_task *tasks; // for each step
    wf_step_list roots;         // those that wait for no other
    atomic_size_t unfinished;
    atomic_size_t first_failed; // the lowest step that has failed, or SIZE_MAX
    uint64_t idle; // the nanoseconds for which the caller had nothing to do in the last run
} wf_executor;

// The executor's memory is the frame's.
wf_error *wf_executor_init(wf_executor *executor, wf_pool *pool, wf_frame *frame);

// The calling thread works too. After a failure, steps that come later in the plan are skipped and
// earlier ones still run, so the error is the one that a single thread would have met.
wf_error *wf_executor_run(wf_executor *executor);

#endif
