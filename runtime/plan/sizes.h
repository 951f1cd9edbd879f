// Estimating, before there is any data, how large a plan's values will be and what work they make.
#ifndef WF_RUNTIME_PLAN_SIZES_H
#define WF_RUNTIME_PLAN_SIZES_H

#include "runtime/plan/plan.h"

// What stands for lengths that nothing gives: a batch's rows, and any later axis. A bag is taken to
// hold one entry, and a batch's ids to be all distinct.
enum { WF_ASSUMED_ROWS = 256, WF_ASSUMED_LENGTH = 16 };

// Fills in the estimate's sizes and rows, and each step's work.
wf_error *wf_estimate_sizes(wf_plan *plan);

// What would cross between the host and a GPU: the value or, for pointers, their rows.
double wf_crossing_bytes(const wf_node *producer, size_t output, const wf_value_size *size);

#endif
