// A frame holds the values and memory with which a plan's steps run.
#ifndef WF_RUNTIME_FRAME_H
#define WF_RUNTIME_FRAME_H

#include "runtime/cancel.h"
#include "runtime/plan/plan.h"
#include "runtime/profile/spans.h"
#include "runtime/run.h"

// A zeroed struct is empty.
typedef struct {
    const wf_plan *plan;
    void *const *states;
    wf_arena arena;
    wf_value *values;
    wf_storage *storage;
    wf_run *runs; // for each step
    wf_bad_rows bad_rows;
    const wf_cancel *cancel; // heeded between steps; may be NULL
    const wf_pool *pool;     // these two only while it is profiled
    wf_span_log *log;

    // Only if the plan has steps on GPUs; see runtime/gpu/frame_gpus.h.
    const wf_accelerator *accelerator;
    wf_queue *queues[WF_MOST_GPUS];
    wf_buffer faults; // a flag for each step
} wf_frame;

// `states` and `locals` are indexed by the user's nodes, and may be NULL. They and `env` outlive
// the frame.
wf_error *wf_frame_init(wf_frame *frame, const wf_plan *plan, const wf_environment *env,
                        void *const *states, void *const *locals);
void wf_frame_free(wf_frame *frame);

// Whether `pointer` is in the data that a run will write.
bool wf_frame_owns(const wf_frame *frame, const void *pointer);

// Makes the outputs of a stage's steps those that `from` holds.
void wf_frame_borrow(wf_frame *frame, const wf_frame *from, wf_stage stage);

// Has the frame record its next run on `pool` in an empty log; with NULL, drops the log. Where
// memory is short the run goes unrecorded, since looking on must not make it fail.
void wf_frame_set_log(wf_frame *frame, const wf_pool *pool);

// How many spans a frame has kept. It may be NULL, or have no log.
static inline size_t wf_frame_span_count(const wf_frame *frame) {
    return frame && frame->log ? WF_MIN(frame->log->count, frame->log->capacity) : 0;
}

// Runs one step, and blames its node for a failure.
wf_error *wf_frame_run_step(wf_frame *frame, size_t step);
// The same in two halves, for a step that waits for its GPU's queue between them.
wf_error *wf_frame_start_step(wf_frame *frame, size_t step);
// Once this has succeeded, the frame may be gone.
wf_error *wf_frame_notify(wf_frame *frame, size_t step, wf_queue_callback *callback, void *context);
wf_error *wf_frame_resume_step(wf_frame *frame, size_t step, wf_error *queue_error);

static inline bool wf_run_waits_for_gpu(const wf_run *run) {
    const wf_gpu_def *def = run->queue ? run->node->op->gpu : NULL;
    return def && def->resume && (!def->waits || def->waits(run));
}

wf_error *wf_frame_reserve_step(wf_frame *frame, size_t step);
// It can fail only on a GPU.
wf_error *wf_frame_commit_step(wf_frame *frame, size_t step);
// Runs a stage's steps in order, on this thread.
wf_error *wf_frame_run_stage(wf_frame *frame, wf_stage stage);

#endif
