// Rounding rows of floats to fp16 or int8. The kernels widen_fp16 and widen_int8 read them back.
#ifndef WF_BACKENDS_CPU_NARROW_H
#define WF_BACKENDS_CPU_NARROW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Rounds to the nearest, and ties to even. Returns false if a value is beyond fp16's range.
bool wf_narrow_to_fp16(const float *x, uint16_t *y, size_t n);

// The scale at which the largest of these finite values is 127 in size.
float wf_int8_scale(const float *x, size_t n);
// Sets y to the nearest multiples of that scale.
void wf_narrow_to_int8(const float *x, int8_t *y, size_t n);

#endif
