#include "runtime/profile/spans.h"

#include <string.h>

#include "runtime/threads/thread.h"

_Thread_local const wf_duty *wf_current_duty;

wf_error *wf_span_log_create(size_t steps, size_t gpu_steps, size_t values, size_t threads,
                             wf_span_log **log) {
    enum { OWN_SPANS = 3, MOST_HELPERS_EXPECTED = 64 };
    WF_TRY(WF_NEW(log, 1));
    WF_TRY(WF_NEW(&(*log)->sizes, values));
    WF_TRY(WF_NEW(&(*log)->items, steps));
    WF_TRY(WF_NEW(&(*log)->traffic, steps));
    WF_TRY(WF_GROW(&(*log)->gpu_spans, &(*log)->gpu_capacity, gpu_steps * OWN_SPANS));
    size_t spans = steps * (OWN_SPANS + WF_MIN(2 * (threads - 1), MOST_HELPERS_EXPECTED));
    return WF_GROW(&(*log)->spans, &(*log)->capacity, spans);
}

void wf_span_log_free(wf_span_log *log) {
    if (!log)
        return;
    wf_free(log->spans);
    wf_free(log->sizes);
    wf_free(log->items);
    wf_free(log->traffic);
    wf_free(log->gpu_spans);
    wf_free(log);
}

wf_error *wf_span_log_restart(wf_span_log *log, size_t steps) {
    memset(log->items, 0, steps * sizeof *log->items);
    memset(log->traffic, 0, steps * sizeof *log->traffic);
    log->gpu_count = 0;
    log->gpu_wait = 0;
    return WF_GROW(&log->spans, &log->capacity, atomic_exchange(&log->count, 0));
}

void wf_duty_end(wf_span_kind kind, uint64_t began) {
    const wf_duty *duty = wf_current_duty;
    wf_current_duty = NULL;
    if (!duty || !duty->log)
        return;
    wf_seat seat = wf_pool_seat(duty->pool);
    size_t index = atomic_fetch_add_explicit(&duty->log->count, 1, memory_order_relaxed);
    if (index < duty->log->capacity)
        duty->log->spans[index] = (wf_timed_span){began,
                                                  wf_clock_nanoseconds(),
                                                  (uint32_t)duty->step,
                                                  (uint16_t)seat.thread,
                                                  (int8_t)seat.home,
                                                  kind,
                                                  seat.thread ? 0 : wf_thread_number()};
}
