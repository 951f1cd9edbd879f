// The mean of the exact AUCs of groups of rows, each weighted by its rows. Groups with one class do
// not count. Every row is kept, and the value does not depend on their order or batches.
#ifndef WF_BACKENDS_CPU_GROUPED_AUC_H
#define WF_BACKENDS_CPU_GROUPED_AUC_H

#include <stdint.h>

#include "base/memory.h"

// The score is not NaN, and the label, in [0, 1], is the row's share of a positive.
typedef struct {
    uint64_t group;
    float score, label;
} wf_grouped_row;

// A zeroed struct has seen no rows.
typedef struct {
    wf_buffer rows, spare;
    size_t count;
    size_t sorted; // how many of the first rows are in order
} wf_grouped_auc;

// Makes room for `count` more rows.
wf_error *wf_grouped_auc_reserve(wf_grouped_auc *auc, size_t count);
void wf_grouped_auc_add(wf_grouped_auc *auc, const wf_grouped_row *rows, size_t count);
// Sorts the rows that were added since, which makes the next value or preview cheaper.
void wf_grouped_auc_settle(wf_grouped_auc *auc);
// NaN until some group has both classes.
double wf_grouped_auc_value(wf_grouped_auc *auc);
// The value that adding `rows` would give.
wf_error *wf_grouped_auc_preview(const wf_grouped_auc *auc, const wf_grouped_row *rows,
                                 size_t count, wf_buffer *scratch, double *value);
void wf_grouped_auc_free(wf_grouped_auc *auc);

#endif
