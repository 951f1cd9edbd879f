// The library's own threads, and the floating-point mode in which all of its arithmetic runs.
#ifndef WF_RUNTIME_THREAD_H
#define WF_RUNTIME_THREAD_H

#include <pthread.h>
#include <sched.h>
#include <stdint.h>

#include "base/error.h"

// Starts a thread that receives no signals: those belong to the program.
wf_error *wf_thread_start(pthread_t *thread, const char *name, void *(*body)(void *),
                          void *argument);

// Tells this thread from the process's others.
uint32_t wf_thread_number(void);

typedef uint64_t wf_float_mode;

// Makes this thread round to nearest and flush denormals, which are up to a hundred times slower
// than other numbers. Returns the mode to restore.
wf_float_mode wf_float_mode_enter(void);
void wf_float_mode_restore(wf_float_mode mode);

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
