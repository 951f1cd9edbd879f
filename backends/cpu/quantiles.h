// Quantiles of a stream of floats, in memory that grows with the logarithm of its length.
//
// Level h holds values that each stand for 2^h of the stream's. A full level is sorted, and every
// second value moves up. Nothing is random, so the result depends on the sequence alone. It is
// exact until the first level fills; after that a rank is off by at most count / WF_SKETCH_WIDTH
// for each level that has filled.
#ifndef WF_BACKENDS_CPU_QUANTILES_H
#define WF_BACKENDS_CPU_QUANTILES_H

#include <stdint.h>

#include "base/error.h"

enum { WF_SKETCH_WIDTH = 4096 };

// A zeroed struct is empty.
typedef struct {
    uint64_t count;
    struct wf_sketch_level *levels;
    size_t level_count, level_capacity;
} wf_sketch;

// `value` is not NaN.
wf_error *wf_sketch_add(wf_sketch *sketch, float value);
void wf_sketch_free(wf_sketch *sketch);

// Gives the `buckets` - 1 boundaries that cut a sketch with values into equal parts. Where one
// value fills several parts, their boundaries lie just above it, so that it has a bucket to itself.
void wf_sketch_cut(wf_sketch *sketch, size_t buckets, float *boundaries);

// How many of the ascending boundaries are at most x. NaN is above them all.
static inline size_t wf_bucket_of(const float *boundaries, size_t count, float x) {
    size_t first = 0;
    for (; count > 1; count -= count / 2)
        first += x < boundaries[first + count / 2 - 1] ? 0 : count / 2;
    return first + (count == 1 && !(x < boundaries[first]));
}

#endif
