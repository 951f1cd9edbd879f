// A table's rows in host memory: an array for ids below a bound, or a growing hash table.
//
// Rows are numbered from 0 without gaps, and move only when others are removed. A hash table's
// index is cut into partitions by the id's hash; each grows alone, and different threads may fill
// different ones. Partitions are dealt to the table's homes by wf_home_of, and each one's index and
// rows lie in its home's memory.
#ifndef WF_BACKENDS_CPU_TABLE_H
#define WF_BACKENDS_CPU_TABLE_H

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"
#include "base/numa.h"
#include "base/parallel.h"

enum { WF_MOST_INDEX_BYTES_AN_ID = 32 };
enum { WF_PARTITION_BITS = 5, WF_PARTITIONS = 1 << WF_PARTITION_BITS };

static inline size_t wf_hash_partition(uint64_t hash) {
    return hash >> (64 - WF_PARTITION_BITS);
}

static inline size_t wf_id_partition(uint64_t id) {
    return wf_hash_partition(wf_mix64(id));
}

static inline size_t wf_partitions_total(const int32_t counts[WF_PARTITIONS]) {
    size_t total = 0;
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        total += (size_t)counts[p];
    return total;
}

typedef struct {
    uint64_t high, low;
} wf_id128;

// The 64 bits by which a 128-bit id is indexed. The row holds the whole id, to settle collisions.
static inline uint64_t wf_id128_fold(wf_id128 id) {
    return wf_mix64(id.high) ^ id.low;
}

typedef struct {
    alignas(WF_CACHE_LINE) struct wf_bucket *buckets; // apart, as different threads fill neighbours
    size_t bucket_count;                              // a power of two
    size_t size;
    uint32_t first_spare, spares; // see table_slabs.h
    bool is_shelved;              // see table_index.c
} wf_partition;

enum { WF_SHELVES = 5 };

typedef struct {
    wf_partition partitions[WF_PARTITIONS];
    size_t tables; // that use it
    struct wf_shelf {
        char *memory;
        size_t partitions;
    } shelves[WF_SHELVES];
} wf_table_index;

typedef struct {
    size_t slabs;
    size_t first_unused, unused; // the places in the newest that no partition has been given
} wf_home_slabs;

// A zeroed struct is safe to free.
typedef struct {
    size_t stride; // the floats in a row
    bool indexed;
    size_t size;
    uint64_t removed;     // rows, ever
    size_t expected_rows; // if not 0, memory beyond these is not touched until it is needed
    float **slabs;        // each holds 2^slab_bits rows; an indexed table has one, of all its rows
    size_t slab_count, slab_capacity, slab_bytes;
    unsigned slab_bits;
    // These two are NULL unless the table is split (table_slabs.h).
    uint32_t *places;   // by row number
    uint32_t **numbers; // by slab, and then by place in it
    size_t places_capacity, numbers_capacity;
    wf_homes homes;
    wf_home_slabs at_home[WF_MOST_HOMES];
    wf_table_index *index; // of a hash table
    bool follows;          // another table enters the ids; see table_twins.h
    bool was_compared;
} wf_table;

wf_error *wf_table_init(wf_table *table, size_t stride, const wf_homes *homes);
// The rows lie in `shards` equal runs, which are dealt to the homes. If there are fewer of them
// than homes, each home gets an equal run instead.
wf_error *wf_table_init_indexed(wf_table *table, size_t stride, size_t rows, size_t shards,
                                const wf_homes *homes);
void wf_table_free(wf_table *table);

static inline size_t wf_table_within_slab(const wf_table *table, size_t place) {
    return place & (((size_t)1 << table->slab_bits) - 1);
}

static inline float *wf_table_at_place(const wf_table *table, size_t place) {
    return table->slabs[place >> table->slab_bits] +
           wf_table_within_slab(table, place) * table->stride;
}

static inline float *wf_table_row(const wf_table *table, size_t row) {
    return wf_table_at_place(table, table->places ? table->places[row] : row);
}

// ---- Hash tables

static inline bool wf_table_is_split(const wf_table *table) {
    return !table->indexed && table->homes.count > 1;
}

static inline size_t wf_table_home_of(const wf_table *table, size_t partition) {
    return wf_home_of(partition, WF_PARTITIONS, table->homes.count);
}

// wf_parallel_for over the partitions, each by the workers of its home if it has one of its own.
static inline void wf_table_for_partitions(const wf_table *table, wf_workers *workers, size_t grain,
                                           wf_tile_fn *tile, void *context) {
    if (wf_table_is_split(table))
        wf_parallel_for_at_homes(workers, WF_PARTITIONS, grain, tile, context);
    else
        wf_parallel_for(workers, WF_PARTITIONS, grain, tile, context);
}

// Sets rows[i] to the row of ids[i], or to NULL.
void wf_table_find(const wf_table *table, const uint64_t *ids, size_t count, float **rows);

// Its two halves, between which a row is known by its place, which twins have in common.
#define WF_NO_PLACE UINT32_MAX
void wf_table_find_places(const wf_table *table, const uint64_t *ids, size_t count,
                          uint32_t *places);
void wf_table_rows_at(const wf_table *table, const uint32_t *places, size_t count, float **rows);

// As wf_table_find, for 128-bit ids, each of which its row holds `id_at` floats in.
void wf_table_find_wide(const wf_table *table, const wf_id128 *ids, size_t count, size_t id_at,
                        float **rows);

// Makes room for more[p] new ids in each partition p. Whether or not it fails, the table's contents
// stay as they are, but nothing may use the table meanwhile.
wf_error *wf_table_reserve(wf_table *table, const int32_t more[WF_PARTITIONS], wf_workers *workers);

// The same without room in the index, for a table that goes on following another. Its leader
// inserts the ids.
wf_error *wf_table_reserve_rows(wf_table *table, const int32_t more[WF_PARTITIONS],
                                wf_workers *workers);

// Gives an absent id, which is reserved for, the row numbered `row`, and returns it. The caller
// fills that, and raises table->size past it.
float *wf_table_insert(wf_table *table, uint64_t id, size_t row);

// The same for many, of which ids[i] gets the row numbered first_row + i.
void wf_table_insert_all(wf_table *table, const uint64_t *ids, size_t count, size_t first_row);

// Fills an empty table with an id for each row, leaving the rows to the caller. A repeat is an
// error, unless the ids are folded ones.
wf_error *wf_table_restore(wf_table *table, const uint64_t *ids, size_t count, bool folded,
                           wf_workers *workers);

// Removes each row r whose doomed[r] is not 0, and gives the last rows their numbers. `doomed`
// is overwritten.
void wf_table_remove(wf_table *table, uint32_t *doomed, wf_workers *workers);

// The memory in use by the rows and, unless it is another table's, the index.
size_t wf_table_bytes(const wf_table *table);

// Sets ids[r] to the id of row r.
void wf_table_list_ids(const wf_table *table, uint64_t *ids);

#endif
