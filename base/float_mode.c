#include "base/float_mode.h"

#if defined(__x86_64__)

#include <xmmintrin.h>

// A mode is MXCSR, and above it the x87 control word, from which strtod takes its rounding.
enum { X87_SHIFT = 32 };
static const wf_float_mode exact = UINT64_C(0x037F) << X87_SHIFT | 0x1F80;
static const wf_float_mode flushing = 0x8040; // of both results and operands

static uint16_t x87_control(void) {
    uint16_t control = 0;
    __asm__ volatile("fnstcw %0" : "=m"(control));
    return control;
}

static wf_float_mode current(void) {
    return (wf_float_mode)x87_control() << X87_SHIFT | _mm_getcsr();
}

void wf_float_mode_restore(wf_float_mode mode) {
    uint16_t control = (uint16_t)(mode >> X87_SHIFT);
    if (control != x87_control())
        __asm__ volatile("fldcw %0" : : "m"(control));
    _mm_setcsr((unsigned)mode);
}

#elif defined(__aarch64__)

static const wf_float_mode exact = 0, flushing = 1U << 24;

static wf_float_mode current(void) {
    wf_float_mode mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

void wf_float_mode_restore(wf_float_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else

#include <fenv.h>

// C itself can set only the rounding.
static const wf_float_mode exact = FE_TONEAREST, flushing = 0;

static wf_float_mode current(void) {
    return (wf_float_mode)fegetround();
}

void wf_float_mode_restore(wf_float_mode mode) {
    fesetround((int)mode);
}

#endif

static wf_float_mode enter(wf_float_mode mode) {
    wf_float_mode outer = current();
    wf_float_mode_restore(mode);
    return outer;
}

wf_float_mode wf_float_mode_enter(void) {
    return enter(exact | flushing);
}

wf_float_mode wf_float_mode_enter_exact(void) {
    return enter(exact);
}
