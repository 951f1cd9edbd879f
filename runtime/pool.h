// The work-stealing thread pool that runs nodes, loops inside nodes, and read-ahead.
//
// Each worker has a lane of tasks, and threads from outside share one more. A thread takes the
// newest task of its own lane, then the oldest of another's, then background work. Tasks belong to
// their submitters, so the pool never allocates after it has started.
#ifndef WF_RUNTIME_POOL_H
#define WF_RUNTIME_POOL_H

#include <stdatomic.h>
#include <stddef.h>

#include "base/error.h"
#include "base/parallel.h"

enum { WF_MOST_THREADS = 1024 };

typedef struct wf_pool wf_pool;

typedef struct wf_task {
    void (*run)(struct wf_task *task);
    // The rest is the pool's.
    struct wf_task *older, *newer;
    struct wf_lane *lane;
    size_t copies;
} wf_task;

// `threads` counts a caller, which works while it waits, so one fewer are started.
wf_error *wf_pool_create(size_t threads, wf_pool **pool);
wf_pool *wf_pool_retain(wf_pool *pool);
void wf_pool_release(wf_pool *pool);

size_t wf_pool_threads(const wf_pool *pool);
// From 1 for the pool's workers; 0 for any other thread.
size_t wf_pool_thread_number(const wf_pool *pool);
// For wf_parallel_for. NULL if the pool has one thread.
wf_workers *wf_pool_workers(wf_pool *pool);

// Has the task run `copies` times, possibly at once.
void wf_pool_submit(wf_pool *pool, wf_task *task, size_t copies);
// Has the task run once, oldest first, by a thread that has nothing else to do.
void wf_pool_submit_background(wf_pool *pool, wf_task *task);
// Takes back the copies of a submitted task that have not started, and returns their number.
size_t wf_pool_retract(wf_task *task);

typedef enum { WF_HELP_NONE, WF_HELP_FOREGROUND, WF_HELP_ALL } wf_help;

// Returns once `*pending` is 0, running tasks meanwhile as `help` allows.
void wf_pool_wait(wf_pool *pool, atomic_size_t *pending, wf_help help);
// Subtracts from `*pending`. The waiter may free it as soon as it reaches 0.
void wf_pool_finish(wf_pool *pool, atomic_size_t *pending, size_t count);

#endif
