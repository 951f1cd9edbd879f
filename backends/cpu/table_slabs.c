#include "backends/cpu/table_slabs.h"

enum { LEAST_SLAB_BYTES = 16 << 20 };

static size_t slab_rows(const wf_table *table) {
    return (size_t)1 << table->slab_bits;
}

static void touch_pages(void *slab, size_t begin, size_t end) {
    (void)end;
    ((char *)slab)[begin] = 0;
}

// How much of a home's next slab is sure to be used before long.
static size_t bytes_to_touch(const wf_table *table, size_t home) {
    if (!table->expected_rows)
        return table->slab_bytes;
    size_t expected = table->expected_rows / table->homes.count;
    size_t rows = expected - WF_MIN(table->at_home[home].slabs << table->slab_bits, expected);
    return WF_MIN(rows * table->stride * sizeof(float), table->slab_bytes);
}

static void free_numbers(const wf_table *table, size_t slab) {
    if (wf_table_is_split(table))
        wf_numa_free(table->numbers[slab], slab_rows(table) * sizeof(uint32_t),
                     wf_numa_node_of(&table->homes, 0));
}

static wf_error *alloc_numbers(wf_table *table, size_t home) {
    size_t slab = table->slab_count;
    if ((slab + 1) << table->slab_bits > UINT32_MAX)
        return wf_fail(WF_NO_MEMORY, "a hash table has places for fewer than 2^32 rows");
    WF_TRY(WF_GROW(&table->numbers, &table->numbers_capacity, slab + 1));
    WF_TRY(wf_numa_alloc(&table->numbers[slab], slab_rows(table), sizeof(uint32_t),
                         wf_numa_node_of(&table->homes, home)));
    if (table->at_home[home].slabs == 0)
        wf_pages_start_small(table->numbers[slab], slab_rows(table) * sizeof(uint32_t));
    return NULL;
}

static wf_error *alloc_slab(wf_table *table, size_t home) {
    WF_TRY(WF_GROW(&table->slabs, &table->slab_capacity, table->slab_count + 1));
    if (wf_table_is_split(table))
        WF_TRY(alloc_numbers(table, home));
    wf_error *error = wf_numa_alloc(&table->slabs[table->slab_count], table->slab_bytes, 1,
                                    wf_numa_node_of(&table->homes, home));
    if (error)
        free_numbers(table, table->slab_count);
    return error;
}

static wf_error *add_slab(wf_table *table, size_t home, wf_workers *workers) {
    WF_TRY(alloc_slab(table, home));
    wf_home_slabs *own = &table->at_home[home];
    float *slab = table->slabs[table->slab_count];
    // New rows are neighbours, so left to themselves all threads would wait for one page at a time.
    if (own->slabs)
        wf_parallel_for(workers, bytes_to_touch(table, home), WF_HUGE_PAGE, touch_pages, slab);
    else
        wf_pages_start_small(slab, table->slab_bytes);
    *own = (wf_home_slabs){own->slabs + 1, table->slab_count << table->slab_bits, slab_rows(table)};
    table->slab_count++;
    return NULL;
}

wf_error *wf_slabs_init(wf_table *table) {
    table->slab_bytes = table->stride * sizeof(float);
    for (; table->slab_bytes < LEAST_SLAB_BYTES; table->slab_bits++)
        table->slab_bytes *= 2;
    return add_slab(table, 0, NULL);
}

// To free memory it matters only whether it is on a node, and not on which.
void wf_slabs_free(wf_table *table) {
    for (size_t i = 0; i < table->slab_count; i++) {
        wf_numa_free(table->slabs[i], table->slab_bytes, wf_numa_node_of(&table->homes, 0));
        free_numbers(table, i);
    }
    wf_free(table->slabs);
    wf_free(table->numbers);
    wf_free(table->places);
}

// Places are handed out here, by one thread, so that partitions need not agree on them later.
static wf_error *reserve_spares(wf_table *table, size_t p, size_t wanted, wf_workers *workers) {
    wf_partition *partition = &table->index->partitions[p];
    size_t home = wf_table_home_of(table, p);
    wf_home_slabs *own = &table->at_home[home];
    while (partition->spares < wanted) {
        if (own->unused == 0)
            WF_TRY(add_slab(table, home, workers));
        size_t count = WF_MIN(wanted - partition->spares, own->unused);
        for (size_t i = count; i-- > 0;) // so that they are taken in ascending order
            wf_slabs_add_spare(table, partition, (uint32_t)(own->first_unused + i));
        own->first_unused += count;
        own->unused -= count;
    }
    return NULL;
}

wf_error *wf_slabs_reserve(wf_table *table, const int32_t more[WF_PARTITIONS], size_t rows,
                           wf_workers *workers) {
    if (!wf_table_is_split(table)) {
        while (table->slab_count << table->slab_bits < rows)
            WF_TRY(add_slab(table, 0, workers));
        return NULL;
    }
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        WF_TRY(reserve_spares(table, p, (size_t)more[p], workers));
    return WF_GROW(&table->places, &table->places_capacity, rows);
}
