#include "backends/cpu/narrow.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { DROPPED_BITS = 23 - 10, EXPONENT_GAP = 127 - 15, FP16_SIGN = 0x8000 };

// `size` is from 0 to below the point at which it would round to infinity.
static uint16_t fp16_of_size(float size) {
    if (size < 0x1p-14F) // Subnormals are the multiples of 2^-24.
        return (uint16_t)rintf(size * 0x1p24F);
    uint32_t bits = 0;
    memcpy(&bits, &size, sizeof bits);
    bits += (1U << (DROPPED_BITS - 1)) - 1 + (bits >> DROPPED_BITS & 1);
    return (uint16_t)((bits >> DROPPED_BITS) - (EXPONENT_GAP << 10));
}

bool wf_narrow_to_fp16(const float *x, uint16_t *y, size_t n) {
    static const float overflow = 65520;
    for (size_t i = 0; i < n; i++) {
        if (!(fabsf(x[i]) < overflow))
            return false;
        y[i] = (uint16_t)((signbit(x[i]) ? FP16_SIGN : 0) | fp16_of_size(fabsf(x[i])));
    }
    return true;
}

float wf_int8_scale(const float *x, size_t n) {
    // Never a subnormal scale, which would be coarse, or be flushed to zero.
    float largest = FLT_MIN * INT8_MAX;
    for (size_t i = 0; i < n; i++)
        largest = fabsf(x[i]) > largest ? fabsf(x[i]) : largest;
    return largest / INT8_MAX;
}

void wf_narrow_to_int8(const float *x, int8_t *y, size_t n) {
    float scale = wf_int8_scale(x, n);
    for (size_t i = 0; i < n; i++)
        y[i] = (int8_t)rintf(x[i] / scale);
}
