#include "backends/cpu/table.h"

#include <inttypes.h>
#include <string.h>

enum {
    SLOTS = 5,
    // With at most 4.25 ids a bucket, the index costs 15 to 30 bytes an id.
    MOST_IDS_IN_4_BUCKETS = 17,
    LEAST_SLAB_BYTES = 16 << 20,
    PREFETCH_DISTANCE = 24,
};

// One cache line, so that most lookups wait for memory once. `count` marks the slots in use, which
// leaves every 64-bit pattern free to be an id.
typedef struct wf_bucket {
    uint64_t ids[SLOTS];
    uint32_t rows[SLOTS];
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

static void touch_pages(void *slab, size_t begin, size_t end) {
    (void)end;
    ((char *)slab)[begin] = 0;
}

// How much of the newest slab is sure to be used before long.
static size_t bytes_to_touch(const wf_table *table) {
    size_t first_row = (table->slab_count - 1) << table->slab_bits;
    if (!table->expected_rows)
        return table->slab_bytes;
    size_t rows = table->expected_rows - WF_MIN(first_row, table->expected_rows);
    return WF_MIN(rows * table->stride * sizeof(float), table->slab_bytes);
}

static wf_error *add_slab(wf_table *table, wf_workers *workers) {
    WF_TRY(WF_GROW(&table->slabs, &table->slab_capacity, table->slab_count + 1));
    WF_TRY(wf_pages_alloc(&table->slabs[table->slab_count], table->slab_bytes, 1));
    float *slab = table->slabs[table->slab_count++];
    // New rows are neighbours, so left to themselves all threads would wait for one page at a time.
    if (table->slab_count > 1)
        wf_parallel_for(workers, bytes_to_touch(table), WF_HUGE_PAGE, touch_pages, slab);
    else if (!table->indexed)
        wf_pages_start_small(slab, table->slab_bytes);
    return NULL;
}

static wf_error *init_indexed(wf_table *table, size_t rows) {
    table->indexed = true;
    table->slab_bits = 63;
    if (__builtin_mul_overflow(rows, table->stride * sizeof(float), &table->slab_bytes))
        table->slab_bytes = SIZE_MAX;
    table->size = rows;
    return add_slab(table, NULL);
}

wf_error *wf_table_init(wf_table *table, size_t stride, size_t rows) {
    *table = (wf_table){.stride = stride, .slab_bytes = stride * sizeof(float)};
    if (rows)
        return init_indexed(table, rows);
    for (; table->slab_bytes < LEAST_SLAB_BYTES; table->slab_bits++)
        table->slab_bytes *= 2;
    for (size_t p = 0; p < WF_PARTITIONS; p++) {
        WF_TRY(wf_pages_alloc(&table->partitions[p].buckets, 1, sizeof(bucket)));
        table->partitions[p].bucket_count = 1;
    }
    return add_slab(table, NULL);
}

static void free_buckets(const wf_partition *partition) {
    wf_pages_free(partition->buckets, partition->bucket_count * sizeof(bucket));
}

void wf_table_free(wf_table *table) {
    for (size_t i = 0; i < table->slab_count; i++)
        wf_pages_free(table->slabs[i], table->slab_bytes);
    wf_free(table->slabs);
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        free_buckets(&table->partitions[p]);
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
    // An unused slot's row is 0, whose address is always valid to compute.
    float *row = wf_table_row(table, b->rows[__builtin_ctz(slots | 1U << (SLOTS - 1))]);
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
            float *row = wf_table_row(table, b->rows[__builtin_ctz(slots)]);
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

static inline void place(const wf_partition *partition, uint64_t id, uint32_t row) {
    uint64_t hash = wf_mix64(id);
    size_t last = partition->bucket_count - 1;
    bucket *b = &partition->buckets[hash & last];
    for (size_t step = 1; b->count == SLOTS; step++) {
        b->passed |= filter_bit(hash);
        b = &partition->buckets[(hash + step) & last];
    }
    b->ids[b->count] = id;
    b->rows[b->count++] = row;
}

void wf_table_insert(wf_table *table, uint64_t id, size_t row) {
    wf_partition *partition = &table->partitions[wf_id_partition(id)];
    place(partition, id, (uint32_t)row);
    partition->size++;
}

static bool has_room(const wf_partition *partition, size_t more) {
    return 4 * (partition->size + more) <= partition->bucket_count * MOST_IDS_IN_4_BUCKETS;
}

static wf_error *grow(wf_partition *partition, size_t more) {
    wf_partition grown = *partition;
    while (!has_room(&grown, more))
        grown.bucket_count *= 2;
    WF_TRY(wf_pages_alloc(&grown.buckets, grown.bucket_count, sizeof(bucket)));
    for (size_t i = 0; i < partition->bucket_count; i++)
        for (size_t slot = 0; slot < partition->buckets[i].count; slot++)
            place(&grown, partition->buckets[i].ids[slot], partition->buckets[i].rows[slot]);
    free_buckets(partition);
    *partition = grown;
    return NULL;
}

typedef struct {
    wf_partition *partition;
    size_t more;
    wf_error *error;
} growth;

static void grow_each(void *growths, size_t begin, size_t end) {
    for (growth *g = (growth *)growths + begin; begin < end; begin++, g++)
        g->error = grow(g->partition, g->more);
}

static wf_error *reserve_index(wf_table *table, const int32_t *more, wf_workers *workers) {
    growth growths[WF_PARTITIONS];
    size_t count = 0;
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        if (!has_room(&table->partitions[p], (size_t)more[p]))
            growths[count++] = (growth){&table->partitions[p], (size_t)more[p], NULL};
    wf_parallel_for(workers, count, 1, grow_each, growths);
    wf_error *first = NULL;
    for (size_t i = 0; i < count; i++) {
        wf_error_free(first ? growths[i].error : NULL);
        first = first ? first : growths[i].error;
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
    while (table->slab_count << table->slab_bits < rows)
        WF_TRY(add_slab(table, workers));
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

void wf_table_list_ids(const wf_table *table, uint64_t *ids) {
    for (const wf_partition *p = table->partitions; p < table->partitions + WF_PARTITIONS; p++)
        for (const bucket *b = p->buckets; b < p->buckets + p->bucket_count; b++)
            for (size_t slot = 0; slot < b->count; slot++)
                ids[b->rows[slot]] = b->ids[slot];
}

size_t wf_table_bytes(const wf_table *table) {
    size_t bytes = table->size * table->stride * sizeof(float);
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        bytes += table->partitions[p].bucket_count * sizeof(bucket);
    return bytes;
}

// ---- Removing

#define REMOVED UINT32_MAX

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
            memcpy(wf_table_row(table, r), wf_table_row(table, end), table->stride * sizeof(float));
            rows[end] = (uint32_t)r;
        }
    }
    return end;
}

static void renumber_bucket(bucket *b, const uint32_t *new_rows) {
    uint16_t kept = 0;
    for (size_t slot = 0; slot < b->count; slot++) {
        b->ids[kept] = b->ids[slot];
        b->rows[kept] = new_rows[b->rows[slot]];
        kept += b->rows[kept] != REMOVED;
    }
    for (size_t slot = kept; slot < SLOTS; slot++)
        b->rows[slot] = 0;
    b->count = kept;
    b->passed = 0;
}

typedef struct {
    wf_table *table;
    const uint32_t *new_rows;
} removal;

// Placing the survivors again draws them back toward their own buckets and rebuilds the filters, so
// that searches stay short however many ids come and go.
static void renumber_partitions(void *context, size_t begin, size_t end) {
    const removal *job = context;
    for (wf_partition *p = job->table->partitions + begin; begin < end; begin++, p++) {
        p->size = 0;
        for (size_t i = 0; i < p->bucket_count; i++) {
            renumber_bucket(&p->buckets[i], job->new_rows);
            p->size += p->buckets[i].count;
        }
        for (size_t i = 0; i < p->bucket_count; i++) {
            bucket old = p->buckets[i];
            p->buckets[i].count = 0;
            for (size_t slot = 0; slot < old.count; slot++)
                place(p, old.ids[slot], old.rows[slot]);
        }
    }
}

void wf_table_remove(wf_table *table, uint32_t *doomed, wf_workers *workers) {
    size_t left = close_gaps(table, doomed);
    if (left < table->size)
        wf_parallel_for(workers, WF_PARTITIONS, 1, renumber_partitions, &(removal){table, doomed});
    table->size = left;
}
