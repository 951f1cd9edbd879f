// Embedding tables, for the ops that read and train them.
#ifndef WF_OPS_TABLE_H
#define WF_OPS_TABLE_H

#include "backends/cpu/table.h"
#include "ops/parameter.h"

extern const wf_op wf_embedding_table_op;

// What a WF_TABLE value's `data` points to. A row holds each plane's `dim` floats in turn.
typedef struct {
    wf_table rows;
    size_t dim;
    const char *name;
    const wf_init *init;
    uint64_t random_key;
    float *blank; // a new row, except for its weights if those are random
} wf_embedding_table;

static inline int64_t wf_table_dim(wf_port table) {
    return wf_port_type(table)->shape.dims[1];
}

#endif
