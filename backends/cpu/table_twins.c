#include "backends/cpu/table_twins.h"

#include <string.h>

#include "backends/cpu/table_bucket.h"
#include "backends/cpu/table_index.h"

static bool is_within(const wf_partition *partition, const wf_table *other) {
    for (const wf_bucket *b = partition->buckets; b < partition->buckets + partition->bucket_count;
         b++) {
        uint32_t places[WF_BUCKET_SLOTS];
        wf_table_find_places(other, b->ids, b->count, places);
        if (memcmp(places, b->places, b->count * sizeof *places) != 0)
            return false;
    }
    return true;
}

// Tables that differ once are unlikely to become equal, so a table is compared only once.
static bool turn_out_equal(wf_table *table, const wf_table *leader) {
    bool equal = !table->was_compared;
    for (size_t p = 0; equal && p < WF_PARTITIONS; p++)
        equal = is_within(&table->index->partitions[p], leader);
    table->was_compared = true;
    return equal;
}

// A split table's places are its own.
static bool lie_together(const wf_table *a, const wf_table *b) {
    return !wf_table_is_split(a) && !wf_table_is_split(b) &&
           wf_numa_node_of(&a->homes, 0) == wf_numa_node_of(&b->homes, 0);
}

bool wf_table_follow(wf_table *table, const wf_table *leader) {
    if (leader->follows || table->size != leader->size)
        return false;
    if (wf_tables_are_twins(table, leader))
        return true;
    if (!lie_together(table, leader) || !turn_out_equal(table, leader))
        return false;
    wf_index_release(table);
    table->index = leader->index;
    table->index->tables++;
    table->follows = true;
    return true;
}

static wf_error *index_again(wf_table *table, const uint64_t *ids, wf_workers *workers) {
    int32_t counts[WF_PARTITIONS] = {0};
    for (size_t row = 0; row < table->size; row++)
        counts[wf_id_partition(ids[row])]++;
    WF_TRY(wf_index_create(table));
    WF_TRY(wf_index_reserve(table, counts, workers));
    wf_table_insert_all(table, ids, table->size, 0);
    return NULL;
}

wf_error *wf_table_stop_following(wf_table *table, wf_workers *workers) {
    uint64_t *ids = NULL;
    WF_TRY(wf_pages_alloc(&ids, table->size, sizeof *ids));
    wf_table_list_ids(table, ids);
    wf_table alone = *table;
    alone.follows = false;
    wf_error *error = index_again(&alone, ids, workers);
    wf_pages_free(ids, table->size * sizeof *ids);
    wf_index_release(error ? &alone : table);
    if (!error)
        *table = alone;
    return error;
}
