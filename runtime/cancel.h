// A request that a context's run stop, and the waits that such a request ends.
#ifndef WF_RUNTIME_CANCEL_H
#define WF_RUNTIME_CANCEL_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/error.h"

typedef struct {
    atomic_bool requested;
    sem_t wake; // since a signal handler may post to a semaphore, but not signal a condition
} wf_cancel;

void wf_cancel_init(wf_cancel *cancel);
void wf_cancel_destroy(wf_cancel *cancel);

// These two are safe on any thread, and in a signal handler.
void wf_cancel_request(wf_cancel *cancel);
void wf_cancel_wake(wf_cancel *cancel);

WF_FAILS wf_error *wf_cancel_error(void);

// Fails while there is a request. NULL never has one.
static inline wf_error *wf_cancel_check(const wf_cancel *cancel) {
    bool requested = cancel && atomic_load_explicit(&cancel->requested, memory_order_relaxed);
    return requested ? wf_cancel_error() : NULL;
}

// The rest are for the one thread that runs the context.

// Sleeps until a wake, or fails on a request. It may return early, so look again after it.
wf_error *wf_cancel_sleep(wf_cancel *cancel);
// Locks a mutex that may be held for long, or fails on a request.
wf_error *wf_cancel_lock(const wf_cancel *cancel, pthread_mutex_t *mutex);
// Withdraws the request if `error` answers it. Returns `error`, which may be NULL.
wf_error *wf_cancel_settle(wf_cancel *cancel, wf_error *error);

#endif
