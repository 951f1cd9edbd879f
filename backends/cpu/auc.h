// The area under the ROC curve of a stream of rows, in bounded memory.
//
// Rows are counted in buckets of adjacent scores. Each distinct score has its own until there are
// more than WF_AUC_BUCKETS, and then all buckets double in width as often as it takes to fit. The
// buckets, and so the value, depend only on which rows were added, not on their order or batches.
// Only the rounding of sums of weights depends on the order, and that too not on the batches.
#ifndef WF_BACKENDS_CPU_AUC_H
#define WF_BACKENDS_CPU_AUC_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

enum { WF_AUC_BUCKETS = 1 << 17 };

typedef struct {
    struct wf_auc_bucket *buckets; // in order of score
    size_t count;
    unsigned shift; // a bucket spans 2^shift keys
} wf_auc_histogram;

// A zeroed struct has seen no rows.
typedef struct {
    wf_auc_histogram histogram;
    uint64_t *pending; // rows that wait to be sorted and merged in
    size_t pending_count;
    struct wf_auc_bucket *spare_buckets;
    uint64_t *spare_rows;
    struct wf_auc_share *shares; // of the pending rows, if rows have weights
    bool weighted;
    wf_buffer memory; // holds the arrays
} wf_auc;

// No score is NaN, and every label is in [0, 1]. A label is its row's share of a positive.
typedef struct {
    const float *scores, *labels;
    size_t count;
    const float *weights; // finite and not negative; NULL in every batch, or in none
} wf_auc_batch;

// Gets all the memory that wf_auc_add will ever need.
wf_error *wf_auc_reserve(wf_auc *auc, bool weighted);
void wf_auc_add(wf_auc *auc, const wf_auc_batch *batch);
// NaN until both classes have been seen.
double wf_auc_value(wf_auc *auc);
// The value that adding `batch` would give.
wf_error *wf_auc_preview(const wf_auc *auc, const wf_auc_batch *batch, wf_buffer *scratch,
                         double *value);
void wf_auc_free(wf_auc *auc);

#endif
