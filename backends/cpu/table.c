#include "backends/cpu/table.h"

#include <inttypes.h>
#include <string.h>

#include "backends/cpu/table_slabs.h"

enum {
    SLOTS = 5,
    // With at most 4.25 ids a bucket, the index costs 15 to 30 bytes an id.
    MOST_IDS_IN_4_BUCKETS = 17,
    PREFETCH_DISTANCE = 24,
};

// One cache line, so that most lookups wait for memory once. `count` marks the slots in use, which
// leaves every 64-bit pattern free to be an id.
typedef struct wf_bucket {
    uint64_t ids[SLOTS];
    uint32_t places[SLOTS];
    uint16_t count;
    // A Bloom filter of the ids that found the bucket full and went on to the next. Without it, a
    // search for an absent id would have to pass every full bucket.
    uint16_t passed;
} bucket;

_Static_assert(sizeof(bucket) == WF_CACHE_LINE, "a bucket is a cache line");

static uint16_t filter_bit(uint64_t hash) {
    return (uint16_t)(1U << ((hash >> 48) & 15));
}

static bucket *home_bucket(const wf_table *table, uint64_t hash) {
    const wf_partition *partition = &table->partitions[wf_hash_partition(hash)];
    return &partition->buckets[hash & (partition->bucket_count - 1)];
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

static int numa_node_of(const wf_table *table, size_t partition) {
    return wf_numa_node_of(&table->homes, wf_table_home_of(table, partition));
}

wf_error *wf_table_init(wf_table *table, size_t stride, const wf_homes *homes) {
    *table = (wf_table){.stride = stride, .homes = *homes};
    for (size_t p = 0; p < WF_PARTITIONS; p++) {
        WF_TRY(wf_numa_alloc(&table->partitions[p].buckets, 1, sizeof(bucket),
                             numa_node_of(table, p)));
        table->partitions[p].bucket_count = 1;
    }
    return wf_slabs_init(table);
}

static void free_buckets(const wf_table *table, size_t p) {
    const wf_partition *partition = &table->partitions[p];
    wf_numa_free(partition->buckets, partition->bucket_count * sizeof(bucket),
                 numa_node_of(table, p));
}

void wf_table_free(wf_table *table) {
    wf_slabs_free(table);
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        free_buckets(table, p);
    *table = (wf_table){0};
}

// A bit for each slot that holds `id`. Hits and misses come in no pattern, so this does not branch.
static inline unsigned match(const bucket *b, uint64_t id) {
    unsigned equal = (unsigned)(b->ids[0] == id) | (unsigned)(b->ids[1] == id) << 1 |
                     (unsigned)(b->ids[2] == id) << 2 | (unsigned)(b->ids[3] == id) << 3 |
                     (unsigned)(b->ids[4] == id) << 4;
    return equal & ((1U << b->count) - 1);
}

__attribute__((always_inline)) static inline float *find(const wf_table *table, uint64_t id) {
    uint64_t hash = wf_mix64(id);
    const wf_partition *partition = &table->partitions[wf_hash_partition(hash)];
    size_t last = partition->bucket_count - 1;
    const bucket *b = &partition->buckets[hash & last];
    unsigned slots = match(b, id);
    for (size_t step = 1; (slots == 0) & ((b->passed & filter_bit(hash)) != 0) && step <= last;
         step++) {
        b = &partition->buckets[(hash + step) & last];
        slots = match(b, id);
    }
    // If the id is about to be inserted, a full bucket will send it on to the next.
    __builtin_prefetch(b + (b->count == SLOTS));
    // An unused slot's place is 0, whose address is always valid to compute.
    float *row = wf_table_at_place(table, b->places[__builtin_ctz(slots | 1U << (SLOTS - 1))]);
    float *const choices[2] = {NULL, row};
    return choices[slots != 0];
}

void wf_table_find(const wf_table *table, const uint64_t *ids, size_t count, float **rows) {
    for (size_t i = 0; i < WF_MIN(count, PREFETCH_DISTANCE); i++)
        __builtin_prefetch(home_bucket(table, wf_mix64(ids[i])));
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            __builtin_prefetch(home_bucket(table, wf_mix64(ids[i + PREFETCH_DISTANCE])));
        rows[i] = find(table, ids[i]);
    }
}

