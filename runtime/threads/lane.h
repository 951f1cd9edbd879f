// A queue of tasks under a spin lock, most urgent first. Tasks are its links, so it never
// allocates.
#ifndef WF_RUNTIME_THREADS_LANE_H
#define WF_RUNTIME_THREADS_LANE_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/memory.h"

typedef struct wf_task {
    void (*run)(struct wf_task *task);
    float urgency; // among equals, the oldest goes first
    // The rest is the lane's.
    struct wf_task *before, *after;
    struct wf_lane *lane;
    size_t copies;
} wf_task;

// A zeroed struct is empty.
typedef struct wf_lane {
    alignas(WF_CACHE_LINE) atomic_bool locked;
    atomic_bool has_tasks; // lets idle threads look without taking the lock
    wf_task *first, *last;
} wf_lane;

void wf_lane_push(wf_lane *lane, wf_task *task, size_t copies);
// Takes one copy of the first task, or returns NULL.
wf_task *wf_lane_take(wf_lane *lane);
// Takes back the copies of a pushed task that have not been taken, and returns their number.
size_t wf_task_retract(wf_task *task);

#endif
