// What a read-only session does to go faster: none of it may change a bit.
#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "api/feeds.h"
#include "ops/table.h"
#include "runtime/session.h"
#include "tests/engine/engine.h"

static test_model open_read_only(const test_model *model) {
    const weft_save_options export = {sizeof export, .for_serving = true};
    const weft_session_options options = {sizeof options, .threads = 2, .read_only = true};
    CHECK_OK(weft_session_save(model->session, "export", &export));
    return engine_open("export", &options);
}

// The result lasts as long as the model.
static const weft_value *run(const test_model *model, const char *feed, const weft_value *value,
                             const char *fetch) {
    weft_call *call = test_model_prepare(model, NAMES(feed), NAMES(fetch));
    CHECK_OK(weft_call_run(call, value, NULL));
    return weft_call_result(call, 0);
}

static size_t count_steps(const test_model *model, const char *feed, const char *fetch,
                          const char *op, wf_stage stage) {
    wf_feed fed;
    wf_port fetched;
    const wf_plan *plan = NULL;
    CHECK_OK(wf_feed_find(model->session->graph, feed, &fed));
    CHECK_OK(wf_graph_find_port(model->session->graph, fetch, &fetched));
    const wf_request request = {
        .feeds = &fed, .feed_count = 1, .fetches = &fetched, .fetch_count = 1};
    CHECK_OK(wf_session_plan(model->session, &request, &plan));
    size_t count = 0;
    for (size_t i = 0; i < plan->stages[stage].count; i++)
        count += strcmp(plan->steps[plan->stages[stage].items[i]].node->op->name, op) == 0;
    return count;
}

// ---- Packed weights

enum { WIDTH = 150, MOST_ROWS = 40 };

// `tied` is read as it is, twice, and transposed; `doubled` is computed from it.
// clang-format off
#define LAYERS                                                                                     \
    INPUT("x", "[-1, 150]")                                                                        \
    NODE("tied", "variable", "", ", 'shape': [150, 150], 'init': {'type': 'normal', 'stddev': 0.1}") \
    NODE("doubled", "add", "'tied', 'tied'", "")                                                   \
    NODE("a", "matmul", "'x', 'tied'", "") NODE("b", "matmul", "'a', 'tied'", "")                  \
    NODE("c", "matmul", "'b', 'tied'", ", 'transpose_b': true")                                    \
    NODE("d", "matmul", "'c', 'doubled'", "")                                                      \
    NODE("h", "dense", "'d'", ", 'units': 37, 'activation': 'relu'")                               \
    NODE("out", "dense", "'h'", ", 'units': 1")                                                    \
    NODE("own", "matmul", "'x', 'x'", ", 'transpose_b': true")                                     \
    Y("sgd", "'out'", ", 'learning_rate': 0.001")
// clang-format on

static weft_value some_floats(int64_t rows) {
    static float floats[WIDTH * WIDTH];
    uint64_t state = 1;
    for (size_t i = 0; i < WF_COUNT(floats); i++)
        floats[i] = (float)test_uniform(&state) - 0.5F;
    return (weft_value){.type = {.rank = 2, .shape = {rows, WIDTH}}, .data = floats};
}

TEST(only_constant_weights_are_packed_and_they_give_the_same_bits) {
    test_model model = test_model_open(LAYERS, (test_machine){0});
    test_model frozen = open_read_only(&model);
    CHECK(count_steps(&frozen, "x", "h", "pack_matrix", WF_STAGE_FOLDED) == 4);
    CHECK(count_steps(&frozen, "x", "own", "pack_matrix", WF_STAGE_RUN) == 0);
    for (wf_stage stage = 0; stage < WF_STAGE_COUNT; stage++)
        CHECK(count_steps(&model, "x", "h", "pack_matrix", stage) == 0);
    for (int64_t rows = 0; rows <= MOST_ROWS; rows = 3 * rows + 1) {
        weft_value x = some_floats(rows);
        for (const char *const *fetch = NAMES("h", "out", "own"); *fetch; fetch++)
            CHECK(test_same_bits(run(&model, "x", &x, *fetch), run(&frozen, "x", &x, *fetch)));
    }
    test_model_close(&frozen);
    test_model_close(&model);
}

// clang-format off
#define DOUBLED(shape)                                                                             \
    INPUT("x", "[-1, 150]") NODE("w", "variable", "", ", 'shape': " shape ", 'init': 1") Y("add", "'w', 'w'", "")
