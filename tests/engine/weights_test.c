// Reading and setting a live session's variables and rows.
#include <math.h>

#include "tests/engine/engine.h"

static const char nodes[] = NODE("w", "variable", "", ", 'init': [1, 2]")
    NODE("t", "embedding_table", "", ", 'dim': 2, 'init': 0")
        NODE("id", "constant", "", ", 'value': [7], 'dtype': 'id'")
            NODE("row", "embedding", "'t', 'id'", "") NODE("sum", "add", "'row', 'w'", "")
                NODE("loss", "reduce_sum", "'sum'", "")
                    Y("adagrad", "'loss'", ", 'learning_rate': 1");

static weft_value vector(weft_dtype dtype, int64_t count, const void *data) {
    return (weft_value){.type = {WEFT_DENSE, dtype, 1, {count}}, .data = data};
}

static weft_value pairs(int64_t count, const float *data) {
    return (weft_value){.type = {WEFT_DENSE, WEFT_FLOAT32, 2, {count, 2}}, .data = data};
}

// Frees the value.
static void check_value(weft_value *value, const char *want) {
    char *json = NULL;
    CHECK_OK(weft_value_to_json(value, &json));
    CHECK_TEXT(json, want);
    weft_text_free(json);
    weft_value_free(value);
}

TEST(a_prepared_call_sees_weights_that_are_set) {
    test_model model = test_model_open(nodes, (test_machine){0});
    weft_call *call = test_model_prepare(&model, NULL, NAMES("loss"));
    CHECK_OK(weft_call_run(call, NULL, NULL));
    CHECK(*(const float *)weft_call_result(call, 0)->data == 3);
    weft_value w = vector(WEFT_FLOAT32, 2, (const float[]){10, 20});
    weft_value ids = vector(WEFT_INT32, 1, (const int32_t[]){7});
    weft_value rows = pairs(1, (const float[]){100, 200});
    CHECK_OK(weft_session_set_variable(model.session, "w", &w));
    CHECK_OK(weft_session_set_rows(model.session, "t", &ids, &rows));
    CHECK_OK(weft_call_run(call, NULL, NULL));
    CHECK(*(const float *)weft_call_result(call, 0)->data == 330);

    weft_value *got = NULL;
    bool found[2] = {true, false};
    ids = vector(WEFT_ID, 2, (const uint64_t[]){8, 7});
    CHECK_OK(weft_session_get_rows(model.session, "t", &ids, &got, found));
    check_value(got, "[[0.0, 0.0], [100.0, 200.0]]");
    CHECK(!found[0] && found[1]);
    CHECK_OK(weft_session_get_ids(model.session, "t", &got));
    check_value(got, "[7]");
    CHECK_OK(weft_session_get_variable(model.session, "w", &got));
    check_value(got, "[10.0, 20.0]");
    test_model_close(&model);
}

TEST(a_row_that_was_set_trains_as_a_new_row_does) {
    test_model models[2];
    weft_value *got[2];
    weft_value ids = vector(WEFT_ID, 1, (const uint64_t[]){7});
    weft_value zeros = pairs(1, (const float[]){0, 0});
    for (size_t i = 0; i < 2; i++) {
        models[i] = test_model_open(nodes, (test_machine){0});
        if (i)
            CHECK_OK(weft_session_set_rows(models[i].session, "t", &ids, &zeros));
        CHECK_OK(engine_run(&models[i], NULL, NAMES("y")));
        CHECK_OK(weft_session_get_rows(models[i].session, "t", &ids, &got[i], NULL));
        test_model_close(&models[i]);
    }
    CHECK(test_same_bits(got[0], got[1]) && !test_same_bits(got[0], &zeros));
    weft_value_free(got[0]);
    weft_value_free(got[1]);
}

TEST(refused_weights_change_nothing) {
    test_model model = test_model_open(nodes, (test_machine){0});
    weft_session *session = model.session;
    weft_value ids = vector(WEFT_ID, 2, (const uint64_t[]){7, 8});
    weft_value twice = vector(WEFT_ID, 2, (const uint64_t[]){7, 7});
    weft_value rows = pairs(2, (const float[]){1, 2, 3, 4});
    weft_value infinite = pairs(2, (const float[]){1, 2, 3, INFINITY});
    weft_value w = vector(WEFT_FLOAT32, 2, (const float[]){5, NAN});
    CHECK_FAILS(weft_session_set_rows(session, "t", &twice, &rows), "repeated from row 0");
    CHECK_FAILS(weft_session_set_rows(session, "t", &ids, &infinite),
                "row 1: value 1 is not finite");
    CHECK_FAILS(weft_session_set_rows(session, "t", &ids, &w), "needs float32 [2, 2]");
    CHECK_FAILS(weft_session_set_rows(session, "t", &w, &rows), "a dense vector of ids");
    CHECK_FAILS(weft_session_set_rows(session, "w", &ids, &rows), "is not a table");
    CHECK_FAILS(weft_session_set_variable(session, "w", &w), "not finite");
    CHECK_FAILS(weft_session_set_variable(session, "w", &ids), "needs float32 [2]");
    CHECK_FAILS(weft_session_set_variable(session, "t", &rows), "is not a variable");
    CHECK_FETCH(&model, "sum", "[[1.0, 2.0]]");
    weft_value *got = NULL;
    CHECK_OK(weft_session_get_ids(session, "t", &got));
    CHECK(weft_value_count(got) == 0);
    weft_value *none = NULL;
    CHECK_OK(weft_session_get_rows(session, "t", got, &none, NULL));
    CHECK_OK(weft_session_set_rows(session, "t", got, none));
    weft_value_free(none);
    weft_value_free(got);
    test_model_close(&model);
}

TEST(a_warm_start_takes_the_weights_but_not_the_step_or_the_seed) {
    test_model old = test_model_open(nodes, (test_machine){0});
    CHECK_OK(engine_run(&old, NULL, NAMES("y")));
    CHECK_OK(weft_session_save(old.session, "old", NULL));
    weft_graph *graph = NULL;
    weft_session *warm = NULL;
    weft_session_options options = {.size = sizeof options, .seed = 9, .warm_start = "old"};
    CHECK_OK(test_model_parse(nodes, &graph));
    CHECK_FAILS(weft_session_restore(graph, "old", &options, &warm), "warm start");
    CHECK_OK(weft_session_create(graph, &options, &warm));
    CHECK(weft_session_step(warm) == 0 && weft_session_seed(warm) == 9);
    weft_value *before = NULL;
    weft_value *after = NULL;
    CHECK_OK(weft_session_get_variable(old.session, "w", &before));
    CHECK_OK(weft_session_get_variable(warm, "w", &after));
    CHECK(test_same_bits(before, after) && *(const float *)after->data < 1);
    weft_value_free(before);
    weft_value_free(after);
    weft_session_free(warm);
    weft_graph_free(graph);
    test_model_close(&old);
}
