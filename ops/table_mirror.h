// A table's copy on a GPU (runtime/gpu/mirrors.h). Its rows are numbered as the host's are.
#ifndef WF_OPS_TABLE_MIRROR_H
#define WF_OPS_TABLE_MIRROR_H

#include "backends/gpu_table.h"
#include "ops/table.h"

// What a WF_TABLE value's `data` points to, if the value is on a GPU.
typedef struct {
    wf_gpu_table table;
    const wf_embedding_table *host; // for its settings, since its rows may be out of date

    // Only in a click table, whose heads are `table`.
    wf_gpu_table vectors;
    int64_t steps;   // of its clock
    wf_buffer added; // pinned: two int32, for the heads and the vectors that the step in hand adds
} wf_table_mirror;

// The `run` hook on a GPU of both kinds of table.
wf_error *wf_table_output_mirror(wf_run *run);

extern const wf_mirror_def wf_table_mirror_def;

#endif
