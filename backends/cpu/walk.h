// Following a wf_walk, a stretch at a time.
#ifndef WF_BACKENDS_CPU_WALK_H
#define WF_BACKENDS_CPU_WALK_H

#include "backends/strides.h"
#include "base/parallel.h"

// Consecutive elements of the result. In each input they lie `step` apart, starting at `from`.
typedef struct {
    size_t at, count;
    size_t from[WF_WALK_INPUTS], step[WF_WALK_INPUTS];
} wf_stretch;

typedef void wf_stretch_fn(void *context, const wf_stretch *stretch);

// Covers the result's elements from `begin` to `end`, on this thread.
void wf_walk_range(const wf_walk *walk, size_t begin, size_t end, wf_stretch_fn *visit,
                   void *context);
// Covers them all, in any order and on any threads.
void wf_walk_all(const wf_walk *walk, wf_workers *workers, wf_stretch_fn *visit, void *context);

#endif
