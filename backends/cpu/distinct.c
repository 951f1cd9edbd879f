#include "backends/cpu/distinct.h"

#include <string.h>

size_t wf_distinct_slot_count(size_t count) {
    size_t slots = 16;
    while (slots < 2 * count)
        slots *= 2;
    return slots;
}

// Whether an id is new cannot be predicted, so nothing here branches on it. An empty slot holds 0,
// and found[0] is made the id sought, so that the search ends at a match either way.
size_t wf_distinct_find(const uint64_t *ids, size_t count, int32_t *slots, uint64_t *found,
                        int32_t *index) {
    size_t last = wf_distinct_slot_count(count) - 1;
    memset(slots, 0, (last + 1) * sizeof *slots);
    int32_t next = 1;
    for (size_t e = 0; e < count; e++) {
        uint64_t id = ids[e];
        found[0] = id;
        size_t slot = wf_mix64(id) & last;
        while (found[slots[slot]] != id)
            slot = (slot + 1) & last;
        int32_t is_new = slots[slot] == 0;
        int32_t place = slots[slot] | (next & -is_new);
        slots[slot] = place;
        found[next] = id;
        next += is_new;
        index[e] = place - 1;
    }
    return (size_t)next - 1;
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

// These buffers were last read by another core. Scattered stores would wait for their cache lines
// one by one, while stores in order fetch many at once.
static void claim_lines(void *buffer, size_t bytes) {
    memset(buffer, 0, bytes);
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