// clang-format on

static bool calls_share_y(const char *nodes) {
    test_model model = test_model_open(nodes, (test_machine){0});
    test_model frozen = open_read_only(&model);
    weft_value x = some_floats(1);
    weft_call *first = test_model_prepare(&frozen, NAMES("x"), NAMES("y"));
    CHECK_OK(weft_call_run(first, &x, NULL));
    const weft_value *second = run(&frozen, "x", &x, "y");
    bool shared = weft_call_result(first, 0)->data == second->data;
    weft_call_free(first);
    CHECK(test_same_bits(second, run(&model, "x", &x, "y")));
    test_model_close(&frozen);
    test_model_close(&model);
    return shared;
}

TEST(calls_share_what_is_folded_from_read_only_weights_if_it_is_large) {
    CHECK(calls_share_y(DOUBLED("[1024, 1024]")));
    CHECK(!calls_share_y(DOUBLED("[8, 8]")));
}

TEST(weights_that_are_fed_are_not_packed) {
    test_model model = test_model_open(LAYERS, (test_machine){0});
    test_model frozen = open_read_only(&model);
    weft_call *calls[] = {test_model_prepare(&model, NAMES("x", "doubled"), NAMES("d")),
                          test_model_prepare(&frozen, NAMES("x", "doubled"), NAMES("d"))};
    for (int round = 0; round < 2; round++) {
        const weft_value feeds[] = {some_floats(1), some_floats(WIDTH)};
        ((float *)feeds[1].data)[WIDTH] = (float)round;
        for (size_t i = 0; i < 2; i++)
            CHECK_OK(weft_call_run(calls[i], feeds, NULL));
        CHECK(test_same_bits(weft_call_result(calls[0], 0), weft_call_result(calls[1], 0)));
    }
    test_model_close(&frozen);
    test_model_close(&model);
}

TEST(a_prepared_call_never_uses_stale_weights) {
    enum { TRAINED, SET, CHANGES };
    const weft_save_options export = {sizeof export, .for_serving = true, .delta = true};
    test_model model = test_model_open(LAYERS, (test_machine){0});
    weft_value x = some_floats(1), tied = some_floats(WIDTH);
    weft_server *server = NULL;
    weft_call *served = NULL, *own = test_model_prepare(&model, NAMES("x"), NAMES("h"));
    CHECK_OK(weft_session_save(model.session, "live", &export));
    CHECK_OK(weft_server_open("live", NULL, &server));
    CHECK_OK(weft_server_prepare(server, NAMES("x"), 1, NAMES("h"), 1, &served));
    CHECK_OK(weft_call_run(own, &x, NULL));
    for (int change = 0; change < CHANGES; change++) {
        CHECK_OK(weft_call_run(served, &x, NULL));
        if (change == TRAINED)
            CHECK_OK(weft_call_run(test_model_prepare(&model, NAMES("x"), NAMES("y")), &x, NULL));
        else
            CHECK_OK(weft_session_set_variable(model.session, "tied", &tied));
        CHECK_OK(weft_call_run(own, &x, NULL));
        CHECK(!test_same_bits(weft_call_result(own, 0), weft_call_result(served, 0)));
        CHECK_OK(weft_session_save(model.session, "live", &export));
        CHECK_OK(weft_server_reload(server, "live", NULL));
        CHECK_OK(weft_call_run(served, &x, NULL));
        CHECK(test_same_bits(weft_call_result(own, 0), weft_call_result(served, 0)));
    }
    weft_server_free(server);
    test_model_close(&model);
}

// ---- Tables that share a search

enum { IDS = 2500, KNOWN_IDS = 700 };

// clang-format off
#define TABLES(dtype)                                                                              \
    NODE("ids", "placeholder", "", ", 'shape': [-1], 'dtype': '" dtype "'")                        \
    NODE("s", "embedding_table", "", ", 'dim': 3") NODE("t", "embedding_table", "", ", 'dim': 3")  \
    NODE("u", "embedding_table", "", ", 'dim': 3, 'unseen': 'zeros'")                              \
    NODE("a", "embedding", "'s', 'ids'", "") NODE("b", "embedding", "'t', 'ids'", "")              \
    NODE("c", "embedding", "'u', 'ids'", "")                                                       \
    NODE("d", "embedding", "'t', 'ids'", ", 'max_norm': 0.01")                                     \
    Y("concat", "'a', 'b', 'c', 'd'", "")
