// Counting the shows and clicks of a batch's distinct ids.
#ifndef WF_OPS_CLICK_COUNTS_H
#define WF_OPS_CLICK_COUNTS_H

#include "graph/builder.h"

typedef struct {
    float shows, clicks;
} wf_click_counts;

// These are for a run whose last inputs, from `holders` on, are those of a `distinct`, the label,
// and the bags that the `distinct` took.

// Checks the labels, and lists that of every bag in scratch->weights. It also uses its `positions`.
wf_error *wf_click_label_bags(wf_run *run, size_t holders);
// After that, on the host: gives the counts of each distinct id.
void wf_click_count(const wf_run *run, size_t holders, wf_click_counts *counts);

// In a group, where an owner's `distinct` takes the ids that it was sent: the counts of all ranks
// for each of its ids, as float32 [ids, 2].
wf_port wf_emit_owners_counts(wf_builder *builder, const wf_node *distinct, wf_port label);

#endif
