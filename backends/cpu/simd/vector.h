// The vectors that the tuned kernels are written against. Each file in this folder is compiled once
// for each instruction set: with WF_SIMD_AVX512, with WF_SIMD_AVX2, or with neither.
//
// Arithmetic and comparisons use C's operators. An instruction set's header adds:
//   WF_SIMD(name)          `name`, made unique to the instruction set
//   WF_SIMD_NAME           what its table is called
//   WF_LANES, WF_REGISTERS the floats in a vector, and the vector registers
//   wf_vec, wf_ints, wf_bits   vectors of float, int32_t and uint32_t
//   wf_vec_splat(x)        x in every lane
//   wf_vec_load_tail(x, n), wf_vec_store_tail(y, v, n)   n < WF_LANES floats; other lanes load as 0
//   wf_vec_fma(a, b, c)    a * b + c, fused if the hardware can
//   wf_vec_max(a, b), wf_vec_min(a, b)   b if either is NaN
//   wf_vec_sqrt(x)
//   wf_vec_evens(a, b), wf_vec_odds(a, b)   every other lane of a, then of b
#ifndef WF_BACKENDS_CPU_SIMD_VECTOR_H
#define WF_BACKENDS_CPU_SIMD_VECTOR_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Functions marked so are templates: constant arguments select their code and unroll their loops,
// which keeps their arrays of vectors in registers.
#if !defined(__OPTIMIZE__) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) ||     \
    defined(WF_SIMD_EMULATED)
// Unoptimized, every copy would take its own stack; instrumented or emulated, they take minutes to
// compile.
#define WF_INLINE static inline
#define WF_UNROLL
#elif defined(__clang__)
#define WF_INLINE static inline __attribute__((always_inline))
#define WF_UNROLL _Pragma("clang loop unroll(full)")
#else
#define WF_INLINE static inline __attribute__((always_inline))
#define WF_UNROLL _Pragma("GCC unroll 16")
#endif

#if defined(WF_SIMD_AVX512)
#include "backends/cpu/simd/vector_avx512.h"
#elif defined(WF_SIMD_AVX2)
#include "backends/cpu/simd/vector_avx2.h"
#else
#include "backends/cpu/simd/vector_portable.h"
#endif

enum { WF_LINE_FLOATS = 16 };

// Runs `statement` for each vector of `count` floats, with `at` its first index and `lanes` its
// length. Whole vectors and the tail get separate code from one source, and so the same arithmetic.
#define WF_EACH_VECTOR(count, statement)                                                           \
    do {                                                                                           \
        size_t at = 0;                                                                             \
        for (const size_t lanes = WF_LANES; at + lanes <= (count); at += lanes) {                  \
            statement;                                                                             \
        }                                                                                          \
        if ((count) % WF_LANES) {                                                                  \
            const size_t lanes = (count) % WF_LANES;                                               \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

// The same, with `vectors` whole vectors at a time for as long as there are so many: 4, 2, then 1.
#define WF_EACH_BLOCK(count, statement)                                                            \
    do {                                                                                           \
        size_t at = 0;                                                                             \
        for (const size_t vectors = 4, lanes = WF_LANES; at + 4 * lanes <= (count);                \
             at += 4 * lanes) {                                                                    \
            statement;                                                                             \
        }                                                                                          \
        if ((count)-at >= 2 * (size_t)WF_LANES) {                                                  \
            const size_t vectors = 2, lanes = WF_LANES;                                            \
            statement;                                                                             \
            at += 2 * lanes;                                                                       \
        }                                                                                          \
        if ((count)-at >= WF_LANES) {                                                              \
            const size_t vectors = 1, lanes = WF_LANES;                                            \
            statement;                                                                             \
            at += lanes;                                                                           \
        }                                                                                          \
        if ((count) % WF_LANES) {                                                                  \
            const size_t vectors = 1, lanes = (count) % WF_LANES;                                  \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

enum { WF_BLOCK_VECTORS = 4 };

typedef wf_vec wf_unaligned_vec __attribute__((aligned(sizeof(float)), may_alias));

WF_INLINE wf_vec wf_vec_zero(void) {
    return wf_vec_splat(0);
}

// The first `lanes` floats at x, or a whole vector if that is less. Other lanes are 0.
WF_INLINE wf_vec wf_vec_load(const float *x, size_t lanes) {
    if (lanes >= WF_LANES)
        return *(const wf_unaligned_vec *)x;
    return wf_vec_load_tail(x, lanes);
}

WF_INLINE void wf_vec_store(float *y, wf_vec v, size_t lanes) {
    if (lanes >= WF_LANES)
        *(wf_unaligned_vec *)y = v;
    else
        wf_vec_store_tail(y, v, lanes);
}

// `condition` is the result of a comparison.
WF_INLINE wf_vec wf_vec_select(wf_ints condition, wf_vec yes, wf_vec no) {
    return (wf_vec)((condition & (wf_ints)yes) | (~condition & (wf_ints)no));
}

WF_INLINE wf_vec wf_vec_abs(wf_vec x) {
    return (wf_vec)((wf_bits)x & 0x7FFFFFFFU);
}

// `magnitude`, which is not negative, with the sign of x.
WF_INLINE wf_vec wf_vec_with_sign(wf_vec magnitude, wf_vec x) {
    return (wf_vec)((wf_bits)magnitude | ((wf_bits)x & 0x80000000U));
}

WF_INLINE wf_vec wf_vec_from_ints(wf_ints x) {
    return __builtin_convertvector(x, wf_vec);
}

// Lane i of the result is the sum of the lanes of v[i], taken in the same order for every i.
// Vectors from `count` on are taken as 0, and v is overwritten.
WF_INLINE wf_vec wf_vec_sum_each(wf_vec v[WF_LANES], size_t count) {
    for (size_t i = count; i < WF_LANES; i++)
        v[i] = wf_vec_zero();
    WF_UNROLL
    for (size_t i = 0; i < WF_LANES - 1; i++) {
        // v is a ring: sums of pairs join its end, until one is left.
        wf_vec a = v[2 * i % WF_LANES], b = v[(2 * i + 1) % WF_LANES];
        v[i] = wf_vec_evens(a, b) + wf_vec_odds(a, b);
    }
    return v[WF_LANES - 2];
}

WF_INLINE void wf_vec_transpose(wf_vec v[WF_LANES]) {
    WF_UNROLL
    for (int round = 0; round < __builtin_ctz(WF_LANES); round++) {
        wf_vec dealt[WF_LANES];
        WF_UNROLL
        for (size_t i = 0; i < WF_LANES / 2; i++) {
            dealt[i] = wf_vec_evens(v[2 * i], v[2 * i + 1]);
            dealt[WF_LANES / 2 + i] = wf_vec_odds(v[2 * i], v[2 * i + 1]);
        }
        WF_UNROLL
        for (size_t i = 0; i < WF_LANES; i++)
            v[i] = dealt[i];
    }
}

// A vector whose lanes add up to the dot product of a and b.
WF_INLINE wf_vec wf_vec_dot(const float *a, const float *b, size_t count) {
    wf_vec sum = wf_vec_zero();
    WF_EACH_VECTOR(count,
                   sum = wf_vec_fma(wf_vec_load(a + at, lanes), wf_vec_load(b + at, lanes), sum));
    return sum;
}

#endif
