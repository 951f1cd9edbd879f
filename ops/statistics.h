// What the ops that fit statistics to each column of their input share.
#ifndef WF_OPS_STATISTICS_H
#define WF_OPS_STATISTICS_H

#include <stdatomic.h>

#include "ops/saved.h"

// The first member of such an op's state.
typedef struct {
    float *table;      // a row for each column
    atomic_bool ready; // after which `table` never changes
} wf_statistics;

// Checks that the node can be fitted, and gives the length of the last axis of input 0. A vector or
// scalar is one column.
wf_error *wf_statistics_infer(const wf_node *node, size_t *columns);

// Makes room for a table of `shape`, and fills it if `saved` is not NULL and holds the `part`.
wf_error *wf_statistics_create(wf_statistics *statistics, const wf_node *node, const char *part,
                               const wf_shape *shape, const wf_tensor_file *saved);
wf_error *wf_statistics_save(const wf_statistics *statistics, const wf_node *node, const char *part,
                             const wf_shape *shape, wf_tensor_writer *writer);

// A wf_fit_def.is_pending.
bool wf_statistics_pending(const void *state);
wf_error *wf_statistics_check_batch(const wf_value *batch);
// `rows` is how many the pass has seen.
wf_error *wf_statistics_check_rows(uint64_t rows);
wf_error *wf_statistics_check_ready(const wf_statistics *statistics);

#endif
