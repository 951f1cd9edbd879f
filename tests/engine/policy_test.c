// Tables that admit, expire and evict; 128-bit ids and shards; click tables.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/sightings.h"
#include "base/file.h"
#include "tests/engine/engine.h"

// clang-format off
// Rows start at 10, and a step lowers each that it names by 1.
#define TABLE(key, more)                                                                           \
    NODE("ids", "placeholder", "", ", 'shape': [-1], 'dtype': '" key "'")                          \
    NODE("t", "embedding_table", "", ", 'dim': 1, 'init': 10, 'key': '" key "'" more)              \
    NODE("e", "embedding", "'t', 'ids'", "") NODE("rows", "reshape", "'e'", ", 'shape': [-1]")     \
    NODE("size", "table_size", "'t'", "") Y("adagrad", "'e'", ", 'learning_rate': 1")
#define SHRINK NODE("end", "shrink", "'t'", "")
// clang-format on

static const test_machine two_threads = {.threads = 2};

static void train(const test_model *model, const char *ids) {
    CHECK_OK(engine_run(model, NAMES("ids", ids), NAMES("y")));
}

#define CHECK_ROWS(model, ids, want)                                                               \
    do {                                                                                           \
        CHECK_OK(engine_run(model, NAMES("ids", ids), NAMES("rows")));                             \
        CHECK_TEXT(engine_result, want);                                                           \
    } while (0)

static long size_of(const test_model *model) {
    CHECK_OK(engine_run(model, NULL, NAMES("size")));
    return strtol(engine_result, NULL, 10);
}

static void train_range(weft_call *call, uint64_t first, size_t count) {
    static uint64_t ids[4096];
    for (size_t i = 0; i < count; i++)
        ids[i] = first + i;
    CHECK_OK(weft_call_run(
        call, &(weft_value){{WEFT_DENSE, WEFT_ID, 1, {(int64_t)count}}, .data = ids}, NULL));
}

TEST(an_id_is_admitted_by_the_steps_that_see_it_and_not_by_evaluation) {
    test_model model =
        test_model_open(TABLE("id", ", 'admit_count': 3, 'admit_bytes': 65536"), two_threads);
    train(&model, "[1, 1, 1, 2]");
    train(&model, "[1]");
    for (int i = 0; i < 5; i++)
        CHECK_ROWS(&model, "[1, 2]", "[0.0, 0.0]");
    CHECK(size_of(&model) == 0);
    CHECK_OK(engine_run(&model, NAMES("ids", "[1, 2]"), NAMES("rows", "y")));
    CHECK_TEXT(engine_result, "[10.0, 0.0]");
    CHECK_ROWS(&model, "[1, 2]", "[9.0, 0.0]");
    test_model_close(&model);
}

TEST(a_share_of_new_ids_is_admitted_and_the_rest_get_another_chance) {
    test_model model = test_model_open(TABLE("id", ", 'admit_probability': 0.25"), two_threads);
    weft_call *call = test_model_prepare(&model, NAMES("ids"), NAMES("y"));
    train_range(call, 0, 4000);
    CHECK_NEAR((double)size_of(&model), 1000, 100);
    train_range(call, 0, 4000);
    CHECK_NEAR((double)size_of(&model), 1750, 120);
    test_model_close(&model);
}

TEST(the_gradients_of_refused_ids_do_not_count_in_a_norm) {
    // clang-format off
#define CLIPPED(key)                                                                               \
    NODE("clipped", "sgd", "'e'", ", 'learning_rate': 1, '" key "': 0.5")                          \
    TABLE("id", ", 'admit_count': 2, 'admit_bytes': 65536")
    // clang-format on
    static const char *const graphs[] = {CLIPPED("clip_norm"), CLIPPED("clip_global_norm")};
    for (size_t i = 0; i < WF_COUNT(graphs); i++) {
        test_model model = test_model_open(graphs[i], two_threads);
        train(&model, "[1]");
        CHECK_OK(engine_run(&model, NAMES("ids", "[1, 2, 3, 4]"), NAMES("clipped")));
        CHECK_ROWS(&model, "[1, 2]", "[9.5, 0.0]");
        test_model_close(&model);
    }
}

