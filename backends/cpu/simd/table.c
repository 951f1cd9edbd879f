#include "backends/cpu/simd/table.h"

#include "backends/cpu/instruction_sets.h"

#define MEMBER(name) .name = WF_SIMD(name),

const wf_cpu_kernels WF_SIMD(kernels) = {.name = WF_SIMD_NAME, WF_EACH_KERNEL(MEMBER)};
