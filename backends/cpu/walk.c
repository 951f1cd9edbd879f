#include "backends/cpu/walk.h"

// Moves to the start of the next run of the innermost axis, as an odometer would.
static void carry(const wf_walk *walk, size_t *place, size_t *from) {
    for (int axis = 0; axis < walk->rank; axis++) {
        bool wraps = axis == 0 || place[axis] + 1 == walk->dims[axis];
        size_t next = wraps ? 0 : place[axis] + 1;
        for (int input = 0; input < WF_WALK_INPUTS; input++)
            from[input] += (next - place[axis]) * walk->strides[axis][input];
        place[axis] = next;
        if (!wraps)
            return;
    }
}

void wf_walk_range(const wf_walk *walk, size_t begin, size_t end, wf_stretch_fn *visit,
                   void *context) {
    if (walk->rank == 0) {
        visit(context, &(wf_stretch){.count = 1, .step = {1, 1}});
        return;
    }
    wf_stretch stretch = {.at = begin, .step = {walk->strides[0][0], walk->strides[0][1]}};
    size_t place[WF_MAX_RANK] = {0};
    size_t rest = begin;
    for (int axis = 0; rest && axis < walk->rank; axis++) {
        place[axis] = rest % walk->dims[axis];
        rest /= walk->dims[axis];
        for (int input = 0; input < WF_WALK_INPUTS; input++)
            stretch.from[input] += place[axis] * walk->strides[axis][input];
    }
    for (; stretch.at < end; stretch.at += stretch.count) {
        stretch.count = WF_MIN(walk->dims[0] - place[0], end - stretch.at);
        visit(context, &stretch);
        carry(walk, place, stretch.from);
    }
}

typedef struct {
    const wf_walk *walk;
    wf_stretch_fn *visit;
    void *context;
} walk_job;

static void walk_tile(void *context, size_t begin, size_t end) {
    const walk_job *job = context;
    wf_walk_range(job->walk, begin, end, job->visit, job->context);
}

static void walk_in_tiles(wf_workers *workers, size_t grain, walk_job job) {
    size_t count = 1;
    for (int axis = 0; axis < job.walk->rank; axis++)
        count *= job.walk->dims[axis];
    wf_parallel_for(workers, count, grain, walk_tile, &job);
}

void wf_walk_all(const wf_walk *walk, wf_workers *workers, wf_stretch_fn *visit, void *context) {
    walk_in_tiles(workers, wf_grain(1), (walk_job){walk, visit, context});
}

bool wf_walk_has_short_rows(const wf_walk *walk) {
    return walk->rank > 1 && walk->dims[0] > 0 && walk->dims[0] <= WF_SHORT_ROW &&
           walk->strides[0][0] <= 1 && walk->strides[0][1] <= 1;
}

void wf_walk_all_rows(const wf_walk *walk, wf_workers *workers, wf_stretch_fn *visit,
                      void *context) {
    wf_walk outer = {.rank = walk->rank - 1};
    memcpy(outer.dims, walk->dims + 1, (size_t)outer.rank * sizeof *outer.dims);
    memcpy(outer.strides, walk->strides + 1, (size_t)outer.rank * sizeof *outer.strides);
    walk_in_tiles(workers, wf_grain(walk->dims[0]), (walk_job){&outer, visit, context});
}
