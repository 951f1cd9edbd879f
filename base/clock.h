// Measuring how long something takes.
#ifndef WF_BASE_CLOCK_H
#define WF_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

// Since some fixed moment. It never goes back.
static inline uint64_t wf_clock_nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

// From one reading of that clock to another.
typedef struct {
    uint64_t begin, end;
} wf_interval;

static inline double wf_clock_seconds(void) {
    return (double)wf_clock_nanoseconds() * 1e-9;
}

#endif
