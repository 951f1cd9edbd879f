// Checking many floats against a bound, on all threads.
#ifndef WF_BACKENDS_CPU_BOUNDS_H
#define WF_BACKENDS_CPU_BOUNDS_H

#include "backends/cpu/kernels.h"

// As cpu->all_within.
bool wf_all_within(const wf_cpu_kernels *cpu, const float *values, size_t count, float limit,
                   wf_workers *workers);

#endif
