#include "runtime/thread.h"

#include <signal.h>
#include <stdatomic.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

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

#if defined(__x86_64__)

wf_float_mode wf_float_mode_enter(void) {
    enum { EXCEPTIONS_MASKED = 0x1F80, FLUSH_RESULTS = 0x8000, FLUSH_OPERANDS = 0x40 };
    wf_float_mode mode = _mm_getcsr();
    _mm_setcsr(EXCEPTIONS_MASKED | FLUSH_RESULTS | FLUSH_OPERANDS);
    return mode;
}

void wf_float_mode_restore(wf_float_mode mode) {
    _mm_setcsr((unsigned)mode);
}

#elif defined(__aarch64__)

wf_float_mode wf_float_mode_enter(void) {
    const wf_float_mode flush_to_zero = 1U << 24;
    wf_float_mode mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    wf_float_mode_restore(flush_to_zero);
    return mode;
}

void wf_float_mode_restore(wf_float_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else

wf_float_mode wf_float_mode_enter(void) {
    return 0;
}

void wf_float_mode_restore(wf_float_mode mode) {
    (void)mode;
}

#endif
