#include "runtime/profile/histogram.h"

enum { KEPT_BITS = 5 }; // the leading one, and those that choose a bin in its octave
enum { LAST_BIN = WF_OCTAVES * WF_BINS_AN_OCTAVE - 1 };

wf_error *wf_histogram_add(wf_histogram *histogram, uint64_t nanoseconds, wf_arena *arena) {
    size_t dropped = 64 - KEPT_BITS - (size_t)__builtin_clzll(nanoseconds | WF_BINS_AN_OCTAVE);
    size_t bin = WF_MIN(dropped * WF_BINS_AN_OCTAVE + (nanoseconds >> dropped), LAST_BIN);
    uint64_t **octave = &histogram->octaves[bin / WF_BINS_AN_OCTAVE];
    if (!*octave)
        WF_TRY(WF_ARENA_NEW(arena, octave, WF_BINS_AN_OCTAVE));
    (*octave)[bin % WF_BINS_AN_OCTAVE]++;
    histogram->count++;
    histogram->most = WF_MAX(histogram->most, nanoseconds);
    return NULL;
}

static uint64_t middle_of(size_t bin) {
    size_t dropped = WF_MAX(bin / WF_BINS_AN_OCTAVE, 1) - 1;
    uint64_t kept = bin - dropped * WF_BINS_AN_OCTAVE;
    return (kept << dropped) + ((uint64_t)1 << dropped) / 2;
}

uint64_t wf_histogram_quantile(const wf_histogram *histogram, double share) {
    uint64_t seen = 0;
    for (size_t bin = 0; bin <= LAST_BIN; bin++) {
        const uint64_t *octave = histogram->octaves[bin / WF_BINS_AN_OCTAVE];
        seen += octave ? octave[bin % WF_BINS_AN_OCTAVE] : 0;
        if (seen == histogram->count)
            return bin < LAST_BIN ? WF_MIN(middle_of(bin), histogram->most) : histogram->most;
        if (seen && (double)seen >= share * (double)histogram->count)
            return middle_of(bin);
    }
    return 0;
}
