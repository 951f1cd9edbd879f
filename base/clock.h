// Measuring how long something takes.
#ifndef WF_BASE_CLOCK_H
#define WF_BASE_CLOCK_H

#include <time.h>

// Since some fixed moment. It never goes back.
static inline double wf_clock_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

#endif
