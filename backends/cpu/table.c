#include "backends/cpu/table.h"

#include <inttypes.h>
#include <string.h>

#include "backends/cpu/table_bucket.h"
#include "backends/cpu/table_index.h"
#include "backends/cpu/table_slabs.h"
#include "backends/cpu/table_twins.h"

enum {
    // A miss takes up to 350 ns on a busy server, and a search whose bucket has arrived about 3.
    PREFETCH_DISTANCE = 128,
    CHUNK_IDS = 2048,
};

static wf_bucket *bucket_at(const wf_table *table, uint64_t hash, size_t step) {
    return wf_partition_bucket(&table->index->partitions[wf_hash_partition(hash)], hash, step);
}

// GCC drops calls to a function that only prefetches, unless it is inlined first.
__attribute__((always_inline)) static inline void prefetch_home(const wf_table *table,
                                                                uint64_t id) {
    __builtin_prefetch(bucket_at(table, wf_mix64(id), 0));
}

wf_error *wf_table_init_indexed(wf_table *table, size_t stride, size_t rows, size_t shards,
                                const wf_homes *homes) {
    *table = (wf_table){
        .stride = stride, .indexed = true, .size = rows, .slab_bits = 63, .homes = *homes};
    if (__builtin_mul_overflow(rows, stride * sizeof(float), &table->slab_bytes))
        table->slab_bytes = SIZE_MAX;
    WF_TRY(WF_NEW(&table->slabs, 1));
    table->slab_count = 1;
    return wf_numa_alloc_dealt(table->slabs, table->slab_bytes,
                               WF_MAX(WF_MIN(shards, rows), homes->count), homes);
}

wf_error *wf_table_init(wf_table *table, size_t stride, const wf_homes *homes) {
    *table = (wf_table){.stride = stride, .homes = *homes};
    WF_TRY(wf_index_create(table));
    return wf_slabs_init(table);
}

void wf_table_free(wf_table *table) {
    wf_slabs_free(table);
    wf_index_release(table);
    *table = (wf_table){0};
}

// ---- Searching

// Sets `place` by what one bucket holds, and returns whether the id may lie in a later one.
__attribute__((always_inline)) static inline bool look(const wf_table *table, uint64_t id,
                                                       size_t step, uint32_t *place) {
    uint64_t hash = wf_mix64(id);
    const wf_partition *partition = &table->index->partitions[wf_hash_partition(hash)];
    const wf_bucket *b = wf_partition_bucket(partition, hash, step);
    unsigned slots = wf_bucket_match(b, id);
    *place =
        b->places[__builtin_ctz(slots | 1U << (WF_BUCKET_SLOTS - 1))] | -(uint32_t)(slots == 0);
    bool goes_on = (slots == 0) & ((b->passed & wf_bucket_filter_bit(hash)) != 0) &
                   (step + 1 < partition->bucket_count);
    __builtin_prefetch(b + goes_on);
    return goes_on;
}

// One id in ten is not in its own bucket. Waiting for the next would take longer than the nine
// others do, so such ids are put off to a later round, by when that bucket has arrived.
static void find_chunk(const wf_table *table, const uint64_t *ids, size_t count,
                       uint32_t *restrict places) {
    uint16_t put_off[CHUNK_IDS];
    size_t left = 0;
    for (size_t i = 0; i < WF_MIN(count, PREFETCH_DISTANCE); i++)
        prefetch_home(table, ids[i]);
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            prefetch_home(table, ids[i + PREFETCH_DISTANCE]);
        put_off[left] = (uint16_t)i;
        left += look(table, ids[i], 0, &places[i]);
    }
    for (size_t step = 1; left; step++) {
        size_t round = left;
        left = 0;
        for (size_t i = 0; i < round; i++) {
            uint16_t which = put_off[left] = put_off[i];
            left += look(table, ids[which], step, &places[which]);
        }
    }
}

