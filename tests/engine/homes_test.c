// Tables whose partitions are dealt to several NUMA nodes, on synthetic machines.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/internal.h"
#include "ops/table.h"
#include "tests/engine/clicks.h"

enum { BATCH = 2400, ID_LIMIT = 9000, STEPS = 6 };

// clang-format off
#define LOOKUP(op, more)                                                                           \
    NODE("ids", "placeholder", "", ", 'shape': [-1], 'dtype': 'id'") INPUT("label", "[-1]")        \
    NODE("t", op, "", ", 'dim': 3" more) NODE("rows", "embedding", "'t', 'ids'", "")               \
    NODE("loss", "mul", "'rows', 'rows'", "")
#define TABLE(more) LOOKUP("embedding_table", more) Y("adagrad", "'loss'", ", 'learning_rate': 0.1")
#define CLICKS                                                                                     \
    LOOKUP("click_table", ", 'vector_score': 1, 'min_score': 0.15, 'period_steps': 2")             \
    Y("click_adagrad", "'loss', 'label'", "")
// clang-format on

// A machine with one core on each node, and a thread for each core and for the caller.
static test_model open_on(const char *path, size_t nodes, const char *device) {
    char topology[32];
    (void)snprintf(topology, sizeof topology, "numa:%zu core:1 pu:1", nodes);
    weft_session_options options = {
        .size = sizeof options, .threads = nodes + 1, .topology = topology, .device = device};
    return engine_open(path, &options);
}

static void write_graph(const char *nodes) {
    char *text = NULL;
    CHECK(asprintf(&text, "{'weft': 1, 'nodes': [%s]}", nodes) > 0);
    char *json = engine_json(text);
    test_write_file("graph.json", json);
    free(json);
    free(text);
}

// Returns a hash of the rows that the steps read.
static uint64_t train(const test_model *model, uint64_t first_step, uint64_t steps) {
    static uint64_t ids[BATCH];
    static float labels[BATCH];
    weft_value feeds[] = {{{WEFT_DENSE, WEFT_ID, 1, {BATCH}}, .data = ids},
                          {{WEFT_DENSE, WEFT_FLOAT32, 1, {BATCH}}, .data = labels}};
    weft_call *call = test_model_prepare(model, NAMES("ids", "label"), NAMES("rows", "y"));
    uint64_t hash = 0;
    for (uint64_t step = first_step; step < first_step + steps; step++) {
        for (size_t i = 0; i < BATCH; i++) {
            ids[i] = wf_mix64(step * BATCH + i) % ID_LIMIT;
            labels[i] = i % 5 == 0 ? 1.0F : 0.0F;
        }
        CHECK_OK(weft_call_run(call, feeds, NULL));
        const weft_value *rows = weft_call_result(call, 0);
        hash = wf_hash_bytes(rows->data, test_element_count(&rows->type) * sizeof(float), hash);
    }
    weft_call_free(call);
    return hash;
}

typedef struct {
    uint64_t predictions, saved, predictions_after, saved_after, rows;
} outcome;

// The second half goes on from what the first has saved.
static outcome train_and_resume(size_t nodes) {
    outcome result;
    test_model model = open_on("graph.json", nodes, NULL);
    CHECK(engine_table(&model, "t")->homes.count == nodes);
    result.predictions = train(&model, 0, STEPS);
    result.saved = clicks_fingerprint(&model);
    test_model_close(&model);
    CHECK(rename("fingerprinted", "half") == 0);
    model = open_on("half", nodes, NULL);
    result.predictions_after = train(&model, STEPS, STEPS / 2);
    result.saved_after = clicks_fingerprint(&model);
    result.rows = engine_table(&model, "t")->size;
    test_model_close(&model);
    char folder[32];
    (void)snprintf(folder, sizeof folder, "half-%zu", nodes);
    CHECK(rename("half", folder) == 0);
    (void)snprintf(folder, sizeof folder, "whole-%zu", nodes);
    CHECK(rename("fingerprinted", folder) == 0);
    return result;
}

