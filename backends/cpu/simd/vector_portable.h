// The primitives of vector.h in the compiler's own 128-bit vectors, for any CPU.
#ifndef WF_BACKENDS_CPU_SIMD_VECTOR_PORTABLE_H
#define WF_BACKENDS_CPU_SIMD_VECTOR_PORTABLE_H

#define WF_SIMD(name) wf_cpu_##name##_portable
#define WF_SIMD_NAME "portable"

#ifdef __aarch64__
#include <arm_neon.h>
enum { WF_LANES = 4, WF_REGISTERS = 32 };
#else
enum { WF_LANES = 4, WF_REGISTERS = 16 };
#endif

typedef float wf_vec __attribute__((vector_size(16)));
typedef int32_t wf_ints __attribute__((vector_size(16)));
typedef uint32_t wf_bits __attribute__((vector_size(16)));

WF_INLINE wf_vec wf_vec_splat(float x) {
    return (wf_vec){x, x, x, x};
}

WF_INLINE wf_vec wf_vec_load_tail(const float *x, size_t lanes) {
    return (wf_vec){lanes > 0 ? x[0] : 0, lanes > 1 ? x[1] : 0, lanes > 2 ? x[2] : 0, 0};
}

WF_INLINE void wf_vec_store_tail(float *y, wf_vec v, size_t lanes) {
    if (lanes > 0)
        y[0] = v[0];
    if (lanes > 1)
        y[1] = v[1];
    if (lanes > 2)
        y[2] = v[2];
}

WF_INLINE wf_vec wf_vec_fma(wf_vec a, wf_vec b, wf_vec c) {
#ifdef __aarch64__
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

WF_INLINE wf_vec wf_vec_max(wf_vec a, wf_vec b) {
    wf_ints greater = a > b;
    return (wf_vec)((greater & (wf_ints)a) | (~greater & (wf_ints)b));
}

WF_INLINE wf_vec wf_vec_min(wf_vec a, wf_vec b) {
    wf_ints less = a < b;
    return (wf_vec)((less & (wf_ints)a) | (~less & (wf_ints)b));
}

WF_INLINE wf_vec wf_vec_sqrt(wf_vec x) {
    return (wf_vec){__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]),
                    __builtin_sqrtf(x[3])};
}

WF_INLINE wf_vec wf_vec_evens(wf_vec a, wf_vec b) {
    return (wf_vec){a[0], a[2], b[0], b[2]};
}

WF_INLINE wf_vec wf_vec_odds(wf_vec a, wf_vec b) {
    return (wf_vec){a[1], a[3], b[1], b[3]};
}

#endif
