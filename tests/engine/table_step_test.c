// The short cuts in a table's step, which must not show: an index shared by twins, and gradients
// that are summed as they are applied.
#include <string.h>

#include "backends/cpu/table_twins.h"
#include "tests/engine/engine.h"

enum { BATCH = 700, MOST_IDS = 20000, STORIES = 16, ACTIONS = 12 };

// The plain model gives `b` and `c` ids of their own and clips, so that it can take neither short
// cut. `train_other` gives `b` other ids than the rest get in the same run.
// clang-format off
#define IDS(name) NODE(name, "placeholder", "", ", 'dtype': 'id', 'shape': [-1]")
#define TRAIN(name, rule, loss, table, clipping)                                                   \
    NODE(name, rule, "'" loss "'", ", 'learning_rate': 0.1, 'variables': '" table "'" clipping)
#define TABLES(ids_of_b, ids_of_c, clipping)                                                       \
    IDS("x") IDS("x2") IDS("x3") IDS("other")                                                      \
    NODE("a", "embedding_table", "", ", 'dim': 19")                                                \
    NODE("b", "embedding_table", "", ", 'dim': 1")                                                 \
    NODE("c", "embedding_table", "", ", 'dim': 1, 'unseen': 'zeros'")                              \
    NODE("ea", "embedding", "'a', 'x'", "")                                                        \
    NODE("eb", "embedding", "'b', '" ids_of_b "'", "")                                             \
    NODE("ec", "embedding", "'c', '" ids_of_c "'", "")                                             \
    NODE("sum", "add", "'ea', 'eb', 'ec'", "")                                                     \
    NODE("loss", "tanh", "'sum'", "")                                                              \
    NODE("other_b", "embedding", "'b', 'other'", "")                                               \
    TRAIN("train_a", "adam", "loss", "a", clipping)                                                \
    TRAIN("train_b", "adagrad", "loss", "b", clipping)                                             \
    TRAIN("train_c", "sgd", "loss", "c", clipping)                                                 \
    TRAIN("train_other", "sgd", "other_b", "b", clipping)                                          \
    Y("add", "'ec', 'eb'", "")
// clang-format on

static const char *const graphs[2] = {TABLES("x", "x", ""),
                                      TABLES("x2", "x3", ", 'clip_value': 1e30")};

static weft_value dense(weft_dtype dtype, int rank, int64_t rows, int64_t columns,
                        const void *data) {
    return (weft_value){.type = {WEFT_DENSE, dtype, rank, {rows, columns}}, .data = data};
}

// Returns a hash of the first fetch.
static uint64_t run(const test_model *model, const char *const *fetches, uint64_t seed) {
    uint64_t ids[2 * BATCH];
    for (size_t i = 0; i < WF_COUNT(ids); i++)
        ids[i] = wf_random(seed, i) % MOST_IDS;
    weft_value x = dense(WEFT_ID, 1, BATCH, 0, ids),
               other = dense(WEFT_ID, 1, BATCH, 0, ids + BATCH);
    weft_call *call = test_model_prepare(model, NAMES("x", "x2", "x3", "other"), fetches);
    CHECK_OK(weft_call_run(call, (const weft_value[]){x, x, x, other}, NULL));
    const weft_value *result = weft_call_result(call, 0);
    uint64_t hash = wf_hash_bytes(result->data, weft_value_count(result) * sizeof(float), 0);
    weft_call_free(call);
    return hash;
}

static void set_row(const test_model *model, const char *table, int64_t dim, uint64_t id) {
    static const float ones[19] = {1};
    weft_value ids = dense(WEFT_ID, 1, 1, 0, &id), rows = dense(WEFT_FLOAT32, 2, 1, dim, ones);
    CHECK_OK(weft_session_set_rows(model->session, table, &ids, &rows));
}

static void reopen(test_model *model) {
    CHECK_OK(weft_session_save(model->session, "model", NULL));
    test_model_close(model);
    weft_session_options options = {sizeof options, .threads = 2};
    *model = engine_open("model", &options);
}

// Mostly all are trained, so that they are often twins when something else happens.
static uint64_t act(test_model *model, uint64_t seed) {
    const char *const *const runs[] = {
        NAMES("loss"),
        NAMES("y"),
        NAMES("loss", "train_a"),
        NAMES("loss", "train_b"),
        NAMES("loss", "train_b", "train_c"),
        NAMES("loss", "train_c", "train_a"),
        NAMES("loss", "train_a", "train_other", "train_c"),
    };
    size_t choice = seed % 20;
    if (choice < WF_COUNT(runs))
        return run(model, runs[choice], seed);
    switch (choice - WF_COUNT(runs)) {
    case 0:
        set_row(model, "a", 19, seed % MOST_IDS);
        return 0;
    case 1:
        set_row(model, "b", 1, seed % MOST_IDS);
        return 0;
    case 2:
        reopen(model);
        return 0;
    default:
        return run(model,
                   seed % 2 ? NAMES("loss", "train_a", "train_b", "train_c")
                            : NAMES("loss", "train_c", "train_b", "train_a"),
                   seed);
    }
}

