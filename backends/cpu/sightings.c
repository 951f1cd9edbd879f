#include "backends/cpu/sightings.h"

// An id's counters share a cache line. Halving after one sighting for every 16 counters keeps the
// share of new ids that seem to have been seen below 1%.
enum { COUNTERS_AN_ID = 4, COUNTER_BITS = 6, COUNTERS_A_SIGHTING = 16 };

size_t wf_sightings_bytes(size_t bytes) {
    return wf_round_up(bytes, (size_t)WF_PARTITIONS * WF_CACHE_LINE);
}

wf_error *wf_sightings_init(wf_sightings *sightings, size_t bytes, const wf_homes *homes) {
    sightings->partition_bytes = wf_sightings_bytes(bytes) / WF_PARTITIONS;
    sightings->first_node = wf_numa_node_of(homes, 0);
    return wf_numa_alloc_dealt(&sightings->counters, wf_sightings_bytes(bytes), WF_PARTITIONS,
                               homes);
}

void wf_sightings_free(wf_sightings *sightings) {
    wf_numa_free(sightings->counters, WF_PARTITIONS * sightings->partition_bytes,
                 sightings->first_node);
}

static void find_counters(const wf_sightings *sightings, uint64_t id,
                          uint8_t *counters[COUNTERS_AN_ID]) {
    uint64_t hash = wf_mix64(wf_mix64(id));
    size_t lines = WF_MAX(sightings->partition_bytes / WF_CACHE_LINE, 1);
    size_t line = (hash >> (COUNTERS_AN_ID * COUNTER_BITS)) % lines;
    uint8_t *first = sightings->counters + wf_id_partition(id) * sightings->partition_bytes +
                     line * WF_CACHE_LINE;
    for (size_t i = 0; i < COUNTERS_AN_ID; i++, hash >>= COUNTER_BITS)
        counters[i] = first + hash % WF_CACHE_LINE;
}

static unsigned least(uint8_t *const counters[COUNTERS_AN_ID]) {
    unsigned count = WF_MOST_SIGHTINGS;
    for (size_t i = 0; i < COUNTERS_AN_ID; i++)
        count = WF_MIN(count, *counters[i]);
    return count;
}

unsigned wf_sightings_count(const wf_sightings *sightings, uint64_t id) {
    uint8_t *counters[COUNTERS_AN_ID];
    find_counters(sightings, id, counters);
    return least(counters);
}

static void halve_if_due(wf_sightings *sightings, size_t partition) {
    if ((size_t)sightings->added[partition] < sightings->partition_bytes / COUNTERS_A_SIGHTING)
        return;
    uint8_t *counters = sightings->counters + partition * sightings->partition_bytes;
    for (size_t i = 0; i < sightings->partition_bytes; i++)
        counters[i] /= 2;
    sightings->added[partition] = 0;
}

void wf_sightings_add(wf_sightings *sightings, uint64_t id) {
    uint8_t *counters[COUNTERS_AN_ID];
    halve_if_due(sightings, wf_id_partition(id));
    sightings->added[wf_id_partition(id)]++;
    find_counters(sightings, id, counters);
    // Raising only the lowest counters spares the other ids that share the rest.
    unsigned raised = WF_MIN(least(counters) + 1, WF_MOST_SIGHTINGS);
    for (size_t i = 0; i < COUNTERS_AN_ID; i++)
        *counters[i] = (uint8_t)WF_MAX(*counters[i], raised);
}
