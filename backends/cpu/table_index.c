#include "backends/cpu/table_index.h"

#include "backends/cpu/table_bucket.h"

// ---- Memory
//
// A partition below the size of a huge page would get small ones, and a search would then wait
// longer for its address than for its bucket. So partitions of one size share a mapping, a shelf,
// in which each has its own stretch.

enum { LEAST_SHELVED_BYTES = WF_HUGE_PAGE >> WF_SHELVES };

static size_t bytes_of(const wf_partition *partition) {
    return partition->bucket_count * sizeof(wf_bucket);
}

static int numa_node_of(const wf_table *table, size_t p) {
    return wf_numa_node_of(&table->homes, wf_table_home_of(table, p));
}

static struct wf_shelf *shelf_of(const wf_table *table, const wf_partition *partition) {
    return &table->index->shelves[__builtin_ctzl(bytes_of(partition) / LEAST_SHELVED_BYTES)];
}

// A huge page is resident from its first use, for which a table with a cap has no room.
static bool suits_a_shelf(const wf_table *table, size_t bytes) {
    return bytes >= LEAST_SHELVED_BYTES && bytes < WF_HUGE_PAGE && !table->expected_rows &&
           !wf_table_is_split(table);
}

static wf_error *alloc_buckets(const wf_table *table, size_t p, wf_partition *partition) {
    size_t bytes = bytes_of(partition);
    partition->is_shelved = suits_a_shelf(table, bytes);
    if (!partition->is_shelved)
        return wf_numa_alloc(&partition->buckets, bytes, 1, numa_node_of(table, p));
    struct wf_shelf *shelf = shelf_of(table, partition);
    if (shelf->partitions == 0)
        WF_TRY(wf_numa_alloc(&shelf->memory, WF_PARTITIONS, bytes, numa_node_of(table, p)));
    shelf->partitions++;
    partition->buckets = (wf_bucket *)(shelf->memory + p * bytes);
    return NULL;
}

static void free_buckets(const wf_table *table, size_t p, const wf_partition *partition) {
    size_t bytes = bytes_of(partition);
    if (!partition->is_shelved) {
        wf_numa_free(partition->buckets, bytes, numa_node_of(table, p));
        return;
    }
    struct wf_shelf *shelf = shelf_of(table, partition);
    if (--shelf->partitions == 0)
        wf_numa_free(shelf->memory, WF_PARTITIONS * bytes, numa_node_of(table, p));
    else
        wf_pages_forget(partition->buckets, bytes);
}

wf_error *wf_index_create(wf_table *table) {
    WF_TRY(wf_pages_alloc(&table->index, 1, sizeof *table->index));
    table->index->tables = 1;
    for (size_t p = 0; p < WF_PARTITIONS; p++) {
        table->index->partitions[p].bucket_count = 1;
        WF_TRY(alloc_buckets(table, p, &table->index->partitions[p]));
    }
    return NULL;
}

void wf_index_release(wf_table *table) {
    if (table->index && --table->index->tables == 0) {
        for (size_t p = 0; p < WF_PARTITIONS; p++)
            free_buckets(table, p, &table->index->partitions[p]);
        wf_pages_free(table->index, sizeof *table->index);
    }
    table->index = NULL;
}

// ---- Growth

// A partition may double at 4.05 ids a bucket and must at 4.25, so the index costs 15 to 32 bytes
// an id.
enum { IDS_THAT_ALLOW_GROWTH = 81, IDS_THAT_FORCE_GROWTH = 85, IN_BUCKETS = 20 };

static bool exceeds(const wf_partition *partition, int32_t more, size_t limit) {
    return IN_BUCKETS * (partition->size + (size_t)more) > partition->bucket_count * limit;
}

// Some partitions that grow side by side.
typedef struct {
    wf_table *table;
    const int32_t *more;
    size_t count;
    wf_partition grown[WF_PARTITIONS]; // without buckets for those that stay as they are
} growth;

// Gives empty buckets to the partitions past `limit`, until there is one for each thread.
static wf_error *choose(growth *g, size_t limit, size_t threads) {
    for (size_t p = 0; p < WF_PARTITIONS && g->count < threads; p++) {
        wf_partition grown = g->table->index->partitions[p];
        if (g->grown[p].buckets || !exceeds(&grown, g->more[p], limit))
            continue;
        while (exceeds(&grown, g->more[p], limit))
            grown.bucket_count *= 2;
        WF_TRY(alloc_buckets(g->table, p, &grown));
        g->grown[p] = grown;
        g->count++;
    }
    return NULL;
}

static void enter_again(void *context, size_t begin, size_t end) {
    const growth *g = context;
    for (size_t p = begin; p < end; p++) {
        const wf_partition *old = &g->table->index->partitions[p];
        for (size_t i = 0; g->grown[p].buckets && i < old->bucket_count; i++)
            for (size_t slot = 0; slot < old->buckets[i].count; slot++)
                wf_partition_enter(&g->grown[p], old->buckets[i].ids[slot],
                                   old->buckets[i].places[slot]);
    }
}

static void grow_chosen(growth *g, wf_workers *workers) {
    wf_table *table = g->table;
    wf_table_for_partitions(table, g->count > 1 || wf_table_is_split(table) ? workers : NULL, 1,
                            enter_again, g);
    for (size_t p = 0; p < WF_PARTITIONS; p++) {
        if (!g->grown[p].buckets)
            continue;
        free_buckets(table, p, &table->index->partitions[p]);
        table->index->partitions[p] = g->grown[p];
    }
}

static bool any_exceeds(const wf_table *table, const int32_t *more, size_t limit) {
    bool any = false;
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        any |= exceeds(&table->index->partitions[p], more[p], limit);
    return any;
}

// Partitions fill at one pace. Those that may grow do so a few in a step, one for each thread, so
// that no step has to wait for the whole index to be rebuilt.
wf_error *wf_index_reserve(wf_table *table, const int32_t more[WF_PARTITIONS],
                           wf_workers *workers) {
    for (size_t limit = IDS_THAT_ALLOW_GROWTH; any_exceeds(table, more, limit);
         limit = IDS_THAT_FORCE_GROWTH) {
        growth g = {.table = table, .more = more};
        wf_error *error = choose(&g, IDS_THAT_FORCE_GROWTH, wf_workers_count(workers));
        error = error ? error : choose(&g, limit, wf_workers_count(workers));
        grow_chosen(&g, workers);
        WF_TRY(error);
    }
    return NULL;
}
