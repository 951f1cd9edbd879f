// The library's own threads. One that computes first calls wf_float_mode_enter.
#ifndef WF_RUNTIME_THREADS_THREAD_H
#define WF_RUNTIME_THREADS_THREAD_H

#include <pthread.h>
#include <sched.h>

#include "base/error.h"
#include "base/float_mode.h"

// Starts a thread that receives no signals: those belong to the program.
wf_error *wf_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                          void *argument);

// Tells this thread from the process's others.
uint32_t wf_thread_number(void);

// Passes the `spins`th moment of a busy wait. It yields now and then, in case the thread that this
// one waits for needs its core.
static inline void wf_thread_spin(unsigned spins) {
    enum { SPINS_BETWEEN_YIELDS = 128 };
    if (spins % SPINS_BETWEEN_YIELDS == 0)
        sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

#endif
