// A table's rows in host memory: an array for ids below a bound, or a growing hash table.
//
// Rows are numbered from 0 without gaps, and move only when others are removed. A hash table's
// index is cut into partitions by the id's hash; each grows alone, and different threads may fill
// different ones.
#ifndef WF_BACKENDS_CPU_TABLE_H
#define WF_BACKENDS_CPU_TABLE_H

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/parallel.h"

enum { WF_MOST_INDEX_BYTES_AN_ID = 32 };
enum { WF_PARTITION_BITS = 5, WF_PARTITIONS = 1 << WF_PARTITION_BITS };

static inline size_t wf_hash_partition(uint64_t hash) {
    return hash >> (64 - WF_PARTITION_BITS);
}

static inline size_t wf_id_partition(uint64_t id) {
    return wf_hash_partition(wf_mix64(id));
}

typedef struct {
    uint64_t high, low;
} wf_id128;

// The 64 bits by which a 128-bit id is indexed. The row holds the whole id, to settle collisions.
static inline uint64_t wf_id128_fold(wf_id128 id) {
    return wf_mix64(id.high) ^ id.low;
}

typedef struct {
    struct wf_bucket *buckets;
    size_t bucket_count; // a power of two
    size_t size;
    char apart[WF_CACHE_LINE - 3 * sizeof(size_t)]; // since different threads fill neighbours
} wf_partition;

// A zeroed struct is safe to free.
typedef struct {
    size_t stride; // the floats in a row
    bool indexed;
    size_t size;
    size_t expected_rows; // if not 0, memory beyond these is not touched until it is needed
    float **slabs;        // each holds 2^slab_bits rows; an indexed table has one, of all its rows
    size_t slab_count, slab_capacity, slab_bytes;
    unsigned slab_bits;
    alignas(WF_CACHE_LINE) wf_partition partitions[WF_PARTITIONS];
} wf_table;

// `rows` makes the table indexed; 0 makes it a hash table.
wf_error *wf_table_init(wf_table *table, size_t stride, size_t rows);
void wf_table_free(wf_table *table);

static inline float *wf_table_row(const wf_table *table, size_t row) {
    size_t within = row & (((size_t)1 << table->slab_bits) - 1);
    return table->slabs[row >> table->slab_bits] + within * table->stride;
}

// ---- Hash tables

// Sets rows[i] to the row of ids[i], or to NULL.
void wf_table_find(const wf_table *table, const uint64_t *ids, size_t count, float **rows);

// The same for 128-bit ids, each of which its row holds `id_at` floats in.
void wf_table_find_wide(const wf_table *table, const wf_id128 *ids, size_t count, size_t id_at,
                        float **rows);

// Makes room for more[p] new ids in each partition p. Whether or not it fails, the table's contents
// stay as they are, but nothing may use the table meanwhile.
wf_error *wf_table_reserve(wf_table *table, const int32_t more[WF_PARTITIONS], wf_workers *workers);

// Gives an absent id, which is reserved for, the row `row`. The caller fills that, and raises
// table->size past it.
void wf_table_insert(wf_table *table, uint64_t id, size_t row);

// Fills an empty table with an id for each row, leaving the rows to the caller. A repeat is an
// error, unless the ids are folded ones.
wf_error *wf_table_restore(wf_table *table, const uint64_t *ids, size_t count, bool folded,
                           wf_workers *workers);

// Removes each row r whose doomed[r] is not 0, and moves the last rows into the gaps. `doomed` is
// overwritten.
void wf_table_remove(wf_table *table, uint32_t *doomed, wf_workers *workers);

// The memory in use by the rows and the index.
size_t wf_table_bytes(const wf_table *table);

// Sets ids[r] to the id of row r.
void wf_table_list_ids(const wf_table *table, uint64_t *ids);

#endif
