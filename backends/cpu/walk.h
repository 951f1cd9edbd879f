// Visiting a contiguous result in order, along with its places in two strided inputs.
#ifndef WF_BACKENDS_CPU_WALK_H
#define WF_BACKENDS_CPU_WALK_H

#include "base/parallel.h"
#include "base/value.h"

enum { WF_WALK_INPUTS = 2 };

// Axes are stored innermost first. A zeroed struct visits one element.
typedef struct {
    int rank;
    size_t dims[WF_MAX_RANK];
    size_t strides[WF_MAX_RANK][WF_WALK_INPUTS]; // in elements
} wf_walk;

// Adds an axis outside the others. It joins the last one where no input tells them apart.
void wf_walk_add_axis(wf_walk *walk, size_t dim, size_t a_stride, size_t b_stride);

// The walk over `shape` of two contiguous inputs that broadcast to it. Its steps are 0 or 1.
wf_walk wf_walk_broadcast(const wf_shape *a, const wf_shape *b, const wf_shape *shape);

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