// Returns how many rows the table ends with.
static uint64_t check_every_topology_agrees(const char *nodes) {
    static const size_t node_counts[] = {2, 3, 8};
    write_graph(nodes);
    outcome want = train_and_resume(1);
    CHECK(want.saved != want.saved_after && want.rows > BATCH / 2);
    for (size_t i = 0; i < WF_COUNT(node_counts); i++) {
        outcome got = train_and_resume(node_counts[i]);
        if (memcmp(&got, &want, sizeof want) != 0)
            FAIL("%zu nodes differ from one", node_counts[i]);
    }
    return want.rows;
}

TEST(a_plain_table_is_the_same_on_any_topology) {
    CHECK(check_every_topology_agrees(TABLE("")) > ID_LIMIT * 3 / 4);
}

TEST(a_capped_table_is_the_same_on_any_topology) {
    CHECK(check_every_topology_agrees(TABLE(", 'max_bytes': 200000")) < ID_LIMIT / 2);
}

TEST(a_table_that_admits_and_expires_is_the_same_on_any_topology) {
    CHECK(check_every_topology_agrees(TABLE(
              ", 'admit_count': 2, 'admit_bytes': 1000000, 'expire_steps': 2")) < ID_LIMIT / 2);
}

TEST(a_click_table_is_the_same_on_any_topology) {
    CHECK(check_every_topology_agrees(CLICKS) < ID_LIMIT * 3 / 4);
}

TEST(an_indexed_table_is_the_same_on_any_topology) {
    CHECK(check_every_topology_agrees(TABLE(", 'rows': 9000, 'shards': 7")) == ID_LIMIT);
}

TEST(a_pinned_table_has_one_home) {
    write_graph(TABLE(", 'device': 'cpu:2'"));
    test_model model = open_on("graph.json", 3, NULL);
    CHECK(engine_table(&model, "t")->homes.count == 1 &&
          engine_table(&model, "t")->homes.nodes[0] == 2);
    test_model_close(&model);
    model = open_on("graph.json", 3, "cpu:1");
    CHECK(engine_table(&model, "t")->homes.count == 1 &&
          engine_table(&model, "t")->homes.nodes[0] == 1);
    test_model_close(&model);
    model = open_on("graph.json", 3, "cpu");
    CHECK(engine_table(&model, "t")->homes.count == 3);
    test_model_close(&model);
}

// ---- The rows' places

static size_t slab_of(const wf_table *table, const float *row) {
    size_t slab = 0;
    while ((uintptr_t)row - (uintptr_t)table->slabs[slab] >= table->slab_bytes)
        CHECK(++slab < table->slab_count);
    return slab;
}

static void add_ids(wf_table *table, uint64_t first, size_t count) {
    int32_t more[WF_PARTITIONS] = {0};
    for (uint64_t id = first; id < first + count; id++)
        more[wf_id_partition(id)]++;
    CHECK_OK(wf_table_reserve(table, more, NULL));
    for (uint64_t id = first; id < first + count; id++)
        *wf_table_insert(table, id, table->size++) = (float)id;
}

TEST(no_slab_holds_rows_of_two_homes_and_removed_rows_make_room) {
    enum { COUNT = 600, ROUNDS = 20, WIDE_ROW = 1 << 15, HOMES = 3, MOST_SLABS = 4 * HOMES };
    static uint64_t ids[COUNT];
    static uint32_t doomed[COUNT];
    size_t homes_of_slabs[MOST_SLABS] = {0}; // a bit for each
    wf_table table;
    CHECK_OK(wf_table_init(&table, WIDE_ROW, &(wf_homes){.count = HOMES}));
    for (uint64_t round = 0; round < ROUNDS; round++) {
        add_ids(&table, round * COUNT, COUNT - table.size);
        CHECK(table.slab_count > HOMES && table.slab_count <= MOST_SLABS);
        wf_table_list_ids(&table, ids);
        for (size_t r = 0; r < COUNT; r++) {
            float *row = NULL;
            wf_table_find(&table, &ids[r], 1, &row);
            CHECK(row == wf_table_row(&table, r) && *row == (float)ids[r]);
            homes_of_slabs[slab_of(&table, row)] |=
                1U << wf_home_of(wf_id_partition(ids[r]), WF_PARTITIONS, HOMES);
            doomed[r] = wf_mix64(round * COUNT + r) % 2;
        }
        wf_table_remove(&table, doomed, NULL);
    }
    for (size_t slab = 0; slab < table.slab_count; slab++)
        CHECK(__builtin_popcountl(homes_of_slabs[slab]) == 1);
    wf_table_free(&table);
}

