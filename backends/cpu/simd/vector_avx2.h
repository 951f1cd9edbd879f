// The primitives of vector.h in AVX2 with FMA.
#ifndef WF_BACKENDS_CPU_SIMD_VECTOR_AVX2_H
#define WF_BACKENDS_CPU_SIMD_VECTOR_AVX2_H

#include <immintrin.h>

#define WF_SIMD(name) wf_cpu_##name##_avx2
#define WF_SIMD_NAME "avx2"
enum { WF_LANES = 8, WF_REGISTERS = 16 };

typedef float wf_vec __attribute__((vector_size(32)));
typedef int32_t wf_ints __attribute__((vector_size(32)));
typedef uint32_t wf_bits __attribute__((vector_size(32)));

WF_INLINE wf_vec wf_vec_splat(float x) {
    return _mm256_set1_ps(x);
}

WF_INLINE __m256i wf_vec_tail_mask(size_t lanes) {
    return (__m256i)((wf_ints){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)lanes);
}

WF_INLINE wf_vec wf_vec_load_tail(const float *x, size_t lanes) {
    return _mm256_maskload_ps(x, wf_vec_tail_mask(lanes));
}

WF_INLINE void wf_vec_store_tail(float *y, wf_vec v, size_t lanes) {
    _mm256_maskstore_ps(y, wf_vec_tail_mask(lanes), v);
}

WF_INLINE wf_vec wf_vec_fma(wf_vec a, wf_vec b, wf_vec c) {
    return _mm256_fmadd_ps(a, b, c);
}

WF_INLINE wf_vec wf_vec_max(wf_vec a, wf_vec b) {
    return _mm256_max_ps(a, b);
}

WF_INLINE wf_vec wf_vec_min(wf_vec a, wf_vec b) {
    return _mm256_min_ps(a, b);
}

WF_INLINE wf_vec wf_vec_sqrt(wf_vec x) {
    return _mm256_sqrt_ps(x);
}

// A shuffle works within 128-bit halves, and so leaves its two middle quarters swapped.
WF_INLINE wf_vec wf_vec_swap_middle(wf_vec x) {
    return (wf_vec)_mm256_permute4x64_pd((__m256d)x, _MM_SHUFFLE(3, 1, 2, 0));
}

WF_INLINE wf_vec wf_vec_evens(wf_vec a, wf_vec b) {
    return wf_vec_swap_middle(_mm256_shuffle_ps(a, b, _MM_SHUFFLE(2, 0, 2, 0)));
}

WF_INLINE wf_vec wf_vec_odds(wf_vec a, wf_vec b) {
    return wf_vec_swap_middle(_mm256_shuffle_ps(a, b, _MM_SHUFFLE(3, 1, 3, 1)));
}

#endif
