// Loops that do nothing but what limits a kernel, for the benchmarks to time.
// `table` names the instruction set, as a table of kernels does.
#ifndef WF_BENCH_PEAK_H
#define WF_BENCH_PEAK_H

#include <stddef.h>

// Does independent multiply-adds for some 100 µs, and returns their floating-point operations.
double peak_multiply_adds(const char *table);

// Loads every cache line of `memory` once.
void peak_stream(const void *memory, size_t bytes);

#endif
