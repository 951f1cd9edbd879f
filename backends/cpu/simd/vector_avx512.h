// The primitives of vector.h in AVX-512.
#ifndef WF_BACKENDS_CPU_SIMD_VECTOR_AVX512_H
#define WF_BACKENDS_CPU_SIMD_VECTOR_AVX512_H

#ifndef WF_SIMD_EMULATED // by the tests, which then supply these
#include <immintrin.h>

#define WF_SIMD(name) wf_cpu_##name##_avx512
#define WF_SIMD_NAME "avx512"
#endif

enum { WF_LANES = 16, WF_REGISTERS = 32 };

typedef float wf_vec __attribute__((vector_size(64)));
typedef int32_t wf_ints __attribute__((vector_size(64)));
typedef uint32_t wf_bits __attribute__((vector_size(64)));

WF_INLINE wf_vec wf_vec_splat(float x) {
    return _mm512_set1_ps(x);
}

WF_INLINE wf_vec wf_vec_load_tail(const float *x, size_t lanes) {
    return _mm512_maskz_loadu_ps((__mmask16)((1U << lanes) - 1), x);
}

WF_INLINE void wf_vec_store_tail(float *y, wf_vec v, size_t lanes) {
    _mm512_mask_storeu_ps(y, (__mmask16)((1U << lanes) - 1), v);
}

WF_INLINE wf_vec wf_vec_fma(wf_vec a, wf_vec b, wf_vec c) {
    return _mm512_fmadd_ps(a, b, c);
}

WF_INLINE wf_vec wf_vec_max(wf_vec a, wf_vec b) {
    return _mm512_max_ps(a, b);
}

WF_INLINE wf_vec wf_vec_min(wf_vec a, wf_vec b) {
    return _mm512_min_ps(a, b);
}

WF_INLINE wf_vec wf_vec_sqrt(wf_vec x) {
    return _mm512_sqrt_ps(x);
}

WF_INLINE wf_vec wf_vec_evens(wf_vec a, wf_vec b) {
    const wf_ints evens = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return _mm512_permutex2var_ps(a, (__m512i)evens, b);
}

WF_INLINE wf_vec wf_vec_odds(wf_vec a, wf_vec b) {
    const wf_ints odds = {1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31};
    return _mm512_permutex2var_ps(a, (__m512i)odds, b);
}

#endif
