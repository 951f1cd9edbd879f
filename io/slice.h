// The consecutive rows of a batch that fall to each of several ranks.
#ifndef WF_IO_SLICE_H
#define WF_IO_SLICE_H

#include "io/format.h"

// How many of `count` things fall to the ranks below `rank`. Lower ranks get the spare ones.
static inline size_t wf_share_before(size_t count, size_t rank, size_t ranks) {
    return count / ranks * rank + WF_MIN(rank, count % ranks);
}

// Narrows a batch to one rank's rows. If `schema` groups rows, a group goes whole to the rank that
// has its first; it may be NULL.
wf_error *wf_records_slice(wf_records *records, size_t rank, size_t ranks, const wf_schema *schema);

#endif
