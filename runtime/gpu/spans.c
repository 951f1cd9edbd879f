#include "runtime/gpu/spans.h"

// A timer around no work would show only its own cost.
static bool queues_work(const wf_node *node) {
    return node->input_count && !(node->op->flags & WF_OP_ALWAYS_VIEWS);
}

wf_gpu_span *wf_gpu_span_begin(const wf_frame *frame, size_t step, wf_span_kind kind) {
    const wf_run *run = &frame->runs[step];
    if (!frame->log || !queues_work(run->node))
        return NULL;
    size_t index = atomic_fetch_add_explicit(&frame->log->gpu_count, 1, memory_order_relaxed);
    if (index >= frame->log->gpu_capacity)
        return NULL;
    frame->log->gpu_spans[index] = (wf_gpu_span){
        .step = step, .kind = kind, .timer = frame->accelerator->start_timer(run->queue)};
    return &frame->log->gpu_spans[index];
}

void wf_gpu_span_end(const wf_frame *frame, wf_gpu_span *span) {
    if (!span)
        return;
    const wf_run *run = &frame->runs[span->step];
    // While the host fills its staging memory, the timer runs but the GPU has nothing to do.
    span->earliest = run->node->op->gpu->stages ? wf_clock_nanoseconds() : 0;
    frame->accelerator->stop_timer(run->queue, span->timer);
    span->is_pending = true;
}

// Timers are rounded, so one is not allowed to begin before the last has ended. One that cannot be
// read is left empty, since looking on must not make a run fail.
static void read_timers(const wf_frame *frame, int gpu) {
    uint64_t latest = 0;
    for (size_t i = 0, count = wf_frame_gpu_span_count(frame); i < count; i++) {
        wf_gpu_span *span = &frame->log->gpu_spans[i];
        if (wf_node_gpu(frame->runs[span->step].node) != gpu)
            continue;
        if (span->is_pending) {
            wf_interval when = {0};
            wf_error *error =
                frame->accelerator->read_timer(frame->queues[gpu], span->timer, &when);
            when.end = WF_MAX(when.end, latest);
            when.begin = WF_MIN(WF_MAX(WF_MAX(when.begin, span->earliest), latest), when.end);
            span->when = error ? (wf_interval){0} : when;
            span->is_pending = false;
            wf_error_free(error);
        }
        latest = WF_MAX(latest, span->when.end);
    }
}

wf_error *wf_frame_finish_queue(const wf_frame *frame, int gpu) {
    if (!frame->log)
        return frame->accelerator->finish(frame->queues[gpu]);
    uint64_t began = wf_clock_nanoseconds();
    WF_TRY(frame->accelerator->finish(frame->queues[gpu]));
    frame->log->gpu_wait += wf_clock_nanoseconds() - began;
    read_timers(frame, gpu);
    return NULL;
}

void wf_frame_close_gpu_log(const wf_frame *frame) {
    if (!frame || !frame->log || !frame->accelerator)
        return;
    for (int gpu = 0; gpu < WF_MOST_GPUS; gpu++)
        if (frame->queues[gpu]) // A device that has failed fails the next run too.
            wf_error_free(wf_frame_finish_queue(frame, gpu));
    for (size_t i = 0, count = wf_frame_gpu_span_count(frame); i < count; i++) {
        const wf_gpu_span *span = &frame->log->gpu_spans[i];
        const wf_run *run = &frame->runs[span->step];
        if (span->kind == WF_SPAN_RUN && run->node->op->lookups)
            frame->log->traffic[span->step] = run->node->op->lookups(run);
    }
}
