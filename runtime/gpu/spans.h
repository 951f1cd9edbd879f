// Timing a frame's work on its GPUs, while it has a log. Timers can be read only between a queue's
// finish and its next turn, so every finish of a frame's queue goes through here.
#ifndef WF_RUNTIME_GPU_SPANS_H
#define WF_RUNTIME_GPU_SPANS_H

#include "runtime/frame.h"

// Both are called within the step's turn. The span is NULL if the work goes untimed.
wf_gpu_span *wf_gpu_span_begin(const wf_frame *frame, size_t step, wf_span_kind kind);
void wf_gpu_span_end(const wf_frame *frame, wf_gpu_span *span);

// Blocks until the frame's work on one GPU is done, and then fills in its spans.
wf_error *wf_frame_finish_queue(const wf_frame *frame, int gpu);

// Completes the log of a run that has succeeded, with what only its finished work can tell.
// The frame may be NULL, or have no log.
void wf_frame_close_gpu_log(const wf_frame *frame);

static inline size_t wf_frame_gpu_span_count(const wf_frame *frame) {
    return frame && frame->log ? WF_MIN(frame->log->gpu_count, frame->log->gpu_capacity) : 0;
}

#endif