static float *find_wide(const wf_table *table, wf_id128 id, size_t id_at) {
    uint64_t folded = wf_id128_fold(id);
    uint64_t hash = wf_mix64(folded);
    const wf_partition *partition = &table->partitions[wf_hash_partition(hash)];
    for (size_t step = 0; step < partition->bucket_count; step++) {
        const bucket *b = &partition->buckets[(hash + step) & (partition->bucket_count - 1)];
        for (unsigned slots = match(b, folded); slots; slots &= slots - 1) {
            float *row = wf_table_at_place(table, b->places[__builtin_ctz(slots)]);
            if (memcmp((const char *)(row + id_at), &id, sizeof id) == 0)
                return row;
        }
        if (!(b->passed & filter_bit(hash)))
            break;
    }
    return NULL;
}

void wf_table_find_wide(const wf_table *table, const wf_id128 *ids, size_t count, size_t id_at,
                        float **rows) {
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            __builtin_prefetch(
                home_bucket(table, wf_mix64(wf_id128_fold(ids[i + PREFETCH_DISTANCE]))));
        rows[i] = find_wide(table, ids[i], id_at);
    }
}

static inline void enter(const wf_partition *partition, uint64_t id, uint32_t place) {
    uint64_t hash = wf_mix64(id);
    size_t last = partition->bucket_count - 1;
    bucket *b = &partition->buckets[hash & last];
    for (size_t step = 1; b->count == SLOTS; step++) {
        b->passed |= filter_bit(hash);
        b = &partition->buckets[(hash + step) & last];
    }
    b->ids[b->count] = id;
    b->places[b->count++] = place;
}

float *wf_table_insert(wf_table *table, uint64_t id, size_t row) {
    wf_partition *partition = &table->partitions[wf_id_partition(id)];
    uint32_t place =
        table->places ? wf_slabs_take_spare(table, partition, (uint32_t)row) : (uint32_t)row;
    enter(partition, id, place);
    partition->size++;
    return wf_table_at_place(table, place);
}

static bool has_room(const wf_partition *partition, size_t more) {
    return 4 * (partition->size + more) <= partition->bucket_count * MOST_IDS_IN_4_BUCKETS;
}

static wf_error *grow(wf_table *table, size_t p, size_t more) {
    wf_partition *partition = &table->partitions[p];
    wf_partition grown = *partition;
    while (!has_room(&grown, more))
        grown.bucket_count *= 2;
    WF_TRY(
        wf_numa_alloc(&grown.buckets, grown.bucket_count, sizeof(bucket), numa_node_of(table, p)));
    for (size_t i = 0; i < partition->bucket_count; i++)
        for (size_t slot = 0; slot < partition->buckets[i].count; slot++)
            enter(&grown, partition->buckets[i].ids[slot], partition->buckets[i].places[slot]);
    free_buckets(table, p);
    *partition = grown;
    return NULL;
}

typedef struct {
    wf_table *table;
    const int32_t *more;
    wf_error *errors[WF_PARTITIONS];
} growth;

static void grow_full_partitions(void *context, size_t begin, size_t end) {
    growth *g = context;
    for (size_t p = begin; p < end; p++)
        if (!has_room(&g->table->partitions[p], (size_t)g->more[p]))
            g->errors[p] = grow(g->table, p, (size_t)g->more[p]);
}

static wf_error *reserve_index(wf_table *table, const int32_t *more, wf_workers *workers) {
    size_t full = 0;
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        full += !has_room(&table->partitions[p], (size_t)more[p]);
    if (full == 0)
        return NULL;
    growth g = {table, more, {0}};
    wf_table_for_partitions(table, full > 1 || wf_table_is_split(table) ? workers : NULL, 1,
                            grow_full_partitions, &g);
    wf_error *first = NULL;
    for (size_t p = 0; p < WF_PARTITIONS; p++) {
        wf_error_free(first ? g.errors[p] : NULL);
        first = first ? first : g.errors[p];
    }
    return first;
}

static wf_error *check_row_count(size_t rows) {
    return rows <= UINT32_MAX ? NULL
                              : wf_fail(WF_NO_MEMORY, "a hash table holds at most 2^32 - 1 rows");
}

