// The work-stealing thread pool that runs nodes, loops inside nodes, and read-ahead.
//
// Each worker has a lane of tasks, threads from outside share one more, and each home has one for
// the tasks that must run there. A thread looks in its home's lane, then its own, then those of its
// home's other threads, then the rest, and last takes background work. Tasks belong to their
// submitters, so the pool never allocates after it has started.
#ifndef WF_RUNTIME_THREADS_POOL_H
#define WF_RUNTIME_THREADS_POOL_H

#include "base/parallel.h"
#include "runtime/threads/lane.h"
#include "runtime/threads/seating.h"

enum { WF_MOST_THREADS = 1024 };

typedef struct wf_pool wf_pool;

wf_error *wf_pool_check_threads(size_t threads);
// The seating counts a caller, which works while it waits, so one thread fewer is started.
wf_error *wf_pool_create(const wf_seating *seating, wf_pool **pool);
wf_pool *wf_pool_retain(wf_pool *pool);
void wf_pool_release(wf_pool *pool);

const wf_seating *wf_pool_seating(const wf_pool *pool);
size_t wf_pool_threads(const wf_pool *pool);
// Not counting a caller.
size_t wf_pool_workers_at(const wf_pool *pool, size_t home);
// For wf_parallel_for. NULL if the pool has one thread.
wf_workers *wf_pool_workers(wf_pool *pool);

typedef struct {
    size_t thread; // from 1 for the pool's workers; 0 for any other thread
    int home;      // for a caller, that of the CPU it is on just now, which may be WF_NO_HOME
} wf_seat;

// The calling thread's.
wf_seat wf_pool_seat(const wf_pool *pool);

// Has the task run `copies` times, possibly at once.
void wf_pool_submit(wf_pool *pool, wf_task *task, size_t copies);
// The same, by threads of a home that has workers.
void wf_pool_submit_home(wf_pool *pool, size_t home, wf_task *task, size_t copies);
// Has the task run once, by a thread that has nothing else to do.
void wf_pool_submit_background(wf_pool *pool, wf_task *task);

typedef enum { WF_HELP_NONE, WF_HELP_FOREGROUND, WF_HELP_ALL } wf_help;

// Returns once `*pending` is 0, running tasks meanwhile as `help` allows. Gives the nanoseconds for
// which it looked for a task in vain.
uint64_t wf_pool_wait(wf_pool *pool, atomic_size_t *pending, wf_help help);
// Subtracts from `*pending`. The waiter may free it as soon as it reaches 0.
void wf_pool_finish(wf_pool *pool, atomic_size_t *pending, size_t count);

// The same measure for a worker, since it started.
uint64_t wf_pool_idle_nanoseconds(const wf_pool *pool, size_t thread);

#endif
