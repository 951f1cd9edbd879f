// Comes before each file of backends/cpu/simd/ in the tests' own copy of the AVX-512 kernels, which
// runs on any CPU. SIMDe supplies the intrinsics, but for the few that its version 0.7 lacks.
#ifndef WF_TESTS_KERNELS_AVX512_EMULATION_H
#define WF_TESTS_KERNELS_AVX512_EMULATION_H

#define WF_SIMD_AVX512
#define WF_SIMD_EMULATED
#define WF_SIMD(name) wf_cpu_##name##_emulated
#define WF_SIMD_NAME "emulated avx512"

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#undef __mmask16
#define __mmask16 simde__mmask16
#undef _mm512_maskz_loadu_ps
#define _mm512_maskz_loadu_ps emulated_masked_load
#undef _mm512_mask_storeu_ps
#define _mm512_mask_storeu_ps emulated_masked_store
#undef _mm512_fmadd_ps
#define _mm512_fmadd_ps emulated_fma
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

enum { EMULATED_LANES = 16 };

// As on the hardware, memory outside the mask is not touched.
static inline simde__m512 emulated_masked_load(simde__mmask16 mask, const float *from) {
    float lanes[EMULATED_LANES];
    for (int i = 0; i < EMULATED_LANES; i++)
        lanes[i] = mask >> i & 1 ? from[i] : 0;
    return simde_mm512_loadu_ps(lanes);
}

static inline void emulated_masked_store(float *to, simde__mmask16 mask, simde__m512 v) {
    for (int i = 0; i < EMULATED_LANES; i++)
        if (mask >> i & 1)
            to[i] = v[i];
}

// SIMDe's rounds twice.
static inline simde__m512 emulated_fma(simde__m512 a, simde__m512 b, simde__m512 c) {
    for (int i = 0; i < EMULATED_LANES; i++)
        c[i] = __builtin_fmaf(a[i], b[i], c[i]);
    return c;
}

#endif