TEST(upkeep_alone_does_not_make_a_run_train) {
    // clang-format off
    test_model model = test_model_open(
        NODE("ones", "constant", "", ", 'value': [1, 1]") NODE("kept", "dropout", "'ones'", ", 'rate': 0.5")
        NODE("keys", "constant", "", ", 'value': [1, 2], 'dtype': 'int64'")
        NODE("map", "lookup_table", "", ", 'key_dtype': 'int64', 'value_dtype': 'int64', 'default': 0, 'mutable': true")
        NODE("put", "insert", "'map', 'keys', 'keys'", "") NODE("take", "remove", "'map', 'keys'", "")
        SHRINK TABLE("id", ", 'unseen': 'zeros', 'expire_periods': 1"), two_threads);
    // clang-format on
    static const char *const upkeep[] = {"end", "put", "take"};
    for (size_t i = 0; i < WF_COUNT(upkeep); i++) {
        CHECK_OK(engine_run(&model, NULL, NAMES("kept", upkeep[i])));
        CHECK_TEXT(engine_result, "[1.0, 1.0]");
    }
    CHECK_OK(engine_run(&model, NAMES("ids", "[1]"), NAMES("rows", "end")));
    CHECK_TEXT(engine_result, "[0.0]");
    test_model_close(&model);
}

TEST(endless_new_ids_do_not_fill_the_filter) {
    enum { IDS = 200000 };
    wf_sightings sightings = {0};
    CHECK_OK(wf_sightings_init(&sightings, 65536, &(wf_homes){.count = 1}));
    size_t mistaken = 0;
    for (uint64_t id = 0; id < IDS; id++) {
        mistaken += wf_sightings_count(&sightings, id) > 0;
        wf_sightings_add(&sightings, id);
    }
    CHECK(mistaken < IDS / 100 && wf_sightings_count(&sightings, IDS - 1) > 0);
    wf_sightings_free(&sightings);
}

TEST(rows_expire_by_steps_and_come_back_fresh) {
    test_model model = test_model_open(TABLE("id", ", 'expire_steps': 2"), two_threads);
    train(&model, "[1, 2]");
    train(&model, "[2, 3]");
    CHECK(size_of(&model) == 3);
    train(&model, "[4]");
    CHECK(size_of(&model) == 3);
    CHECK_ROWS(&model, "[1, 3, 4]", "[10.0, 9.0, 9.0]");
    train(&model, "[1]"); // With its old accumulator, the step would be shorter.
    CHECK_ROWS(&model, "[1, 2, 3, 4]", "[9.0, 10.0, 10.0, 9.0]");
    test_model_close(&model);
}

TEST(rows_expire_by_periods_which_steps_or_shrink_end) {
    test_model model = test_model_open(
        SHRINK TABLE("id", ", 'expire_periods': 2, 'period_steps': 2"), two_threads);
    train(&model, "[1]");
    train(&model, "[]");
    train(&model, "[2]");
    CHECK_FETCH(&model, "end", "null");
    CHECK(size_of(&model) == 2);
    CHECK_FETCH(&model, "end", "null");
    CHECK_ROWS(&model, "[1, 2]", "[10.0, 9.0]");
    test_model_close(&model);
}

TEST(a_cap_evicts_the_coldest_rows_and_new_ids_still_get_theirs) {
    enum {
        MOST_ROWS = 1000,
        BATCH = 100
    }; // A row takes 12 bytes, and 36 for the index and upkeep.
    test_model model = test_model_open(TABLE("id", ", 'max_bytes': 48000"), two_threads);
    weft_call *call = test_model_prepare(&model, NAMES("ids"), NAMES("y"));
    double recurring = 10;
    for (int step = 1; step <= 300; step++) {
        train_range(call, (uint64_t)step * BATCH, BATCH);
        if (step % 5 == 0) {
            train_range(call, 7, 1);
            recurring -= 1 / sqrt(step / 5.0);
        }
        long size = size_of(&model);
        CHECK(size <= MOST_ROWS && (step < 10 || size >= MOST_ROWS * 7 / 8));
    }
    CHECK_ROWS(&model, "[100, 28000, 29500, 30099]", "[10.0, 10.0, 9.0, 9.0]");
    CHECK_OK(engine_run(&model, NAMES("ids", "[7]"), NAMES("rows")));
    CHECK_NEAR(strtod(engine_result + 1, NULL), recurring, 1e-4);
    train_range(call, 1000000, 4000); // Rows of one age are not all lost together.
    CHECK(size_of(&model) == MOST_ROWS * 7 / 8);
    test_model_close(&model);
}

