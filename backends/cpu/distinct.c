#include "backends/cpu/distinct.h"

#include <string.h>

size_t wf_distinct_slot_count(size_t count) {
    size_t slots = 16;
    while (slots < 2 * count)
        slots *= 2;
    return slots;
}

// A buffer is often in another core's cache, or in none. Scattered stores would wait for its lines
// one by one, while stores in order fetch many at once.
static void claim_lines(void *buffer, size_t bytes) {
    memset(buffer, 0, bytes);
}

// One round of the search for each id's first entry, among `entries` or, if that is NULL, all. The
// entries are written to their slots backwards, so that a slot ends with its earliest. Those who
// find another id there are listed in `left`, and their number is returned.
//
// Whether an id is new cannot be predicted, so this branches on no id, as probing would have to.
__attribute__((always_inline)) static inline size_t
find_firsts(const uint64_t *ids, const int32_t *entries, size_t count, uint64_t multiplier,
            int32_t *restrict slots, int32_t *restrict firsts, int32_t *left) {
    int shift = 64 - __builtin_ctzl(wf_distinct_slot_count(count));
    for (size_t i = count; i-- > 0;) {
        int32_t e = entries ? entries[i] : (int32_t)i;
        slots[ids[e] * multiplier >> shift] = e;
    }
    size_t left_count = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t e = entries ? entries[i] : (int32_t)i;
        int32_t first = firsts[e] = slots[ids[e] * multiplier >> shift];
        left[left_count] = e;
        left_count += ids[first] != ids[e];
    }
    return left_count;
}

size_t wf_distinct_find(const uint64_t *ids, size_t count, int32_t *slots, uint64_t *found,
                        int32_t *index) {
    int32_t *left = (int32_t *)(void *)found; // which is not needed yet
    claim_lines(slots, wf_distinct_slot_count(count) * sizeof *slots);
    size_t left_count = find_firsts(ids, NULL, count, 0x9E3779B97F4A7C15U, slots, index, left);
    for (uint64_t round = 1; left_count; round++)
        left_count = find_firsts(ids, left, left_count, wf_mix64(round) | 1, slots, index, left);
    int32_t distinct = 0;
    for (size_t e = 0; e < count; e++) {
        int32_t first = index[e];
        found[distinct] = ids[e];
        index[e] = distinct;
        index[e] = index[first];
        distinct += (size_t)first == e;
    }
    return (size_t)distinct;
}

size_t wf_distinct_find_wide(const wf_id128 *ids, size_t count, int32_t *slots, wf_id128 *found,
                             int32_t *index) {
    size_t last = wf_distinct_slot_count(count) - 1;
    memset(slots, 0, (last + 1) * sizeof *slots);
    int32_t distinct = 0;
    for (size_t e = 0; e < count; e++) {
        size_t slot = wf_mix64(wf_id128_fold(ids[e])) & last;
        while (slots[slot] && memcmp(&found[slots[slot] - 1], &ids[e], sizeof *ids) != 0)
            slot = (slot + 1) & last;
        if (!slots[slot]) {
            found[distinct++] = ids[e];
            slots[slot] = distinct;
        }
        index[e] = slots[slot] - 1;
    }
    return (size_t)distinct;
}

// Turns counts[i + 1] into the start of item i. Taking places with counts[i + 1]++ then leaves
// counts[i] at the start of item i, for every i up to and including `items`.
static void counts_to_starts(int32_t *counts, size_t items) {
    int32_t start = 0;
    for (size_t i = 1; i <= items; i++) {
        int32_t count = counts[i];
        counts[i] = start;
        start += count;
    }
}

void wf_distinct_group(const uint64_t *ids, size_t count, uint64_t *grouped,
                       int32_t starts[WF_PARTITIONS + 1], int32_t *moved) {
    memset(starts, 0, (WF_PARTITIONS + 1) * sizeof *starts);
    for (size_t u = 0; u < count; u++) {
        moved[u] = (int32_t)wf_id_partition(ids[u]);
        starts[moved[u] + 1]++;
    }
    counts_to_starts(starts, WF_PARTITIONS);
    claim_lines(grouped, count * sizeof *grouped);
    for (size_t u = 0; u < count; u++) {
        moved[u] = starts[moved[u] + 1]++;
        grouped[moved[u]] = ids[u];
    }
}

void wf_holders_begin(const wf_holders *holders, const int32_t *index, size_t entries,
                      size_t distinct) {
    memset(holders->offsets, 0, (distinct + 1) * sizeof(int32_t));
    for (size_t e = 0; e < entries; e++)
        holders->offsets[index[e] + 1]++;
    counts_to_starts(holders->offsets, distinct);
    claim_lines(holders->bags, entries * sizeof *holders->bags);
}

void wf_holders_add(const wf_holders *holders, const int32_t *index, const wf_bags *bags,
                    size_t first_bag) {
    size_t e = 0;
    for (size_t bag = 0; bag < bags->count; bag++) {
        for (size_t end = bags->offsets ? (size_t)bags->offsets[bag + 1] : bag + 1; e < end; e++) {
            int32_t place = holders->offsets[index[e] + 1]++;
            holders->bags[place] = (int32_t)(first_bag + bag);
            if (holders->weights)
                holders->weights[place] = bags->weights ? bags->weights[e] : 1;
        }
    }
}
