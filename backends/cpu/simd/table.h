// The tuned kernels of the instruction set being compiled. kernels.h says what each computes.
#ifndef WF_BACKENDS_CPU_SIMD_TABLE_H
#define WF_BACKENDS_CPU_SIMD_TABLE_H

#include "backends/cpu/kernels.h"
#include "backends/cpu/simd/vector.h"

// Every function in wf_cpu_kernels.
#define WF_EACH_KERNEL(X)                                                                          \
    X(unary)                                                                                       \
    X(unary_gradient)                                                                              \
    X(binary)                                                                                      \
    X(binary_rows)                                                                                 \
    X(copy_rows)                                                                                   \
    X(all_within)                                                                                  \
    X(sum_each_row)                                                                                \
    X(sum_each_column)                                                                             \
    X(sum_column_products)                                                                         \
    X(project_columns)                                                                             \
    X(gate)                                                                                        \
    X(gemm_scratch_bytes)                                                                          \
    X(gemm)                                                                                        \
    X(gemm_packed_floats)                                                                          \
    X(gemm_pack_b)                                                                                 \
    X(fm)                                                                                          \
    X(fm_gradient)                                                                                 \
    X(dot_interaction)                                                                             \
    X(dot_interaction_gradient)                                                                    \
    X(sigmoid_cross_entropy)                                                                       \
    X(sum_bags)                                                                                    \
    X(update)                                                                                      \
    X(update_rows)                                                                                 \
    X(random_rows)                                                                                 \
    X(widen_fp16)                                                                                  \
    X(widen_int8)                                                                                  \
    X(multiply_adds)

#define WF_DECLARE_KERNEL(name) __typeof__(*(wf_cpu_kernels){0}.name) WF_SIMD(name);
WF_EACH_KERNEL(WF_DECLARE_KERNEL)

#endif
