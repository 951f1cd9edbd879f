// The row store, and finding distinct ids.
#include <string.h>

#include "backends/cpu/distinct.h"
#include "tests/test.h"

static const wf_homes one_home = {.count = 1};

static void add_id(wf_table *table, uint64_t id) {
    int32_t more[WF_PARTITIONS] = {0};
    more[wf_id_partition(id)] = 1;
    CHECK_OK(wf_table_reserve(table, more, NULL));
    wf_table_insert(table, id, table->size++);
}

static float *row_of(const wf_table *table, uint64_t id) {
    float *row = NULL;
    wf_table_find(table, &id, 1, &row);
    return row;
}

// Distinct for distinct n: small ids, ids just below 2^64, and ids that differ only in high bits.
static uint64_t nth_id(uint64_t n) {
    return n % 3 == 0 ? n : n % 3 == 1 ? 0 - n : n << 40;
}

TEST(a_growing_table_keeps_every_id_at_its_row) {
    enum { COUNT = 30000, WIDE_ROW = 300 }; // so that the rows fill more than one slab
    static float *rows[COUNT];
    static uint64_t listed[COUNT];
    wf_table table;
    CHECK_OK(wf_table_init(&table, WIDE_ROW, &one_home));
    size_t wrong = 0;
    for (uint64_t n = 0; n < COUNT; n++) {
        wrong += row_of(&table, nth_id(n)) != NULL;
        add_id(&table, nth_id(n));
        rows[n] = wf_table_row(&table, n);
        rows[n][WIDE_ROW - 1] = (float)n;
    }
    CHECK(table.slab_count > 1);
    wf_table_list_ids(&table, listed);
    for (uint64_t n = 0; n < COUNT; n++)
        wrong += row_of(&table, nth_id(n)) != rows[n] || rows[n][WIDE_ROW - 1] != (float)n ||
                 listed[n] != nth_id(n) || row_of(&table, nth_id(n + COUNT));
    CHECK(wrong == 0);
    wf_table_free(&table);
}

static size_t bucket_count(const wf_table *table, size_t partition) {
    return table->index->partitions[partition].bucket_count;
}

// Returns how many partitions grew.
static size_t add_ids(wf_table *table, const uint64_t *ids, size_t count) {
    int32_t more[WF_PARTITIONS] = {0};
    size_t before[WF_PARTITIONS], grown = 0;
    for (size_t i = 0; i < count; i++)
        more[wf_id_partition(ids[i])]++;
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        before[p] = bucket_count(table, p);
    CHECK_OK(wf_table_reserve(table, more, NULL));
    wf_table_insert_all(table, ids, count, table->size);
    table->size += count;
    for (size_t p = 0; p < WF_PARTITIONS; p++)
        grown += bucket_count(table, p) != before[p];
    return grown;
}

TEST(a_large_index_grows_a_partition_at_a_time_and_loses_no_id) {
    enum { COUNT = 300000, STEP = 250, LARGE = 200000 };
    static uint64_t ids[COUNT + STEP];
    static float *rows[COUNT + STEP];
    for (size_t n = 0; n < WF_COUNT(ids); n++)
        ids[n] = nth_id(n);
    wf_table table;
    CHECK_OK(wf_table_init(&table, 1, &one_home));
    size_t most = 0, total = 0, wrong = 0;
    while (table.size < COUNT) {
        bool is_large = table.size > LARGE;
        size_t grown = add_ids(&table, ids + table.size, STEP) * is_large;
        most = WF_MAX(most, grown);
        total += grown;
    }
    CHECK(most == 1 && total == WF_PARTITIONS && table.index->partitions[0].is_shelved);
    wf_table_find(&table, ids, WF_COUNT(ids), rows);
    for (size_t n = 0; n < WF_COUNT(ids); n++)
        wrong += rows[n] != (n < COUNT ? wf_table_row(&table, n) : NULL);
    CHECK(wrong == 0);
    wf_table_free(&table);
}

TEST(ids_that_all_want_one_bucket_still_get_their_own_rows) {
    enum { COUNT = 200 };
    uint64_t ids[COUNT + 1];
    uint64_t candidate = 0;
    for (size_t n = 0; n <= COUNT; candidate++)
        if (wf_id_partition(candidate) == 0 && (wf_mix64(candidate) & 0xFF) == 0xFF)
            ids[n++] = candidate;
    wf_table table;
    CHECK_OK(wf_table_init(&table, 1, &one_home));
    CHECK_OK(wf_table_restore(&table, ids, COUNT, false, NULL));
    for (size_t n = 0; n < COUNT; n++)
        CHECK(row_of(&table, ids[n]) == wf_table_row(&table, n));
    CHECK(!row_of(&table, ids[COUNT]));
    wf_table_free(&table);
}

TEST(restoring_refuses_an_id_with_two_rows) {
    wf_table table;
    CHECK_OK(wf_table_init(&table, 1, &one_home));
    CHECK_FAILS(wf_table_restore(&table, (uint64_t[]){5, 0, 5}, 3, false, NULL),
                "id 5 has two rows");
    wf_table_free(&table);
}

TEST(distinct_ids_come_in_order_of_first_appearance_and_group_stably) {
    enum { COUNT = 3000, DISTINCT = 700 };
    static uint64_t ids[COUNT], found[COUNT], grouped[DISTINCT];
    static int32_t slots[8192], index[COUNT], moved[DISTINCT];
    for (uint64_t e = 0; e < COUNT; e++)
        ids[e] = nth_id(e < DISTINCT ? e : wf_mix64(e) % DISTINCT);
    CHECK(wf_distinct_slot_count(COUNT) <= WF_COUNT(slots));
    CHECK(wf_distinct_find(ids, COUNT, slots, found, index) == DISTINCT);
    CHECK(memcmp(found, ids, sizeof grouped) == 0);
    int32_t starts[WF_PARTITIONS + 1];
    wf_distinct_group(found, DISTINCT, grouped, starts, moved);
    size_t wrong = 0;
    for (size_t e = 0; e < COUNT; e++)
        wrong += grouped[moved[index[e]]] != ids[e];
    int32_t next[WF_PARTITIONS + 1];
    memcpy(next, starts, sizeof next);
    for (size_t u = 0; u < DISTINCT; u++)
        wrong += moved[u] != next[wf_id_partition(ids[u])]++;
    CHECK(wrong == 0 && starts[0] == 0 && starts[WF_PARTITIONS] == DISTINCT);
}
