// A table's rows in host memory: an array for ids below a bound, or a growing hash table.
//
// Rows are numbered in order of creation and never move. A hash table's index is cut into
// partitions by the id's hash; each grows alone, and different threads may fill different ones.
#ifndef WF_BACKENDS_CPU_TABLE_H
#define WF_BACKENDS_CPU_TABLE_H

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/parallel.h"

enum { WF_PARTITION_BITS = 5, WF_PARTITIONS = 1 << WF_PARTITION_BITS };

static inline size_t wf_hash_partition(uint64_t hash) {
    return hash >> (64 - WF_PARTITION_BITS);
}

static inline size_t wf_id_partition(uint64_t id) {
    return wf_hash_partition(wf_mix64(id));
}

typedef struct {
    struct wf_bucket *buckets;
    size_t bucket_count; // a power of two
    size_t size;
} wf_partition;

// A zeroed struct is safe to free.
typedef struct {
    size_t stride; // the floats in a row
    bool indexed;
    size_t size;
    float **slabs; // each holds 2^slab_bits rows; an indexed table has one, of all its rows
    size_t slab_count, slab_capacity, slab_bytes;
    unsigned slab_bits;
    wf_partition partitions[WF_PARTITIONS];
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

// Makes room for more[p] new ids in each partition p. Whether or not it fails, the table's contents
// stay as they are, but nothing may use the table meanwhile.
wf_error *wf_table_reserve(wf_table *table, const int32_t more[WF_PARTITIONS], wf_workers *workers);

// Gives the ids, which are reserved for, absent and all of one partition, the rows from `first_row`
// on. The caller fills those rows, and raises table->size past them.
void wf_table_insert(wf_table *table, const uint64_t *ids, size_t count, size_t first_row);

// Fills an empty table with an id for each row, leaving the rows to the caller. Fails on a repeat.
wf_error *wf_table_restore(wf_table *table, const uint64_t *ids, size_t count, wf_workers *workers);

// Sets ids[r] to the id of row r.
void wf_table_list_ids(const wf_table *table, uint64_t *ids);

#endif
