// Widening the narrow rows of an exported table.
//
// Rows are short, so this works in groups of 8 on every instruction set. It needs no conversion
// instruction, and makes no subnormal float that the CPU's mode could flush.
#include "backends/cpu/simd/table.h"

enum { GROUP = 8 };

typedef float floats __attribute__((vector_size(GROUP * sizeof(float))));
typedef int32_t ints __attribute__((vector_size(GROUP * sizeof(int32_t))));
typedef uint32_t words __attribute__((vector_size(GROUP * sizeof(uint32_t))));
typedef int16_t shorts __attribute__((vector_size(GROUP * sizeof(uint16_t))));
typedef int8_t bytes __attribute__((vector_size(GROUP * sizeof(int8_t))));

WF_INLINE void widen_fp16_group(const uint16_t *x, float *y, size_t count) {
    enum { LEAST_NORMAL = 0x400, INFINITE = 0x7C00, EXPONENT_GAP = (127 - 15) << 23 };
    shorts stored = {0};
    memcpy(&stored, x, count * sizeof *x);
    ints halves = __builtin_convertvector(stored, ints);
    ints size = halves & 0x7FFF;
    ints normal = (size << 13) + EXPONENT_GAP + ((size >= INFINITE) & EXPONENT_GAP);
    ints subnormal = (ints)(__builtin_convertvector(size, floats) * 0x1p-24F);
    ints is_normal = size >= LEAST_NORMAL;
    words bits = (words)((is_normal & normal) | (~is_normal & subnormal)) | (words)(halves ^ size)
                                                                                << 16;
    memcpy(y, &bits, count * sizeof *y);
}

void WF_SIMD(widen_fp16)(const uint16_t *x, float *y, size_t n) {
    size_t at = 0;
    for (; at + GROUP <= n; at += GROUP)
        widen_fp16_group(x + at, y + at, GROUP);
    for (; at < n; at++)
        widen_fp16_group(x + at, y + at, 1);
}

void WF_SIMD(widen_int8)(const int8_t *x, float scale, float *y, size_t n) {
    size_t at = 0;
    for (; at + GROUP <= n; at += GROUP) {
        bytes stored;
        memcpy(&stored, x + at, sizeof stored);
        // GCC would go from 8 bits to 32 one lane at a time.
        ints steps = __builtin_convertvector(__builtin_convertvector(stored, shorts), ints);
        floats values = __builtin_convertvector(steps, floats) * scale;
        memcpy(y + at, &values, sizeof values);
    }
    for (; at < n; at++)
        y[at] = (float)x[at] * scale;
}
