// Timing a queue's work with events, and putting those times on the host's clock.
#include "backends/cuda/queue_parts.h"

static bool make_event(wf_queue *queue, cudaEvent_t *event) {
    cudaEvent_t made = NULL;
    if (WF_IN_TURN(queue, cudaEventCreateWithFlags, &made, cudaEventDefault))
        *event = made;
    return !queue->failure;
}

static void record(wf_queue *queue, size_t event) {
    wf_cuda_timers *timers = &queue->timers;
    if (!wf_queue_note(queue, WF_GROW(&timers->events, &timers->capacity, event + 1)))
        return;
    while (timers->event_count <= event && make_event(queue, &timers->events[timers->event_count]))
        timers->event_count++;
    (void)WF_IN_TURN(queue, cudaEventRecord, timers->events[event], queue->stream);
}

size_t wf_queue_start_timer(wf_queue *queue) {
    size_t timer = queue->timers.started++;
    record(queue, 2 * timer);
    return timer;
}

void wf_queue_stop_timer(wf_queue *queue, size_t timer) {
    record(queue, 2 * timer + 1);
}

// The stream is idle, so the event happens within the few microseconds that this takes.
static void set_anchor(wf_queue *queue) {
    wf_cuda_timers *timers = &queue->timers;
    if (!timers->anchor && !make_event(queue, &timers->anchor))
        return;
    uint64_t before = wf_clock_nanoseconds();
    if (WF_IN_TURN(queue, cudaEventRecord, timers->anchor, queue->stream) &&
        WF_IN_TURN(queue, cudaEventSynchronize, timers->anchor))
        timers->anchor_time = before + (wf_clock_nanoseconds() - before) / 2;
}

static uint64_t nanoseconds_between(wf_queue *queue, cudaEvent_t first, cudaEvent_t second) {
    float milliseconds = 0;
    (void)WF_IN_TURN(queue, cudaEventElapsedTime, &milliseconds, first, second);
    return (uint64_t)(WF_MAX(milliseconds, 0) * 1e6);
}

static void read_interval(wf_queue *queue, const cudaEvent_t events[2], wf_interval *interval) {
    wf_cuda_timers *timers = &queue->timers;
    if (!timers->anchor_time)
        set_anchor(queue);
    interval->end = timers->anchor_time - nanoseconds_between(queue, events[1], timers->anchor);
    interval->begin = interval->end - nanoseconds_between(queue, events[0], events[1]);
}

wf_error *wf_queue_read_timer(wf_queue *queue, size_t timer, wf_interval *interval) {
    wf_queue_begin_turn(queue);
    if (timer < queue->timers.event_count / 2)
        read_interval(queue, &queue->timers.events[2 * timer], interval);
    else
        wf_queue_note(queue, wf_fail(WF_INVALID_ARGUMENT, "timer %zu never ran", timer));
    return wf_queue_end_turn(queue);
}

void wf_cuda_timers_free(wf_cuda_timers *timers) {
    for (size_t i = 0; i < timers->event_count; i++)
        wf_cuda_released(cudaEventDestroy(timers->events[i]));
    if (timers->anchor)
        wf_cuda_released(cudaEventDestroy(timers->anchor));
    wf_free(timers->events);
}
