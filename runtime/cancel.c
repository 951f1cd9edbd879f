#include "runtime/cancel.h"

#include <time.h>

void wf_cancel_init(wf_cancel *cancel) {
    atomic_init(&cancel->requested, false);
    sem_init(&cancel->wake, 0, 0);
}

void wf_cancel_destroy(wf_cancel *cancel) {
    sem_destroy(&cancel->wake);
}

void wf_cancel_request(wf_cancel *cancel) {
    if (!atomic_exchange(&cancel->requested, true))
        wf_cancel_wake(cancel);
}

void wf_cancel_wake(wf_cancel *cancel) {
    sem_post(&cancel->wake);
}

wf_error *wf_cancel_error(void) {
    return wf_fail(WF_CANCELLED, "the run was cancelled");
}

wf_error *wf_cancel_sleep(wf_cancel *cancel) {
    WF_TRY(wf_cancel_check(cancel));
    sem_wait(&cancel->wake);
    return wf_cancel_check(cancel);
}

static struct timespec shortly(void) {
    enum { NANOSECONDS = 1000000000, DELAY = NANOSECONDS / 100 };
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    long later = time.tv_nsec + DELAY;
    return (struct timespec){time.tv_sec + later / NANOSECONDS, later % NANOSECONDS};
}

wf_error *wf_cancel_lock(const wf_cancel *cancel, pthread_mutex_t *mutex) {
    for (;;) {
        struct timespec deadline = shortly();
        if (pthread_mutex_timedlock(mutex, &deadline) == 0)
            return NULL;
        WF_TRY(wf_cancel_check(cancel));
    }
}

wf_error *wf_cancel_settle(wf_cancel *cancel, wf_error *error) {
    if (error && wf_error_code(error) == WF_CANCELLED)
        atomic_store(&cancel->requested, false);
    return error;
}
