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

enum { WF_SHORT_ROW = 128 }; // elements

// Whether the innermost axis is so short that a visit to each run of it would cost more than the
// work, and its steps are 0 or 1.
bool wf_walk_has_short_rows(const wf_walk *walk);
// wf_walk_all, but the stretches are of whole runs of that axis: `at` and `count` are in such rows.
void wf_walk_all_rows(const wf_walk *walk, wf_workers *workers, wf_stretch_fn *visit,
                      void *context);

// An input of floats, as a stretch of rows reads it.
static inline wf_strided wf_stretch_rows(const wf_walk *walk, const wf_stretch *rows, int input,
                                         const void *data) {
    return (wf_strided){(const float *)data + rows->from[input], rows->step[input],
                        walk->strides[0][input]};
}

#endif