// clang-format on

static void set_rows(const test_model *model, const char *table, uint64_t first_id) {
    uint64_t ids[KNOWN_IDS];
    for (size_t i = 0; i < KNOWN_IDS; i++)
        ids[i] = first_id + i;
    weft_value rows = some_floats(0);
    rows.type = (weft_type){.rank = 2, .shape = {KNOWN_IDS, 3}};
    rows.data = (const float *)rows.data + *table;
    const weft_value keys = {.type = {WEFT_DENSE, WEFT_ID, 1, {KNOWN_IDS}}, .data = ids};
    CHECK_OK(weft_session_set_rows(model->session, table, &keys, &rows));
}

// Some are repeated, and some are in no table.
static weft_value some_ids(weft_dtype dtype) {
    static uint64_t wide[IDS];
    static int32_t narrow[IDS];
    for (size_t i = 0; i < IDS; i++)
        wide[i] = (uint64_t)(narrow[i] = (int32_t)(i * 7 % 1000));
    return (weft_value){.type = {WEFT_DENSE, dtype, 1, {IDS}},
                        .data = dtype == WEFT_ID ? (void *)wide : narrow};
}

static const wf_saved_rows *saved_rows(const test_model *model, const char *name) {
    wf_port port;
    CHECK_OK(wf_graph_find_port(model->session->graph, name, &port));
    const wf_embedding_table *table = model->session->states[port.node->index];
    return &table->rows.saved;
}

static void check_tables(const char *nodes, weft_dtype dtype) {
    test_model model = test_model_open(nodes, (test_machine){0});
    set_rows(&model, "s", 0);
    set_rows(&model, "t", 0);
    set_rows(&model, "u", 1); // as many rows, but of other ids
    test_model frozen = open_read_only(&model);
    CHECK(wf_saved_rows_numbered_alike(saved_rows(&frozen, "s"), saved_rows(&frozen, "t")));
    CHECK(!wf_saved_rows_numbered_alike(saved_rows(&frozen, "s"), saved_rows(&frozen, "u")));
    CHECK(count_steps(&frozen, "ids", "y", "distinct", WF_STAGE_RUN) == 0);
    CHECK(count_steps(&frozen, "ids", "y", "locate_saved", WF_STAGE_RUN) == 3);
    weft_value ids = some_ids(dtype);
    for (int64_t count = 0; count <= IDS; count = 8 * count + 4) {
        ids.type.shape[0] = count;
        CHECK(test_same_bits(run(&model, "ids", &ids, "y"), run(&frozen, "ids", &ids, "y")));
    }
    test_model_close(&frozen);
    test_model_close(&model);
}

TEST(tables_share_a_search_only_if_they_have_the_same_ids) {
    check_tables(TABLES("id"), WEFT_ID);
    check_tables(TABLES("int32"), WEFT_INT32);
}

// ---- Copies of the files

static void empty_files(const char *pattern) {
    glob_t found;
    CHECK(glob(pattern, 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        CHECK(truncate(found.gl_pathv[i], 0) == 0);
    globfree(&found);
}

TEST(a_server_in_memory_no_longer_needs_its_files) {
    const weft_save_options export = {sizeof export, .for_serving = true};
    const weft_session_options options = {sizeof options, .in_memory = true};
    test_model model = test_model_open(TABLES("id"), (test_machine){0});
    weft_value ids = some_ids(WEFT_ID);
    weft_server *server = NULL;
    weft_call *call = NULL;
    set_rows(&model, "s", 0);
    CHECK_OK(weft_session_save(model.session, "first", &export));
    CHECK_OK(weft_server_open("first", &options, &server));
    CHECK_OK(weft_server_prepare(server, NAMES("ids"), 1, NAMES("y"), 1, &call));
    empty_files("first/*.safetensors");
    CHECK_OK(weft_call_run(call, &ids, NULL));
    CHECK(test_same_bits(weft_call_result(call, 0), run(&model, "ids", &ids, "y")));

    set_rows(&model, "t", 0);
    CHECK_OK(weft_session_save(model.session, "second", &export));
    CHECK_OK(weft_server_reload(server, "second", NULL));
    empty_files("second/*.safetensors");
    CHECK_OK(weft_call_run(call, &ids, NULL));
    CHECK(test_same_bits(weft_call_result(call, 0), run(&model, "ids", &ids, "y")));
    weft_server_free(server);
    test_model_close(&model);
}