// ---- Who does what

enum { HOMES = 3 };

// Stands between a session and its pool, and runs the tiles of loops at homes one at a time.
typedef struct {
    wf_workers workers; // first, so that its address is the observer's
    wf_pool *pool;
    const wf_table *table;
    pthread_mutex_t mutex;
    uint32_t changed[HOMES];    // a bit for each partition in whose tile the home's rows changed
    uint32_t by_workers[HOMES]; // and for each that a worker of the home did for another thread
    size_t visits;
} observer;

typedef struct {
    observer *watch;
    size_t starter;
    wf_tile_fn *tile;
    void *context;
} observed_loop;

// A table this small has one slab at each home, and they are added in order.
static uint64_t hash_rows(const wf_table *table, size_t home) {
    size_t bytes = ID_LIMIT / 2 * table->stride * sizeof(float);
    return home < table->slab_count ? wf_hash_bytes(table->slabs[home], bytes, 0) : 0;
}

static void observe_tile(void *context, size_t begin, size_t end) {
    const observed_loop *loop = context;
    observer *watch = loop->watch;
    uint32_t partitions = (uint32_t)((1ULL << end) - (1ULL << begin));
    uint64_t before[HOMES];
    pthread_mutex_lock(&watch->mutex);
    for (size_t home = 0; home < HOMES; home++)
        before[home] = hash_rows(watch->table, home);
    loop->tile(loop->context, begin, end);
    for (size_t home = 0; home < HOMES; home++)
        watch->changed[home] |= before[home] != hash_rows(watch->table, home) ? partitions : 0;
    wf_seat seat = wf_pool_seat(watch->pool);
    watch->by_workers[seat.home] |= seat.thread != loop->starter ? partitions : 0;
    watch->visits += end - begin;
    pthread_mutex_unlock(&watch->mutex);
}

static void observe_loop(wf_workers *workers, size_t count, size_t grain, wf_tile_fn *tile,
                         void *context, bool at_homes) {
    observer *watch = (observer *)workers;
    wf_workers *pool = wf_pool_workers(watch->pool);
    observed_loop loop = {watch, wf_pool_seat(watch->pool).thread, tile, context};
    if (at_homes)
        pool->run_tiles(pool, count, grain, observe_tile, &loop, true);
    else
        pool->run_tiles(pool, count, grain, tile, context, false);
}

// The thread that starts a loop takes the tiles for which no worker comes soon, so it may take many
// steps to see the other homes' workers at all of their partitions.
static void check_work_is_done_at_home(const char *nodes, size_t loops_a_step) {
    enum { MOST_STEPS = 5000 };
    static const uint32_t dealt[HOMES] = {0x000007FF, 0x003FF800, 0xFFC00000};
    write_graph(nodes);
    test_model model = open_on("graph.json", HOMES, NULL);
    wf_session *session = (wf_session *)model.session;
    observer watch = {.workers = {observe_loop, HOMES},
                      .pool = session->pool,
                      .table = engine_table(&model, "t"),
                      .mutex = PTHREAD_MUTEX_INITIALIZER};
    session->env.workers = &watch.workers;
    train(&model, 0, 1);
    watch.visits = 0;
    train(&model, 0, 1); // These ids are there already, so no index grows.
    size_t visits = watch.visits;
    for (size_t step = 0;
         step < MOST_STEPS && (watch.by_workers[1] != dealt[1] || watch.by_workers[2] != dealt[2]);
         step++)
        train(&model, 0, 1);
    test_model_close(&model);
    CHECK(visits == loops_a_step * WF_PARTITIONS);
    CHECK(memcmp(watch.changed, dealt, sizeof dealt) == 0);
    CHECK((watch.by_workers[0] & ~dealt[0]) == 0);
    CHECK(watch.by_workers[1] == dealt[1] && watch.by_workers[2] == dealt[2]);
}

TEST(each_homes_workers_locate_and_update_its_partitions) {
    check_work_is_done_at_home(TABLE(""), 2);
}

TEST(each_homes_workers_read_search_and_update_its_partitions_of_a_click_table) {
    check_work_is_done_at_home(
        LOOKUP("click_table", ", 'vector_score': 0") Y("click_adagrad", "'loss', 'label'", ""), 3);
}
