// The tables of kernels that this build holds. kernels.c decides which of them the CPU can run.
#ifndef WF_BACKENDS_CPU_INSTRUCTION_SETS_H
#define WF_BACKENDS_CPU_INSTRUCTION_SETS_H

#include "backends/cpu/kernels.h"

extern const wf_cpu_kernels wf_cpu_kernels_reference;

#endif
