// Watching a session: after each run that succeeds, its thread reports what was done and when.
#ifndef WF_RUNTIME_PROFILE_WATCH_H
#define WF_RUNTIME_PROFILE_WATCH_H

#include <pthread.h>

#include "runtime/frame.h"
#include "runtime/stream.h"

// It, and all that it points to but the plan, lasts only as long as the report.
typedef struct {
    const wf_frame *frame; // has a log
    // Where the run's batches were prepared. NULL without sources; it has no log if that began
    // before the watch did.
    const wf_frame *ahead;
    wf_stream *const *streams; // for each of the plan's sources, with the run's batch at its head
    size_t rows;
    bool is_fitting; // the run is part of a pass that fits a vocabulary or a statistic

    // In order of time. Those that a run does not have are zeroed.
    wf_interval source_wait; // for the sources' threads, which may come well before `whole`
    wf_interval whole;
    wf_interval ahead_wait;          // for the batches' preparation, with which the caller helps
    wf_interval nodes;               // the rest of `whole` is the commit
    uint64_t ahead_idle, nodes_idle; // the nanoseconds of those in which the caller found no task
} wf_run_record;

typedef void wf_watcher(void *context, const wf_run_record *record);

// A session may have one watcher in each role. They hear of a run in this order.
typedef enum { WF_WATCH_PROFILE, WF_WATCH_TRACE, WF_WATCH_ROLES } wf_watch_role;

typedef struct {
    atomic_bool is_on;     // all that a run looks at while nobody watches
    pthread_mutex_t mutex; // guards the rest, and is held during a report
    struct {
        wf_watcher *watcher; // NULL if the role is free, or its holder has retired
        void *context;       // NULL if the role is free
    } roles[WF_WATCH_ROLES];
} wf_watch;

// Fails if the role is taken. `context` is not NULL.
wf_error *wf_watch_start(wf_watch *watch, wf_watch_role role, wf_watcher *watcher, void *context);
// No report is under way once this returns.
void wf_watch_stop(wf_watch *watch, wf_watch_role role);
// Only during a report: the watcher needs no more of them, but keeps its role until it stops.
void wf_watch_retire(wf_watch *watch, wf_watch_role role);

static inline bool wf_watch_is_on(const wf_watch *watch) {
    return atomic_load_explicit(&watch->is_on, memory_order_relaxed);
}

void wf_watch_report(wf_watch *watch, const wf_run_record *record);

#endif
