// What the threads did for one frame in one run, recorded only while it is being profiled.
//
// Threads only append to this. The thread that runs the call adds it to the profile afterwards, so
// nothing is shared between runs and the profile needs no atomics.
#ifndef WF_RUNTIME_PROFILE_SPANS_H
#define WF_RUNTIME_PROFILE_SPANS_H

#include <stdatomic.h>
#include <stdint.h>

#include "base/clock.h"
#include "graph/work.h"
#include "runtime/threads/pool.h"

typedef enum {
    WF_SPAN_RUN,
    WF_SPAN_COMMIT, // or reserve
    WF_SPAN_HELP,   // tiles of a loop in another thread's span
} wf_span_kind;

// One thread's spans never overlap.
typedef struct {
    uint64_t begin, end; // from wf_clock_nanoseconds
    uint32_t step;
    uint16_t thread; // the pool's number for it
    int8_t home;
    uint8_t kind;
    uint32_t caller; // for thread 0, which stands for all callers: its wf_thread_number
} wf_timed_span;

// A step's work on its GPU; see runtime/gpu/spans.h. Those in one queue are listed in order.
typedef struct {
    wf_interval when; // zeroed until it is known
    size_t step, timer;
    wf_span_kind kind;
    uint64_t earliest;
    bool is_pending; // its timer has yet to be read
} wf_gpu_span;

// Of the items in a step's loops that have a home: how many there were, and how many ran elsewhere.
typedef struct {
    atomic_size_t homed, strayed;
} wf_homed_items;

typedef struct {
    wf_timed_span *spans;
    size_t capacity;
    atomic_size_t count;       // past the capacity, spans are lost, and the next run has more room
    wf_value_size *sizes;      // for each value, as its step left it
    wf_homed_items *items;     // for each step
    wf_table_traffic *traffic; // for each step: that of the table at its input 0

    wf_gpu_span *gpu_spans;
    size_t gpu_capacity;
    atomic_size_t gpu_count;
    uint64_t gpu_wait; // the nanoseconds for which a thread was blocked until a GPU was done
} wf_span_log;

// After a failure it is still for wf_span_log_free.
wf_error *wf_span_log_create(size_t steps, size_t gpu_steps, size_t values, size_t threads,
                             wf_span_log **log);
void wf_span_log_free(wf_span_log *log);
// Empties it for another run.
wf_error *wf_span_log_restart(wf_span_log *log, size_t steps);

// The step for which a thread is working, which the loops that it starts pass on to their helpers.
typedef struct {
    const wf_pool *pool;
    wf_span_log *log; // or NULL
    size_t step;
    int home; // where the step must run, or WF_NO_HOME
} wf_duty;

// NULL outside steps, and within those that have neither a log nor a home.
extern _Thread_local const wf_duty *wf_current_duty;

// Takes up a duty, which may be NULL, and returns when.
static inline uint64_t wf_duty_begin(const wf_duty *duty) {
    wf_current_duty = duty;
    return duty && duty->log ? wf_clock_nanoseconds() : 0;
}

void wf_duty_end(wf_span_kind kind, uint64_t began);

#endif
