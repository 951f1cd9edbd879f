// The part of a frame that is on GPUs: a queue for each, and the steps that put work there.
//
// Such a step is over once its work is queued, since the queue keeps the order. Only a step with a
// `resume` hook, such as a download, lasts until the work is done.
#ifndef WF_RUNTIME_GPU_FRAME_GPUS_H
#define WF_RUNTIME_GPU_FRAME_GPUS_H

#include "runtime/frame.h"

// Makes the queues, and ties the frame's storage and steps to them.
wf_error *wf_frame_gpus_init(wf_frame *frame, const wf_environment *env);
// The first is for before the storage is freed, and the second for after.
void wf_frame_gpus_drain(wf_frame *frame);
void wf_frame_gpus_free(wf_frame *frame);

typedef enum { WF_STEP_RUN, WF_STEP_RESUME, WF_STEP_RESERVE, WF_STEP_COMMIT } wf_step_part;

static inline wf_span_kind wf_span_kind_of(wf_step_part part) {
    return part <= WF_STEP_RESUME ? WF_SPAN_RUN : WF_SPAN_COMMIT;
}

// Calls one of a GPU step's hooks, within a turn at its queue.
wf_error *wf_gpu_step_do(wf_frame *frame, size_t step, wf_step_part part);

// Has the frame's later work wait for the work that `other` has queued.
wf_error *wf_frame_gpus_follow(wf_frame *frame, const wf_frame *other);

// Blocks until all of the frame's work is done.
wf_error *wf_frame_gpus_finish(wf_frame *frame);

// The same after steps have run, with `error` as their outcome. A fault goes before that, since
// later steps worked on what the faulty one left.
wf_error *wf_frame_gpus_settle(wf_frame *frame, wf_error *error);

// Makes `copy` the frame's value on the host, in `storage` if it is not there already.
wf_error *wf_frame_read_value(wf_frame *frame, wf_port port, wf_storage *storage, wf_value *copy);

#endif
