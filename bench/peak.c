#include "bench/peak.h"

#include <string.h>

#include "base/memory.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum { CHAINS = 12, ROUNDS = 20000 };
static volatile float opaque = 0.5F;

// Defines a function that does nothing but independent multiply-adds, and returns their operations.
#define DEFINE_PEAK(name, bytes, multiply_add)                                                     \
    static double name(void) {                                                                     \
        typedef float vector __attribute__((vector_size(bytes)));                                  \
        vector x[CHAINS], y = (vector){0} + opaque, total = y;                                     \
        _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) x[i] = y + opaque;               \
        for (int round = 0; round < ROUNDS; round++) {                                             \
            _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) x[i] = multiply_add;         \
        }                                                                                          \
        _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) total += x[i];                   \
        for (size_t lane = 0; lane < (bytes) / sizeof(float); lane++)                              \
            opaque = total[lane] / total[lane] / 2;                                                \
        return 2.0 * ROUNDS * CHAINS * (bytes) / sizeof(float);                                    \
    }

#ifdef __aarch64__
DEFINE_PEAK(peak_portable, 16, vfmaq_f32(x[i], y, y))
#else
DEFINE_PEAK(peak_portable, 16, (x[i] * y) + y)
#endif
#ifdef __x86_64__
__attribute__((target("avx2,fma"))) static double peak_avx2(void);
__attribute__((target("avx512f"))) static double peak_avx512(void);
DEFINE_PEAK(peak_avx2, 32, _mm256_fmadd_ps(x[i], y, y))
DEFINE_PEAK(peak_avx512, 64, _mm512_fmadd_ps(x[i], y, y))
#endif

double peak_multiply_adds(const char *table) {
#ifdef __x86_64__
    if (strcmp(table, "avx2") == 0)
        return peak_avx2();
    if (strcmp(table, "avx512") == 0)
        return peak_avx512();
#endif
    (void)table;
    return peak_portable();
}

void peak_stream(const void *memory, size_t bytes) {
    for (size_t at = 0; at < bytes; at += WF_CACHE_LINE)
        (void)((const volatile char *)memory)[at];
}