void wf_table_find_places(const wf_table *table, const uint64_t *ids, size_t count,
                          uint32_t *places) {
    for (size_t first = 0; first < count; first += CHUNK_IDS)
        find_chunk(table, ids + first, WF_MIN(count - first, CHUNK_IDS), places + first);
}

void wf_table_rows_at(const wf_table *table, const uint32_t *places, size_t count,
                      float **restrict rows) {
    // A table that follows may have been left behind, and then lacks the later rows.
    size_t limit = table->follows ? table->size : WF_NO_PLACE;
    for (size_t i = 0; i < count; i++) {
        bool is_there = places[i] < limit;
        // The address of place 0 is always valid to compute.
        float *const choices[2] = {NULL, wf_table_at_place(table, places[i] & -(uint32_t)is_there)};
        rows[i] = choices[is_there];
    }
}

void wf_table_find(const wf_table *table, const uint64_t *ids, size_t count, float **rows) {
    uint32_t places[CHUNK_IDS];
    for (size_t first = 0; first < count; first += CHUNK_IDS) {
        size_t some = WF_MIN(count - first, CHUNK_IDS);
        find_chunk(table, ids + first, some, places);
        wf_table_rows_at(table, places, some, rows + first);
    }
}

static float *find_wide(const wf_table *table, wf_id128 id, size_t id_at) {
    uint64_t folded = wf_id128_fold(id);
    uint64_t hash = wf_mix64(folded);
    const wf_partition *partition = &table->index->partitions[wf_hash_partition(hash)];
    for (size_t step = 0; step < partition->bucket_count; step++) {
        const wf_bucket *b = wf_partition_bucket(partition, hash, step);
        for (unsigned slots = wf_bucket_match(b, folded); slots; slots &= slots - 1) {
            float *row = wf_table_at_place(table, b->places[__builtin_ctz(slots)]);
            if (memcmp((const char *)(row + id_at), &id, sizeof id) == 0)
                return row;
        }
        if (!(b->passed & wf_bucket_filter_bit(hash)))
            break;
    }
    return NULL;
}

void wf_table_find_wide(const wf_table *table, const wf_id128 *ids, size_t count, size_t id_at,
                        float **rows) {
    for (size_t i = 0; i < count + PREFETCH_DISTANCE; i++) {
        if (i < count)
            prefetch_home(table, wf_id128_fold(ids[i]));
        if (i >= PREFETCH_DISTANCE)
            rows[i - PREFETCH_DISTANCE] = find_wide(table, ids[i - PREFETCH_DISTANCE], id_at);
    }
}

// ---- Inserting

static uint32_t take_place(wf_table *table, uint64_t id, size_t row) {
    wf_partition *partition = &table->index->partitions[wf_id_partition(id)];
    partition->size++;
    return table->places ? wf_slabs_take_spare(table, partition, (uint32_t)row) : (uint32_t)row;
}

float *wf_table_insert(wf_table *table, uint64_t id, size_t row) {
    uint32_t place = take_place(table, id, row);
    wf_partition_enter(&table->index->partitions[wf_id_partition(id)], id, place);
    return wf_table_at_place(table, place);
}

// Returns whether the bucket was full.
static inline bool offer(const wf_table *table, uint64_t id, size_t step, size_t row) {
    uint64_t hash = wf_mix64(id);
    wf_bucket *b = bucket_at(table, hash, step);
    bool is_full = !wf_bucket_take(b, id, hash, table->places ? table->places[row] : (uint32_t)row);
    __builtin_prefetch(b + is_full, 1);
    return is_full;
}

// In rounds, as in find_chunk.
static void insert_chunk(wf_table *table, const uint64_t *ids, size_t count, size_t first_row) {
    uint16_t put_off[CHUNK_IDS];
    size_t left = 0;
    for (size_t i = 0; i < count + PREFETCH_DISTANCE; i++) {
        if (i < count) {
            prefetch_home(table, ids[i]);
            take_place(table, ids[i], first_row + i);
        }
        if (i >= PREFETCH_DISTANCE) {
            uint16_t which = put_off[left] = (uint16_t)(i - PREFETCH_DISTANCE);
            left += offer(table, ids[which], 0, first_row + which);
        }
    }
    for (size_t step = 1; left; step++) {
        size_t round = left;
        left = 0;
        for (size_t i = 0; i < round; i++) {
            uint16_t which = put_off[left] = put_off[i];
            left += offer(table, ids[which], step, first_row + which);
        }
    }
}

