// The short cuts in a table's step, which must not show: an index shared by twins, and gradients
// that are summed as they are applied.
#include <string.h>

#include "backends/cpu/table_twins.h"
#include "tests/engine/engine.h"

enum { BATCH = 700, MOST_IDS = 20000, ACTIONS = 12 };

// The plain model gives `b` ids of its own and clips, so that it can take neither short cut.
// clang-format off
#define TABLES(ids_of_b, clipping)                                                                 \
    NODE("x", "placeholder", "", ", 'dtype': 'id', 'shape': [-1]")                               \
    NODE("x2", "placeholder", "", ", 'dtype': 'id', 'shape': [-1]")                              \
    NODE("a", "embedding_table", "", ", 'dim': 19")                                                \
    NODE("b", "embedding_table", "", ", 'dim': 1")                                                 \
    NODE("ea", "embedding", "'a', 'x'", "")                                                        \
    NODE("eb", "embedding", "'b', '" ids_of_b "'", "")                                             \
    NODE("sum", "add", "'ea', 'eb'", "")                                                           \
    NODE("loss", "tanh", "'sum'", "")                                                              \
    NODE("train_a", "adam", "'loss'", ", 'learning_rate': 0.1, 'variables': 'a'" clipping)         \
    Y("adagrad", "'loss'", ", 'learning_rate': 0.1, 'variables': 'b'" clipping)
// clang-format on

static const char *const graphs[2] = {TABLES("x", ""), TABLES("x2", ", 'clip_value': 1e30")};

static weft_value dense(weft_dtype dtype, int rank, int64_t rows, int64_t columns,
                        const void *data) {
    return (weft_value){.type = {WEFT_DENSE, dtype, rank, {rows, columns}}, .data = data};
}

static void train(const test_model *model, const char *const *fetches, uint64_t seed) {
    uint64_t ids[BATCH];
    for (size_t i = 0; i < BATCH; i++)
        ids[i] = wf_random(seed, i) % MOST_IDS;
    weft_value value = dense(WEFT_ID, 1, BATCH, 0, ids);
    weft_call *call = test_model_prepare(model, NAMES("x", "x2"), fetches);
    CHECK_OK(weft_call_run(call, (const weft_value[]){value, value}, NULL));
    weft_call_free(call);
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

// Mostly both are trained, so that they are often twins when something else happens.
static void act(test_model *model, uint64_t seed) {
    switch (seed % 16) {
    case 0:
        train(model, NAMES("y"), seed);
        break;
    case 1:
        train(model, NAMES("train_a"), seed);
        break;
    case 2:
        set_row(model, "a", 19, seed % MOST_IDS);
        break;
    case 3:
        set_row(model, "b", 1, seed % MOST_IDS);
        break;
    case 4:
        reopen(model);
        break;
    default:
        train(model, seed % 2 ? NAMES("y", "train_a") : NAMES("train_a", "y"), seed);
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
    for (uint64_t story = 0; story < 16; story++) {
        test_model models[2];
        for (size_t i = 0; i < 2; i++) {
            models[i] = test_model_open(graphs[i], (test_machine){.threads = 1 + story % 2});
            for (uint64_t n = 0; n < ACTIONS; n++)
                act(&models[i], wf_random(story, n));
        }
        check_same_table(models, "a");
        check_same_table(models, "b");
        test_model_close(&models[0]);
        test_model_close(&models[1]);
    }
}

static bool are_twins(const test_model *model) {
    return wf_tables_are_twins(engine_table(model, "a"), engine_table(model, "b"));
}

TEST(twins_share_an_index_again_after_loading_and_until_their_ids_differ) {
    test_model model = test_model_open(graphs[0], (test_machine){0});
    train(&model, NAMES("y", "train_a"), 1);
    CHECK(are_twins(&model));
    reopen(&model);
    train(&model, NAMES("y", "train_a"), 2);
    CHECK(are_twins(&model));
    train(&model, NAMES("y"), 3);
    train(&model, NAMES("train_a"), 4);
    CHECK(!are_twins(&model));
    test_model_close(&model);
}

// clang-format off
#define GIVEN_UPSTREAM                                                                             \
    NODE("x", "placeholder", "", ", 'dtype': 'id', 'shape': [-1]")                               \
    INPUT("upstream", "[-1, 1]")                                                                 \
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
