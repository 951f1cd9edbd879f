// How often ids have been seen, in fixed memory: a counting Bloom filter, cut into the partitions
// of a table. Collisions can only raise a count. Counts are halved from time to time, because
// otherwise an endless flow of new ids would fill every counter.
#ifndef WF_BACKENDS_CPU_SIGHTINGS_H
#define WF_BACKENDS_CPU_SIGHTINGS_H

#include "backends/cpu/table.h"

enum { WF_MOST_SIGHTINGS = 255 };

// A zeroed struct is safe to free.
typedef struct {
    uint8_t *counters;
    size_t partition_bytes;
    int first_node;               // for wf_numa_free
    int64_t added[WF_PARTITIONS]; // since the partition was last halved
} wf_sightings;

// The size that wf_sightings_init makes of `bytes`.
size_t wf_sightings_bytes(size_t bytes);
wf_error *wf_sightings_init(wf_sightings *sightings, size_t bytes, const wf_homes *homes);
void wf_sightings_free(wf_sightings *sightings);

unsigned wf_sightings_count(const wf_sightings *sightings, uint64_t id);
// Different threads may add ids of different partitions.
void wf_sightings_add(wf_sightings *sightings, uint64_t id);

#endif
