// Elementary functions of vectors, each within a few ulp over its whole range.
// The polynomials are minimax fits, with the highest power first.
#ifndef WF_BACKENDS_CPU_SIMD_FUNCTIONS_H
#define WF_BACKENDS_CPU_SIMD_FUNCTIONS_H

#include <float.h>
#include <math.h>

#include "backends/cpu/simd/vector.h"
#include "base/memory.h"

// ln 2 in two parts. The first is so short that its product with an exponent is exact.
#define WF_LN2_HIGH 0x1.62E4p-1F
#define WF_LN2_LOW 1.4286068e-6F

enum { WF_MANTISSA_BITS = FLT_MANT_DIG - 1, WF_EXPONENT_BIAS = FLT_MAX_EXP - 1 };

WF_INLINE wf_vec wf_vec_polynomial(wf_vec x, const float *coefficients, size_t count) {
    wf_vec y = wf_vec_splat(coefficients[0]);
    WF_UNROLL
    for (size_t i = 1; i < count; i++)
        y = wf_vec_fma(y, x, wf_vec_splat(coefficients[i]));
    return y;
}

// NaN passes through.
WF_INLINE wf_vec wf_vec_clamp(wf_vec x, float low, float high) {
    return wf_vec_min(wf_vec_splat(high), wf_vec_max(wf_vec_splat(low), x));
}

WF_INLINE wf_vec wf_vec_relu(wf_vec x) {
    return wf_vec_max(wf_vec_zero(), x);
}

// 1 above 0, NaN at NaN, and otherwise 0.
WF_INLINE wf_vec wf_vec_step(wf_vec x) {
    return wf_vec_select(x > 0, wf_vec_splat(1), wf_vec_relu(x));
}

WF_INLINE wf_vec wf_vec_power_of_two(wf_ints exponent) {
    return (wf_vec)(((wf_bits)exponent + WF_EXPONENT_BIAS) << WF_MANTISSA_BITS);
}

// Splits exp(x) into 2^exponent * (1 + result).
WF_INLINE wf_vec wf_vec_exp_parts(wf_vec x, wf_ints *exponent) {
    static const float series[] = {0.001394719F, 0.0083666695F, 0.041666273F, 0.16666542F, 0.5F};
    // Adding this rounds to an integer, and leaves it in the low bits.
    const wf_vec rounder = wf_vec_splat(0x1.8p23F);
    wf_vec rounded = wf_vec_fma(x, wf_vec_splat((float)M_LOG2E), rounder);
    *exponent = (wf_ints)((wf_bits)rounded - (wf_bits)rounder);
    wf_vec n = rounded - rounder;
    wf_vec r = wf_vec_fma(n, wf_vec_splat(-WF_LN2_HIGH), x);
    r = wf_vec_fma(n, wf_vec_splat(-WF_LN2_LOW), r);
    return wf_vec_fma(r * r, wf_vec_polynomial(r, series, WF_COUNT(series)), r);
}

WF_INLINE wf_vec wf_vec_exp(wf_vec x) {
    wf_ints exponent;
    wf_vec y = wf_vec_exp_parts(wf_vec_clamp(x, -105, 89), &exponent) + 1;
    // Scaling in two steps overflows and underflows just where exp does.
    wf_ints half = exponent >> 1;
    return y * wf_vec_power_of_two(half) * wf_vec_power_of_two(exponent - half);
}

WF_INLINE wf_vec wf_vec_sigmoid(wf_vec x) {
    wf_vec small = wf_vec_exp(-wf_vec_abs(x));
    return wf_vec_select(x < 0, small, wf_vec_splat(1)) / (small + 1);
}

WF_INLINE wf_vec wf_vec_tanh(wf_vec x) {
    wf_ints exponent;
    wf_vec part = wf_vec_exp_parts(wf_vec_min(wf_vec_splat(20), 2 * wf_vec_abs(x)), &exponent);
    wf_vec scale = wf_vec_power_of_two(exponent);
    wf_vec exp_less_1 = wf_vec_fma(part, scale, scale - 1);
    return wf_vec_with_sign(exp_less_1 / (exp_less_1 + 2), x);
}

// log(x / 2^shift), for x that is finite, positive and not denormal.
WF_INLINE wf_vec wf_vec_log_normal(wf_vec x, wf_ints shift) {
    static const float series[] = {-0.07823198F, 0.13004771F,  -0.13208838F,
                                   0.1416348F,   -0.16611147F, 0.20003015F,
                                   -0.25001523F, 0.33333308F,  -0.49999988F};
    // x = 2^exponent * (1 + r), with 1 + r between √½ and √2.
    wf_bits above_root = (wf_bits)x - (wf_bits)wf_vec_splat((float)M_SQRT1_2);
    wf_ints exponent = (wf_ints)above_root >> WF_MANTISSA_BITS;
    wf_vec r = (wf_vec)((wf_bits)x - ((wf_bits)exponent << WF_MANTISSA_BITS)) - 1;
    wf_vec n = wf_vec_from_ints(exponent - shift);
    wf_vec y = wf_vec_fma(r * r, wf_vec_polynomial(r, series, WF_COUNT(series)), n * WF_LN2_LOW);
    return wf_vec_fma(n, wf_vec_splat(WF_LN2_HIGH), y + r);
}

WF_INLINE wf_vec wf_vec_log(wf_vec x) {
    wf_ints denormal = x < FLT_MIN;
    wf_vec y = wf_vec_log_normal(wf_vec_select(denormal, x * 0x1p24F, x), denormal & 24);
    y = wf_vec_select(x < INFINITY, y, x);
    y = wf_vec_select(x < 0, wf_vec_splat(NAN), y);
    return wf_vec_select(x == 0, wf_vec_splat(-INFINITY), y);
}

// log(1 + x), for x that is not negative.
WF_INLINE wf_vec wf_vec_log1p(wf_vec x) {
    wf_vec sum = x + 1;
    wf_vec rounded_away = x - (sum - 1);
    wf_vec y = wf_vec_log_normal(sum, (wf_ints){0}) + rounded_away / sum;
    return wf_vec_select(x < INFINITY, y, x);
}

#endif
