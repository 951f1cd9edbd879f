// The rates that this machine can reach just now, against which a profile's are judged.
#ifndef WF_RUNTIME_PROFILE_PEAK_H
#define WF_RUNTIME_PROFILE_PEAK_H

#include "backends/cpu/kernels.h"

typedef struct {
    double flops; // a second, of multiply-adds in registers
    double bytes; // a second, read from memory
} wf_peak;

// Measures both for this many threads at once. They are its own, so that no pool's time is taken.
wf_error *wf_peak_measure(const wf_cpu_kernels *cpu, size_t threads, wf_peak *peak);

#endif
