// Comparing elements, and choosing among them. Inputs broadcast to the result's shape.
#ifndef WF_BACKENDS_CPU_COMPARE_H
#define WF_BACKENDS_CPU_COMPARE_H

#include "backends/cpu/tensor.h"

// y = 1 where a stands to b in one of `relations`, and 0 elsewhere.
void wf_tensor_compare(wf_cpu cpu, unsigned relations, wf_dtype dtype, wf_operand a, wf_operand b,
                       float *y, const wf_shape *shape);

// Copies x's elements of `size` bytes to y where whether the float32 condition is non-zero equals
// `when`. The rest of y is left as it is.
void wf_tensor_copy_where(wf_cpu cpu, wf_operand condition, bool when, size_t size, wf_operand x,
                          void *y, const wf_shape *shape);

// y = 1 where a query may see a key, and 0 elsewhere.
void wf_tensor_mark_visible(wf_cpu cpu, const wf_visibility *visibility, float *y);

#endif
