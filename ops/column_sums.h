// Sums down the columns of all ranks' rows, by which they normalize a batch as one process would.
#ifndef WF_OPS_COLUMN_SUMS_H
#define WF_OPS_COLUMN_SUMS_H

#include "graph/builder.h"

// For two float tensors of one shape, whose last axis is the columns.
wf_port wf_emit_column_sums(wf_builder *builder, wf_port a, wf_port b);

// These read that value.
size_t wf_column_rows(const wf_value *sums);

typedef struct {
    double of_a, of_product;
} wf_column_means;

wf_column_means wf_column_means_at(const wf_value *sums, size_t column);

#endif
