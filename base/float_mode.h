// The floating-point modes in which the library computes, whatever mode its caller is in.
// Both round to nearest and trap on nothing.
#ifndef WF_BASE_FLOAT_MODE_H
#define WF_BASE_FLOAT_MODE_H

#include <stdint.h>

typedef uint64_t wf_float_mode;

// Each sets this thread's mode, and returns the one to restore.
// This one flushes denormals, which are up to a hundred times slower than other numbers.
wf_float_mode wf_float_mode_enter(void);
// This one keeps them, as a C program does at its start.
wf_float_mode wf_float_mode_enter_exact(void);

void wf_float_mode_restore(wf_float_mode mode);

static inline void wf_float_mode_leave(const wf_float_mode *mode) {
    wf_float_mode_restore(*mode);
}

// Holds the exact mode until the end of the block. For arithmetic outside of runs.
#define WF_USE_EXACT_FLOATS()                                                                      \
    __attribute__((cleanup(wf_float_mode_leave), unused)) const wf_float_mode wf_outer_mode =      \
        wf_float_mode_enter_exact()

#endif
