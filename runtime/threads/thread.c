#include "runtime/threads/thread.h"

#include <signal.h>
#include <stdatomic.h>

wf_error *wf_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                          void *argument) {
    sigset_t all;
    sigset_t callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers); // The new thread inherits this mask.
    int failure = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (failure)
        return wf_error_recode(wf_fail_errno(failure, "cannot start a thread"), WF_UNAVAILABLE);
    pthread_setname_np(*thread, name);
    return NULL;
}

uint32_t wf_thread_number(void) {
    static _Atomic uint32_t numbered;
    static _Thread_local uint32_t own;
    if (!own)
        own = ++numbered;
    return own;
}