TEST(removing_rows_at_random_agrees_with_a_plain_array) {
    enum { IDS = 3000 };
    static bool present[IDS];
    static uint32_t doomed[IDS];
    wf_table table;
    CHECK_OK(wf_table_init(&table, 1, &(wf_homes){.count = 1}));
    uint64_t random = 3;
    size_t wrong = 0;
    for (int round = 0; round < 40; round++) {
        for (uint64_t id = 0; id < IDS; id++) {
            float *row = NULL;
            wf_table_find(&table, &id, 1, &row);
            wrong += present[id] ? !row || *row != (float)id : row != NULL;
            if (present[id] || test_uniform(&random) < 0.3)
                continue;
            int32_t more[WF_PARTITIONS] = {0};
            more[wf_id_partition(id)] = 1;
            CHECK_OK(wf_table_reserve(&table, more, NULL));
            *wf_table_insert(&table, id, table.size++) = (float)id;
            present[id] = true;
        }
        for (size_t r = 0; r < table.size; r++) {
            doomed[r] = test_uniform(&random) < (round % 5) / 4.0;
            present[(size_t)*wf_table_row(&table, r)] = !doomed[r];
        }
        wf_table_remove(&table, doomed, NULL);
    }
    CHECK(wrong == 0);
    wf_table_free(&table);
}

TEST(wide_ids_that_fold_alike_have_their_own_rows) {
    char twins[128];
    (void)snprintf(twins, sizeof twins, "[[1, 0], [2, %llu]]",
                   (unsigned long long)(wf_mix64(1) ^ wf_mix64(2)));
    test_model model = test_model_open(TABLE("id128", ""), two_threads);
    train(&model, "[[1, 0]]");
    CHECK_ROWS(&model, twins, "[9.0, 10.0]");
    train(&model, twins);
    CHECK_OK(weft_session_save(model.session, "model", NULL));
    test_model_close(&model);
    model = engine_open("model", NULL);
    CHECK_ROWS(&model, twins, "[8.292893, 9.0]");
    test_model_close(&model);
}

TEST(shards_may_change_between_saving_and_loading) {
    static char before[sizeof engine_result];
    const char *const all = "[0, 1, 2, 3, 4, 5, 6]";
    test_model model =
        test_model_open(NODE("ids", "placeholder", "", ", 'shape': [-1], 'dtype': 'id'")
                            NODE("t", "embedding_table", "", ", 'dim': 2, 'rows': 7, 'shards': 3")
                                NODE("rows", "gather", "'t', 'ids'", "")
                                    Y("adagrad", "'rows'", ", 'learning_rate': 1"),
                        two_threads);
    train(&model, "[1, 5, 6]");
    CHECK_OK(weft_session_save(model.session, "model", NULL));
    train(&model, all);
    CHECK_OK(engine_run(&model, NAMES("ids", all), NAMES("rows")));
    memcpy(before, engine_result, sizeof before);
    test_model_close(&model);
    const char *const settings[] = {"t.shards=1", "t.shards=2", "t.shards=9", "t.partition=div"};
    for (size_t i = 0; i < WF_COUNT(settings); i++) {
        model = engine_open("model",
                            &(weft_session_options){sizeof(weft_session_options),
                                                    .settings = &settings[i], .setting_count = 1});
        train(&model, all);
        CHECK_ROWS(&model, all, before);
        test_model_close(&model);
    }
}