wf_error *wf_table_reserve(wf_table *table, const int32_t more[WF_PARTITIONS],
                           wf_workers *workers) {
    size_t rows = table->size;
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        rows += (size_t)more[p];
    WF_TRY(check_row_count(rows));
    WF_TRY(wf_slabs_reserve(table, more, rows, workers));
    return reserve_index(table, more, workers);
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
            __builtin_prefetch(home_bucket(table, wf_mix64(ids[table->size + PREFETCH_DISTANCE])));
        if (!folded && find(table, ids[table->size]))
            return wf_fail(WF_BAD_MODEL, "id %" PRIu64 " has two rows", ids[table->size]);
        wf_table_insert(table, ids[table->size], table->size);
    }
    return NULL;
}

static uint32_t number_at(const wf_table *table, uint32_t place) {
    return table->places ? *wf_slabs_number(table, place) : place;
}

void wf_table_list_ids(const wf_table *table, uint64_t *ids) {
    for (const wf_partition *p = table->partitions; p < table->partitions + WF_PARTITIONS; p++)
        for (const bucket *b = p->buckets; b < p->buckets + p->bucket_count; b++)
            for (size_t slot = 0; slot < b->count; slot++)
                ids[number_at(table, b->places[slot])] = b->ids[slot];
}

size_t wf_table_bytes(const wf_table *table) {
    size_t maps = wf_table_is_split(table) ? 2 * sizeof(uint32_t) : 0;
    size_t bytes = table->size * (table->stride * sizeof(float) + maps);
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        bytes += table->partitions[p].bucket_count * sizeof(bucket);
    return bytes;
}

// ---- Removing

#define REMOVED UINT32_MAX

static void renumber_row(const wf_table *table, size_t from, size_t to) {
    if (table->places)
        table->places[to] = table->places[from];
    else
        memcpy(wf_table_row(table, to), wf_table_row(table, from), table->stride * sizeof(float));
}

// Turns `rows` from whether each is doomed into its new number, and returns how many are left.
static size_t close_gaps(const wf_table *table, uint32_t *rows) {
    size_t end = table->size;
    for (size_t r = 0; r < end; r++) {
        if (!rows[r]) {
            rows[r] = (uint32_t)r;
            continue;
        }
        rows[r] = REMOVED;
        while (--end > r && rows[end])
            rows[end] = REMOVED;
        if (end > r) {
            renumber_row(table, end, r);
            rows[end] = (uint32_t)r;
        }
    }
    return end;
}

typedef struct {
    wf_table *table;
    const uint32_t *new_rows;
} removal;

// In a split table, a row stays in its place, and the place of a removed one becomes spare.
static uint32_t keep_or_spare(const removal *job, wf_partition *partition, uint32_t place) {
    uint32_t *number = wf_slabs_number(job->table, place);
    *number = job->new_rows[*number];
    if (*number != REMOVED)
        return place;
    wf_slabs_add_spare(job->table, partition, place);
    return REMOVED;
}

static void renumber_bucket(const removal *job, wf_partition *partition, bucket *b) {
    bool is_split = job->table->places != NULL;
    uint16_t kept = 0;
    for (size_t slot = 0; slot < b->count; slot++) {
        uint32_t place = b->places[slot];
        b->ids[kept] = b->ids[slot];
        b->places[kept] = is_split ? keep_or_spare(job, partition, place) : job->new_rows[place];
        kept += b->places[kept] != REMOVED;
    }
    for (size_t slot = kept; slot < SLOTS; slot++)
        b->places[slot] = 0;
    b->count = kept;
    b->passed = 0;
}

// Entering the survivors again draws them back toward their own buckets and rebuilds the filters,
// so that searches stay short however many ids come and go.
static void renumber_partitions(void *context, size_t begin, size_t end) {
    const removal *job = context;
    for (wf_partition *p = job->table->partitions + begin; begin < end; begin++, p++) {
        p->size = 0;
        for (size_t i = 0; i < p->bucket_count; i++) {
            renumber_bucket(job, p, &p->buckets[i]);
            p->size += p->buckets[i].count;
        }
        for (size_t i = 0; i < p->bucket_count; i++) {
            bucket old = p->buckets[i];
            p->buckets[i].count = 0;
            for (size_t slot = 0; slot < old.count; slot++)
                enter(p, old.ids[slot], old.places[slot]);
        }
    }
}

void wf_table_remove(wf_table *table, uint32_t *doomed, wf_workers *workers) {
    size_t left = close_gaps(table, doomed);
    if (left < table->size)
        wf_table_for_partitions(table, workers, 1, renumber_partitions, &(removal){table, doomed});
    table->removed += table->size - left;
    table->size = left;
}
