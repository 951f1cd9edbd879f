// Removing rows from a hash table.
#include <string.h>

#include "backends/cpu/table_bucket.h"
#include "backends/cpu/table_slabs.h"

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

static void renumber_bucket(const removal *job, wf_partition *partition, wf_bucket *b) {
    bool is_split = job->table->places != NULL;
    uint16_t kept = 0;
    for (size_t slot = 0; slot < b->count; slot++) {
        uint32_t place = b->places[slot];
        b->ids[kept] = b->ids[slot];
        b->places[kept] = is_split ? keep_or_spare(job, partition, place) : job->new_rows[place];
        kept += b->places[kept] != REMOVED;
    }
    for (size_t slot = kept; slot < WF_BUCKET_SLOTS; slot++)
        b->places[slot] = 0;
    b->count = kept;
    b->passed = 0;
}

// Entering the survivors again draws them back toward their own buckets and rebuilds the filters,
// so that searches stay short however many ids come and go.
static void renumber_partitions(void *context, size_t begin, size_t end) {
    const removal *job = context;
    for (wf_partition *p = job->table->index->partitions + begin; begin < end; begin++, p++) {
        p->size = 0;
        for (size_t i = 0; i < p->bucket_count; i++) {
            renumber_bucket(job, p, &p->buckets[i]);
            p->size += p->buckets[i].count;
        }
        for (size_t i = 0; i < p->bucket_count; i++) {
            wf_bucket old = p->buckets[i];
            p->buckets[i].count = 0;
            for (size_t slot = 0; slot < old.count; slot++)
                wf_partition_enter(p, old.ids[slot], old.places[slot]);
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
