// Quantiles of any number of durations, in bounded memory and to within about 3%.
#ifndef WF_RUNTIME_PROFILE_HISTOGRAM_H
#define WF_RUNTIME_PROFILE_HISTOGRAM_H

#include <stdint.h>

#include "base/memory.h"

enum { WF_BINS_AN_OCTAVE = 16, WF_OCTAVES = 40 };

// A zeroed struct is empty.
typedef struct {
    uint64_t count, most;
    // The bins of each, or NULL while they are empty. A node's times fall in only a few.
    uint64_t *octaves[WF_OCTAVES];
} wf_histogram;

// `arena` must last as long as the histogram.
wf_error *wf_histogram_add(wf_histogram *histogram, uint64_t nanoseconds, wf_arena *arena);
// The least duration that at least `share` of them do not exceed; 0 if there are none.
uint64_t wf_histogram_quantile(const wf_histogram *histogram, double share);

#endif
