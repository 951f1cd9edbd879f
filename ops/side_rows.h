// The rows that a lookup reads but that lie nowhere as floats, and so are made on the side: narrow
// ones, and the starting weights of absent ids.
#ifndef WF_OPS_SIDE_ROWS_H
#define WF_OPS_SIDE_ROWS_H

#include "ops/rows.h"
#include "runtime/run.h"

// Has a place for each id.
typedef struct {
    const wf_rows *rows;
    const wf_cpu_kernels *cpu;
    wf_row_room widened; // only if the rows are narrow
    uint64_t *keys;      // these two only if new rows are random
    float *fresh;
} wf_side_rows;

// The rows last as long as the run's output 0. This takes the `data` of its scratch.
wf_error *wf_side_rows_reserve(wf_side_rows *side, wf_run *run, const wf_rows *rows, size_t ids);

// Points found[missing[i]] at that id's starting weights, using the places from `first` on.
void wf_side_rows_start(const wf_side_rows *side, size_t first, const void *ids,
                        const int32_t *missing, size_t count, float **found);

#endif