static void check_same_table(const test_model models[2], const char *table) {
    weft_value *ids[2] = {0}, *rows[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        CHECK_OK(weft_session_get_ids(models[i].session, table, &ids[i]));
        CHECK_OK(weft_session_get_rows(models[i].session, table, ids[i], &rows[i], NULL));
    }
    size_t count = weft_value_count(ids[0]);
    CHECK(test_same_bits(rows[0], rows[1]) && count == weft_value_count(ids[1]));
    CHECK(count == 0 || memcmp(ids[0]->data, ids[1]->data, count * sizeof(uint64_t)) == 0);
    for (size_t i = 0; i < 2; i++) {
        weft_value_free(ids[i]);
        weft_value_free(rows[i]);
    }
}

TEST(tables_with_the_same_ids_train_as_if_apart_whatever_comes_between) {
    for (uint64_t story = 0; story < STORIES; story++) {
        test_model models[2];
        uint64_t read[2][ACTIONS];
        for (size_t i = 0; i < 2; i++) {
            models[i] = test_model_open(graphs[i], (test_machine){.threads = 1 + story % 2});
            for (uint64_t n = 0; n < ACTIONS; n++)
                read[i][n] = act(&models[i], wf_random(story, n));
        }
        CHECK(memcmp(read[0], read[1], sizeof *read) == 0);
        check_same_table(models, "a");
        check_same_table(models, "b");
        check_same_table(models, "c");
        test_model_close(&models[0]);
        test_model_close(&models[1]);
    }
}

static bool are_twins(const test_model *model) {
    return wf_tables_are_twins(engine_table(model, "a"), engine_table(model, "b"));
}

TEST(twins_share_an_index_again_after_loading_and_until_their_ids_differ) {
    test_model model = test_model_open(graphs[0], (test_machine){0});
    run(&model, NAMES("loss", "train_b", "train_a"), 1);
    CHECK(are_twins(&model));
    reopen(&model);
    run(&model, NAMES("loss", "train_b", "train_a"), 2);
    CHECK(are_twins(&model));
    run(&model, NAMES("loss", "train_b"), 3);
    run(&model, NAMES("loss", "train_a"), 4);
    CHECK(!are_twins(&model));
    test_model_close(&model);
}

// clang-format off
#define AFTER_A_CAPPED_TABLE                                                                       \
    IDS("x") IDS("x2") IDS("x3") IDS("other")                                                      \
    NODE("capped", "embedding_table", "", ", 'dim': 1, 'max_bytes': 9000000")                        \
    NODE("a", "embedding_table", "", ", 'dim': 1")                                                 \
    NODE("b", "embedding_table", "", ", 'dim': 1")                                                 \
    NODE("first", "embedding", "'capped', 'x'", "")                                                \
    NODE("ea", "embedding", "'a', 'x'", "")                                                        \
    NODE("eb", "embedding", "'b', 'x'", "")                                                        \
    NODE("loss", "add", "'first', 'ea', 'eb'", "")                                                 \
    Y("sgd", "'loss'", ", 'learning_rate': 1")
// clang-format on

TEST(a_table_that_cannot_share_its_index_does_not_keep_later_ones_apart) {
    test_model model = test_model_open(AFTER_A_CAPPED_TABLE, (test_machine){0});
    run(&model, NAMES("loss", "y"), 1);
    CHECK(are_twins(&model));
    test_model_close(&model);
}

// clang-format off
#define GIVEN_UPSTREAM                                                                             \
    NODE("x", "placeholder", "", ", 'dtype': 'id', 'shape': [-1]")                                 \
    INPUT("upstream", "[-1, 1]")                                                                   \
    NODE("t", "embedding_table", "", ", 'dim': 1, 'init': 0")                                      \
    NODE("e", "embedding", "'t', 'x'", "")                                                         \
    NODE("size", "table_size", "'t'", "")                                                          \
    Y("sgd", "'e', 'upstream'", ", 'learning_rate': 1")
// clang-format on

TEST(a_gradient_is_refused_if_its_sum_overflows_and_not_for_being_large) {
    test_model model = test_model_open(GIVEN_UPSTREAM, (test_machine){0});
    CHECK_FAILS(
        engine_run(&model, NAMES("x", "[7, 7]", "upstream", "[[3e38], [3e38]]"), NAMES("y")),
        "the gradient by \"t\" is not finite");
    CHECK_FETCH(&model, "size", "0");
    CHECK_OK(engine_run(&model, NAMES("x", "[7, 8]", "upstream", "[[3e38], [3e38]]"), NAMES("y")));
    CHECK_OK(engine_run(&model, NAMES("x", "[8]"), NAMES("e")));
    CHECK_TEXT(engine_result, "[[-3e+38]]");
    test_model_close(&model);
}
