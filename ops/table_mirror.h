// An embedding_table's copy on a GPU (runtime/mirrors.h). Its rows are numbered as the host's are.
#ifndef WF_OPS_TABLE_MIRROR_H
#define WF_OPS_TABLE_MIRROR_H

#include "backends/gpu_table.h"
#include "ops/table.h"

// What a WF_TABLE value's `data` points to, if the value is on a GPU.
typedef struct {
    wf_gpu_table table;
    const wf_embedding_table *host; // for its settings, since its rows may be out of date
} wf_table_mirror;

extern const wf_mirror_def wf_table_mirror_def;

#endif
