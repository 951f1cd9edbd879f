// The tables of kernels that this build holds. kernels.c decides which of them the CPU can run.
#ifndef WF_BACKENDS_CPU_INSTRUCTION_SETS_H
#define WF_BACKENDS_CPU_INSTRUCTION_SETS_H

#include "backends/cpu/kernels.h"

#ifdef __x86_64__
extern const wf_cpu_kernels wf_cpu_kernels_avx512;
extern const wf_cpu_kernels wf_cpu_kernels_avx2;
#endif
extern const wf_cpu_kernels wf_cpu_kernels_portable;
extern const wf_cpu_kernels wf_cpu_kernels_reference;

#endif
