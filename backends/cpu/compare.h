// Comparing elements, and choosing among them. Inputs broadcast to the result's shape.
#ifndef WF_BACKENDS_CPU_COMPARE_H
#define WF_BACKENDS_CPU_COMPARE_H

#include "backends/cpu/tensor.h"

// How two elements can stand to each other. Only numbers have an order, and NaN is in none.
enum { WF_LESS = 1 << 0, WF_SAME = 1 << 1, WF_GREATER = 1 << 2, WF_UNORDERED = 1 << 3 };

// y = 1 where a stands to b in one of `relations`, and 0 elsewhere.
void wf_tensor_compare(wf_cpu cpu, unsigned relations, wf_dtype dtype, wf_operand a, wf_operand b,
                       float *y, const wf_shape *shape);

// Copies x's elements of `size` bytes to y where whether the float32 condition is non-zero equals
// `when`. The rest of y is left as it is.
void wf_tensor_copy_where(wf_cpu cpu, wf_operand condition, bool when, size_t size, wf_operand x,
                          void *y, const wf_shape *shape);

#endif
