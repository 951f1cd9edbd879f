// Finding a batch's distinct ids, so that each is looked up and updated once.
#ifndef WF_BACKENDS_CPU_DISTINCT_H
#define WF_BACKENDS_CPU_DISTINCT_H

#include "backends/cpu/table.h"

// The int32_t of working memory that wf_distinct_find needs for `count` ids.
size_t wf_distinct_slot_count(size_t count);

// Lists the distinct ids in order of first appearance in `found`, which has room for `count`, sets
// index[e] to the place of ids[e] among them, and returns their number.
size_t wf_distinct_find(const uint64_t *ids, size_t count, int32_t *slots, uint64_t *found,
                        int32_t *index);

// The same for 128-bit ids.
size_t wf_distinct_find_wide(const wf_id128 *ids, size_t count, int32_t *slots, wf_id128 *found,
                             int32_t *index);

// Sorts ids by partition, stably, into `grouped`, where partition p starts at starts[p].
// Sets moved[u] to the new place of ids[u].
void wf_distinct_group(const uint64_t *ids, size_t count, uint64_t *grouped,
                       int32_t starts[WF_PARTITIONS + 1], int32_t *moved);

// The transpose of a batch's bags: for each distinct id, the bags that hold it, in order.
typedef struct {
    int32_t *offsets; // [distinct + 1]
    int32_t *bags;    // [entries]
    float *weights;   // [entries], or NULL if no bag has any
} wf_holders;

// One lookup's bags. NULL `offsets` are bags of one, and NULL `weights` are all 1.
typedef struct {
    size_t count;
    const int32_t *offsets;
    const float *weights;
} wf_bags;

// Start with this, then add each lookup's bags in turn, with `index` at its first entry.
void wf_holders_begin(const wf_holders *holders, const int32_t *index, size_t entries,
                      size_t distinct);
void wf_holders_add(const wf_holders *holders, const int32_t *index, const wf_bags *bags,
                    size_t first_bag);

#endif
