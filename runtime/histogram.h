// Quantiles of any number of durations, in fixed memory and to within about 3%.
#ifndef WF_RUNTIME_HISTOGRAM_H
#define WF_RUNTIME_HISTOGRAM_H

#include <stdint.h>

enum { WF_BINS_AN_OCTAVE = 16, WF_OCTAVES = 40 };

// A zeroed struct is empty.
typedef struct {
    uint64_t count, most;
    uint64_t bins[WF_OCTAVES * WF_BINS_AN_OCTAVE];
} wf_histogram;

void wf_histogram_add(wf_histogram *histogram, uint64_t nanoseconds);
// The least duration that at least `share` of them do not exceed; 0 if there are none.
uint64_t wf_histogram_quantile(const wf_histogram *histogram, double share);

#endif
