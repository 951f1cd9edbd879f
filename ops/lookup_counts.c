#include "ops/lookup_counts.h"

#include <string.h>

#include "backends/cpu/distinct.h"
#include "base/hash.h"
#include "ops/row_index.h"

enum { SAMPLE = 1024, MOST_SLOTS = 2 * SAMPLE };

// Returns whether the hash is new to the set, which has an empty slot.
static bool insert(uint64_t *slots, size_t last, uint64_t hash) {
    uint64_t mark = hash | 1;
    size_t slot = (hash >> 1) & last;
    while (slots[slot] && slots[slot] != mark)
        slot = (slot + 1) & last;
    bool is_new = !slots[slot];
    slots[slot] = mark;
    return is_new;
}

// Ids are sampled by their hash, so that each is taken with all of its repeats or not at all. The
// salt changes the sample from batch to batch, so that the errors cancel.
wf_table_traffic wf_count_lookups(const uint64_t *ids, bool are_wide, const size_t *numbers,
                                  size_t count) {
    if (count == 0)
        return (wf_table_traffic){0};
    uint64_t slots[MOST_SLOTS], distinct = 0, misses = 0;
    size_t last = wf_distinct_slot_count(WF_MIN(count, SAMPLE)) - 1;
    uint64_t one_in = (count + SAMPLE - 1) / SAMPLE, highest = UINT64_MAX / one_in;
    uint64_t salt = wf_mix64(ids[0] + wf_mix64(ids[count - 1]));
    memset(slots, 0, (last + 1) * sizeof *slots);
    for (size_t i = 0; i < count && distinct < last; i++) {
        uint64_t id = are_wide ? wf_id128_fold(((const wf_id128 *)ids)[i]) : ids[i];
        uint64_t hash = wf_mix64(id ^ salt);
        if (hash <= highest && insert(slots, last, hash)) {
            distinct++;
            misses += numbers[i] == WF_NO_ROW;
        }
    }
    return (wf_table_traffic){.ids = count,
                              .distinct = WF_MIN(distinct * one_in, count),
                              .misses = WF_MIN(misses * one_in, count)};
}
