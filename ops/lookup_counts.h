// The profiler's counts for a lookup that has not found its distinct ids.
#ifndef WF_OPS_LOOKUP_COUNTS_H
#define WF_OPS_LOOKUP_COUNTS_H

#include "graph/work.h"

// numbers[i] is the row of the ith id, or WF_NO_ROW. Wide ids have two words. Up to 1,024 ids are
// counted exactly. Beyond that it samples, since counting would take about as long as the lookup.
wf_table_traffic wf_count_lookups(const uint64_t *ids, bool are_wide, const size_t *numbers,
                                  size_t count);

#endif