TEST(rules_that_cannot_hold_are_refused) {
    static const char *const cases[][2] = {
        {TABLE("id", ", 'rows': 5, 'max_bytes': 999"), "cannot admit, expire or evict"},
        {TABLE("id128", ", 'rows': 5"), "cannot have 128-bit ids"},
        {TABLE("id", ", 'admit_probability': 2"), "cannot be above 1"},
        {TABLE("id", ", 'admit_count': 256"), "cannot be above 255"},
        {TABLE("id", ", 'period_steps': 5"), "needs \"expire_periods\""},
        {SHRINK TABLE("id", ""), "nothing to shrink"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        weft_graph *graph = NULL;
        CHECK_FAILS(test_model_parse(cases[i][0], &graph), cases[i][1]);
    }
}

// ---- Click tables

// clang-format off
// The gradient by every column of a row is 2 for each occurrence.
#define CLICKS(more)                                                                               \
    NODE("ids", "placeholder", "", ", 'shape': [-1], 'dtype': 'id'") INPUT("label", "[-1]")        \
    NODE("t", "click_table", "", ", 'dim': 2, 'init': 0.5, 'vector_score': 2" more) SHRINK         \
    NODE("rows", "embedding", "'t', 'ids'", "") NODE("features", "cvm", "'rows'", "")              \
    NODE("loss", "add", "'features', 'features'", "") NODE("size", "table_size", "'t'", "")        \
    Y("click_adagrad", "'loss', 'label'", "")
// clang-format on

static void check_columns(const test_model *model, const char *fetch, const double want[5]) {
    CHECK_OK(engine_run(model, NAMES("ids", "[7]"), NAMES(fetch)));
    char *next = engine_result + 1;
    for (size_t i = 0; i < 5; i++)
        CHECK_NEAR(strtod(next + 1, &next), want[i], 1e-6);
}

TEST(a_click_table_counts_and_earns_its_vector_and_then_trains_it) {
    test_model model = test_model_open(CLICKS(""), two_threads);
    CHECK_OK(engine_run(&model, NAMES("ids", "[7, 8, 7, 7]", "label", "[1, 0, 0, 0]"), NAMES("y")));
    check_columns(&model, "rows", (double[]){3, 1, -0.1, 0, 0});
    check_columns(&model, "features", (double[]){log(4), log(2) - log(4), -0.1, 0, 0});
    CHECK_OK(engine_run(&model, NAMES("ids", "[7]", "label", "[1]"), NAMES("y")));
    double weight = -0.1 - 0.1 * sqrt(3.0 / 7);
    check_columns(&model, "rows", (double[]){4, 2, weight, 0.5, 0.5});
    CHECK_OK(engine_run(&model, NAMES("ids", "[7]", "label", "[0]"), NAMES("y")));
    weight -= 0.1 * sqrt(3.0 / 11);
    check_columns(&model, "rows", (double[]){5, 2, weight, 0.4, 0.4});
    const weft_state_info *const *states = NULL;
    CHECK_OK(weft_session_list_states(model.session, &states));
    CHECK(states[0]->optimizer_bytes == 3 * sizeof(float)); // for two weights and one vector
    weft_states_free(states);
    CHECK_FETCH(&model, "end", "null"); // Id 8 has a score of 0.1.
    CHECK(size_of(&model) == 1);
    check_columns(&model, "rows", (double[]){4.9, 1.96, weight, 0.4, 0.4});
    CHECK_FAILS(engine_run(&model, NAMES("ids", "[7]", "label", "[1, 0]"), NAMES("y")),
                "there are 2 labels");
    test_model_close(&model);
}

TEST(lookups_that_would_miscount_a_click_table_are_refused) {
    // clang-format off
    test_model model = test_model_open(NODE("bags", "sparse_constant", "", ", 'values': [[1]]")
        NODE("loose", "gather", "'t', 'bags'", "")
        NODE("short", "embedding", "'t', 'bags'", ", 'max_norm': 1") CLICKS(""), two_threads);
    // clang-format on
    CHECK_FAILS(engine_run(&model, NULL, NAMES("loose")), "cannot be used on the click table");
    CHECK_FAILS(engine_run(&model, NULL, NAMES("short")), "\"max_norm\" cannot be used");
    test_model_close(&model);
}

TEST(a_click_table_is_never_left_untrained_by_mistake) {
    // clang-format off
#define SECOND(more)                                                                               \
    NODE("u", "click_table", "", ", 'dim': 2" more) NODE("w", "variable", "", "")                  \
    NODE("other", "embedding", "'u', 'ids'", "") NODE("both", "mul", "'other', 'w'", "")
#define DENSE(more) NODE("dense", "sgd", "'both'", ", 'learning_rate': 1" more)
#define SPARSE(more) NODE("sparse", "click_adagrad", "'both', 'label'", more)
    static const char *const cases[][2] = {
        {SECOND("") SPARSE(", 'variables': ['u', 'uu']") CLICKS(""), "\"uu\" matches no click table"},
        {SECOND("") SPARSE(", 'variables': ['u', 'w']") CLICKS(""), "\"w\" is not a click table"},
        {SECOND("") DENSE("") CLICKS(""), "no click_adagrad trains the click table \"u\""},
        {SECOND("") DENSE(", 'frozen': 'u'") SPARSE("") CLICKS(""), "\"u\" is a click table, which only"},
    };
    // clang-format on
    weft_graph *graph = NULL;
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        CHECK_FAILS(test_model_parse(cases[i][0], &graph), cases[i][1]);
    CHECK_OK(test_model_parse(SECOND(", 'trainable': false") DENSE("") CLICKS(""), &graph));
    weft_graph_free(graph);
}

TEST(an_id_that_a_click_table_forgets_loses_its_vector_too) {
    test_model model = test_model_open(CLICKS(", 'expire_periods': 1"), two_threads);
    CHECK_OK(engine_run(&model, NAMES("ids", "[7, 7]", "label", "[1, 1]"), NAMES("y")));
    CHECK_FETCH(&model, "end", "null");
    check_columns(&model, "rows", (double[]){1.96, 1.96, -0.1, 0.5, 0.5});
    CHECK_FETCH(&model, "end", "null");
    CHECK_OK(engine_run(&model, NAMES("ids", "[7]", "label", "[0]"), NAMES("y")));
    check_columns(&model, "rows", (double[]){1, 0, -0.1, 0, 0});
    test_model_close(&model);
}

// ---- Saving

static char *saved_manifest(const test_model *model, int steps) {
    for (int i = 0; i < steps; i++)
        CHECK_FETCH(model, "y", "null");
    CHECK_OK(weft_session_save(model->session, "model", NULL));
    char *text = NULL;
    size_t size = 0;
    CHECK_OK(wf_file_read("model/manifest.json", 1 << 20, &text, &size));
    return text;
}

TEST(every_policy_trains_to_the_same_bytes_across_a_save_and_on_any_threads) {
    // clang-format off
#define MOCK(table, more, optimizer)                                                               \
    NODE("bags", "mock_sparse", "", ", 'shape': [300, 4000]") NODE("t", table, "", ", 'dim': 3" more) \
    NODE("label", "mock_dense", "", ", 'shape': [300], 'value': 0.5")                              \
    NODE("e", "embedding", "'t', 'bags'", "") NODE("loss", "tanh", "'e'", "") optimizer
#define ADAGRAD Y("adagrad", "'loss'", ", 'learning_rate': 0.1")
    static const char *const graphs[] = {
        MOCK("embedding_table", ", 'admit_probability': 0.3", ADAGRAD),
        MOCK("embedding_table", ", 'admit_count': 3, 'admit_bytes': 100000", ADAGRAD),
        MOCK("embedding_table", ", 'expire_steps': 4, 'expire_every': 3", ADAGRAD),
        MOCK("embedding_table", ", 'expire_periods': 1, 'period_steps': 3", ADAGRAD),
        MOCK("embedding_table", ", 'max_bytes': 150000, 'expire_steps': 5", ADAGRAD),
        MOCK("click_table", ", 'vector_score': 1.5, 'period_steps': 4", Y("click_adagrad", "'loss', 'label'", "")),
    };
    // clang-format on
    for (size_t i = 0; i < WF_COUNT(graphs); i++) {
        test_model model = test_model_open(graphs[i], (test_machine){.threads = 1});
        char *straight = saved_manifest(&model, 17);
        test_model_close(&model);
        model = test_model_open(graphs[i], two_threads);
        wf_free(saved_manifest(&model, 7));
        test_model_close(&model);
        model = engine_open("model",
                            &(weft_session_options){sizeof(weft_session_options), .threads = 3});
        char *resumed = saved_manifest(&model, 10);
        test_model_close(&model);
        CHECK_TEXT(resumed, straight); // It holds the state's checksum.
        wf_free(straight);
        wf_free(resumed);
    }
}
