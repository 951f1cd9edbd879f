#include "runtime/histogram.h"

#include "base/memory.h"

enum { KEPT_BITS = 5 }; // the leading one, and those that choose a bin in its octave

void wf_histogram_add(wf_histogram *histogram, uint64_t nanoseconds) {
    size_t dropped = 64 - KEPT_BITS - (size_t)__builtin_clzll(nanoseconds | WF_BINS_AN_OCTAVE);
    size_t bin = dropped * WF_BINS_AN_OCTAVE + (nanoseconds >> dropped);
    histogram->bins[WF_MIN(bin, WF_COUNT(histogram->bins) - 1)]++;
    histogram->count++;
    histogram->most = WF_MAX(histogram->most, nanoseconds);
}

static uint64_t middle_of(size_t bin) {
    size_t dropped = WF_MAX(bin / WF_BINS_AN_OCTAVE, 1) - 1;
    uint64_t kept = bin - dropped * WF_BINS_AN_OCTAVE;
    return (kept << dropped) + ((uint64_t)1 << dropped) / 2;
}

uint64_t wf_histogram_quantile(const wf_histogram *histogram, double share) {
    uint64_t seen = 0;
    for (size_t bin = 0; bin < WF_COUNT(histogram->bins); bin++) {
        seen += histogram->bins[bin];
        if (seen == histogram->count)
            return bin + 1 < WF_COUNT(histogram->bins) ? WF_MIN(middle_of(bin), histogram->most)
                                                       : histogram->most;
        if (seen && (double)seen >= share * (double)histogram->count)
            return middle_of(bin);
    }
    return 0;
}
