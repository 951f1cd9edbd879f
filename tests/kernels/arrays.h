// Arrays for testing kernels, which notice any access outside them.
#ifndef WF_TESTS_KERNELS_ARRAYS_H
#define WF_TESTS_KERNELS_ARRAYS_H

#include <stddef.h>

#include "backends/cpu/kernels.h"

// Loops over AVX-512 as SIMDe emulates it, and the tables that this CPU can run, the reference too.
#define EACH_TABLE(k)                                                                              \
    for (const wf_cpu_kernels *(k) = &wf_cpu_kernels_emulated; (k); (k) = next_table(k))

extern const wf_cpu_kernels wf_cpu_kernels_emulated;

const wf_cpu_kernels *next_table(const wf_cpu_kernels *table);
const wf_cpu_kernels *reference_table(void);

// Room for `count` items that ends at a page that cannot be touched, and follows a pattern that
// arrays_release checks. Every byte is 0xFF, so floats are NaN.
void *array_new(size_t count, size_t size);
// Floats in [low, high). They depend only on the arrays made since the last release.
float *array_random(size_t count, float low, float high);
void arrays_release(void);

// The first index at which the arrays differ by more than tolerance * (1 + |want|), or `count`.
// A tolerance of 0 asks for the same bits. NaN always differs.
size_t array_mismatch(const float *got, const float *want, size_t count, float tolerance);

#endif
