// The buckets of a hash table's index. Only the table's own files use this.
#ifndef WF_BACKENDS_CPU_TABLE_BUCKET_H
#define WF_BACKENDS_CPU_TABLE_BUCKET_H

#include "backends/cpu/table.h"

enum { WF_BUCKET_SLOTS = 5 };

// One cache line, so that most lookups wait for memory once. `count` marks the slots in use, which
// leaves every 64-bit pattern free to be an id.
typedef struct wf_bucket {
    uint64_t ids[WF_BUCKET_SLOTS];
    uint32_t places[WF_BUCKET_SLOTS];
    uint16_t count;
    // A Bloom filter of the ids that found the bucket full and went on to the next. Without it, a
    // search for an absent id would have to pass every full bucket.
    uint16_t passed;
} wf_bucket;

_Static_assert(sizeof(wf_bucket) == WF_CACHE_LINE, "a bucket is a cache line");

static inline uint16_t wf_bucket_filter_bit(uint64_t hash) {
    return (uint16_t)(1U << ((hash >> 48) & 15));
}

// The bucket that an id comes to after passing `step` others.
static inline wf_bucket *wf_partition_bucket(const wf_partition *partition, uint64_t hash,
                                             size_t step) {
    return &partition->buckets[(hash + step) & (partition->bucket_count - 1)];
}

// A bit for each slot that holds `id`. Hits and misses come in no pattern, so this does not branch.
static inline unsigned wf_bucket_match(const wf_bucket *b, uint64_t id) {
    unsigned equal = (unsigned)(b->ids[0] == id) | (unsigned)(b->ids[1] == id) << 1 |
                     (unsigned)(b->ids[2] == id) << 2 | (unsigned)(b->ids[3] == id) << 3 |
                     (unsigned)(b->ids[4] == id) << 4;
    return equal & ((1U << b->count) - 1);
}

// Returns false if the bucket is full, and the id must go on to the next.
static inline bool wf_bucket_take(wf_bucket *b, uint64_t id, uint64_t hash, uint32_t place) {
    if (b->count == WF_BUCKET_SLOTS) {
        b->passed |= wf_bucket_filter_bit(hash);
        return false;
    }
    b->ids[b->count] = id;
    b->places[b->count++] = place;
    return true;
}

static inline void wf_partition_enter(const wf_partition *partition, uint64_t id, uint32_t place) {
    uint64_t hash = wf_mix64(id);
    for (size_t step = 0;
         !wf_bucket_take(wf_partition_bucket(partition, hash, step), id, hash, place);)
        step++;
}

#endif
