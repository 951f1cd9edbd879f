// Planning how to go through tensors' axes, which every back end does alike.
#ifndef WF_BACKENDS_STRIDES_H
#define WF_BACKENDS_STRIDES_H

#include <string.h>

#include "backends/tensor.h"

// ---- Walks: a contiguous result in order, along with its places in two strided inputs

enum { WF_WALK_INPUTS = 2 };

// Axes are stored innermost first. A zeroed struct visits one element.
typedef struct {
    int rank;
    size_t dims[WF_MAX_RANK];
    size_t strides[WF_MAX_RANK][WF_WALK_INPUTS]; // in elements
} wf_walk;

// Adds an axis outside the others. It joins the last one where no input tells them apart.
static inline void wf_walk_add_axis(wf_walk *walk, size_t dim, size_t a_stride, size_t b_stride) {
    if (dim == 1)
        return;
    int last = walk->rank - 1;
    if (last >= 0 && a_stride == walk->strides[last][0] * walk->dims[last] &&
        b_stride == walk->strides[last][1] * walk->dims[last]) {
        walk->dims[last] *= dim;
        return;
    }
    walk->dims[walk->rank] = dim;
    walk->strides[walk->rank][0] = a_stride;
    walk->strides[walk->rank][1] = b_stride;
    walk->rank++;
}

static inline size_t wf_broadcast_stride(const wf_shape *shape, int from_end) {
    int axis = shape->rank - from_end;
    return axis < 0 || shape->dims[axis] == 1 ? 0 : wf_shape_span(shape, axis + 1, shape->rank);
}

// The walk over `shape` of two contiguous inputs that broadcast to it. Its steps are 0 or 1.
static inline wf_walk wf_walk_broadcast(const wf_shape *a, const wf_shape *b,
                                        const wf_shape *shape) {
    wf_walk walk;
    memset(&walk, 0, sizeof walk);
    for (int from_end = 1; from_end <= shape->rank; from_end++)
        wf_walk_add_axis(&walk, (size_t)shape->dims[shape->rank - from_end],
                         wf_broadcast_stride(a, from_end), wf_broadcast_stride(b, from_end));
    return walk;
}

// The walk over a result whose axis i is axis order[i] of its one input.
static inline wf_walk wf_walk_transposed(const wf_shape *x, const int64_t *order) {
    wf_walk walk;
    memset(&walk, 0, sizeof walk);
    for (int axis = x->rank - 1; axis >= 0; axis--) {
        int source = (int)order[axis];
        wf_walk_add_axis(&walk, (size_t)x->dims[source], wf_shape_span(x, source + 1, x->rank), 0);
    }
    return walk;
}

// ---- Folds

// Takes [outer, length, inner] to [outer, inner].
typedef struct {
    size_t outer, length, inner;
} wf_fold;

static inline wf_fold wf_fold_along(const wf_shape *shape, int axis) {
    wf_fold fold = {wf_shape_span(shape, 0, axis), (size_t)shape->dims[axis],
                    wf_shape_span(shape, axis + 1, shape->rank)};
    return fold;
}

static inline size_t wf_fold_results(wf_fold fold) {
    return fold.outer * fold.inner;
}

// Plans one fold for each group of adjacent axes, innermost first, and returns how many: at least
// one, and at most WF_MAX_RANK.
static inline size_t wf_plan_folds(const wf_shape *shape, wf_axes axes, wf_fold *folds) {
    size_t count = 0;
    wf_fold next = {1, 1, 1};
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        size_t dim = (size_t)shape->dims[axis];
        if (!wf_axes_have(axes, axis)) {
            next.inner *= dim;
            continue;
        }
        if (count == 0 || !wf_axes_have(axes, axis + 1))
            folds[count++] = next;
        folds[count - 1].length *= dim;
        folds[count - 1].outer = wf_shape_span(shape, 0, axis);
    }
    if (count == 0)
        folds[count++] = next;
    return count;
}

#endif
