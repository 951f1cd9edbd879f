// Clocks, samples and memory for the serving benchmark, in which every failure ends the process.
#ifndef WF_BENCH_SERVING_MEASURE_H
#define WF_BENCH_SERVING_MEASURE_H

#include "api/weft.h"

_Noreturn void fail(const char *message);
void or_exit(weft_error *error);
// Zeroed, and aligned to a cache line. It lives until the program ends.
void *new_array(size_t count, size_t size);

void pause_for(double seconds);

// A zeroed struct is empty.
typedef struct {
    double *items;
    size_t count, capacity;
} samples;

void samples_add(samples *list, double value);
// Prints a line of JSON with the name, the count, and the least, median, p99 and greatest value.
void samples_report(samples *list, const char *name, size_t rows);

#endif