void wf_table_insert_all(wf_table *table, const uint64_t *ids, size_t count, size_t first_row) {
    for (size_t first = 0; first < count; first += CHUNK_IDS)
        insert_chunk(table, ids + first, WF_MIN(count - first, CHUNK_IDS), first_row + first);
}

// ---- The whole table

static wf_error *check_row_count(size_t rows) {
    return rows <= UINT32_MAX ? NULL
                              : wf_fail(WF_NO_MEMORY, "a hash table holds at most 2^32 - 1 rows");
}

wf_error *wf_table_reserve_rows(wf_table *table, const int32_t more[WF_PARTITIONS],
                                wf_workers *workers) {
    size_t rows = table->size + wf_partitions_total(more);
    WF_TRY(check_row_count(rows));
    return wf_slabs_reserve(table, more, rows, workers);
}

wf_error *wf_table_reserve(wf_table *table, const int32_t more[WF_PARTITIONS],
                           wf_workers *workers) {
    if (wf_partitions_total(more) == 0)
        return NULL;
    WF_TRY(wf_table_reserve_rows(table, more, workers));
    if (table->follows)
        WF_TRY(wf_table_stop_following(table, workers));
    return wf_index_reserve(table, more, workers);
}

static bool holds(const wf_table *table, uint64_t id) {
    uint32_t place = 0;
    for (size_t step = 0; look(table, id, step, &place);)
        step++;
    return place != WF_NO_PLACE;
}

wf_error *wf_table_restore(wf_table *table, const uint64_t *ids, size_t count, bool folded,
                           wf_workers *workers) {
    int32_t more[WF_PARTITIONS] = {0};
    WF_TRY(check_row_count(count));
    for (size_t i = 0; i < count; i++)
        if (++more[wf_id_partition(ids[i])] == INT32_MAX)
            return wf_fail(WF_BAD_MODEL, "too many of the ids fall in one partition");
    WF_TRY(wf_table_reserve(table, more, workers));
    for (; table->size < count; table->size++) {
        if (table->size + PREFETCH_DISTANCE < count)
            prefetch_home(table, ids[table->size + PREFETCH_DISTANCE]);
        if (!folded && holds(table, ids[table->size]))
            return wf_fail(WF_BAD_MODEL, "id %" PRIu64 " has two rows", ids[table->size]);
        wf_table_insert(table, ids[table->size], table->size);
    }
    return NULL;
}

static uint32_t number_at(const wf_table *table, uint32_t place) {
    return table->places ? *wf_slabs_number(table, place) : place;
}

void wf_table_list_ids(const wf_table *table, uint64_t *ids) {
    const wf_partition *partitions = table->index->partitions;
    for (const wf_partition *p = partitions; p < partitions + WF_PARTITIONS; p++)
        for (const wf_bucket *b = p->buckets; b < p->buckets + p->bucket_count; b++)
            for (size_t slot = 0; slot < b->count; slot++)
                if (!table->follows || b->places[slot] < table->size)
                    ids[number_at(table, b->places[slot])] = b->ids[slot];
}

size_t wf_table_bytes(const wf_table *table) {
    size_t maps = wf_table_is_split(table) ? 2 * sizeof(uint32_t) : 0;
    size_t bytes = table->size * (table->stride * sizeof(float) + maps);
    bool has_index = table->index && (!table->follows || table->index->tables == 1);
    for (size_t p = 0; has_index && p < WF_PARTITIONS; p++)
        bytes += table->index->partitions[p].bucket_count * sizeof(wf_bucket);
    return bytes;
}
