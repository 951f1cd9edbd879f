// What a run promises: about feeds, updates, failures, sources and threads.
#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "tests/engine/engine.h"

// A step lowers w and the rows of `ids` by `scale`.
// clang-format off
#define TRAINABLE                                                                                  \
    NODE("ids", "placeholder", "", ", 'shape': [-1], 'dtype': 'id'") INPUT("scale", "[]")          \
    NODE("table", "embedding_table", "", ", 'dim': 1, 'init': 0")                                  \
    NODE("rows", "embedding", "'table', 'ids'", "") NODE("total", "reduce_sum", "'rows'", "")      \
    NODE("w", "variable", "", "") NODE("both", "add", "'total', 'w'", "")                          \
    NODE("loss", "mul", "'both', 'scale'", "") NODE("size", "table_size", "'table'", "")           \
    NODE("step", "sgd", "'loss'", ", 'learning_rate': 1")
// clang-format on

static const test_machine two_threads = {.threads = 2};

TEST(a_run_that_fails_changes_nothing) {
    test_model model = test_model_open(TRAINABLE NODE("root", "sqrt", "'w'", "")
                                           NODE("steep", "add", "'root', 'total'", "")
                                               Y("sgd", "'steep'", ", 'learning_rate': 1"),
                                       two_threads);
    CHECK_FAILS(engine_run(&model, NAMES("ids", "[1, 2]"), NAMES("y")),
                "the gradient by \"w\" is not finite");
    CHECK_FETCH(&model, "size", "0");
    CHECK_OK(engine_run(&model, NAMES("ids", "[1, 2]", "scale", "3e38"), NAMES("step")));
    weft_error *error = engine_run(&model, NAMES("ids", "[1, 3]", "scale", "1"), NAMES("step"));
    CHECK(weft_error_code(error) == WEFT_NOT_FINITE);
    CHECK_FAILS(error, "the loss \"loss\" is not finite");
    CHECK_FETCH(&model, "size", "2");
    CHECK_FETCH(&model, "w", "-3e+38");
    CHECK(weft_session_step(model.session) == 1);
    test_model_close(&model);
}

TEST(a_feed_cuts_off_the_gradient_and_may_replace_a_variable) {
    test_model model = test_model_open(TRAINABLE Y("neg", "'w'", ""), two_threads);
    CHECK_OK(engine_run(&model, NAMES("total", "5", "scale", "1"), NAMES("step")));
    CHECK_FETCH(&model, "size", "0");
    CHECK_OK(
        engine_run(&model, NAMES("ids", "[7]", "w", "100", "scale", "2"), NAMES("loss", "step")));
    CHECK_TEXT(engine_result, "200.0");
    CHECK_FETCH(&model, "w", "-1.0");
    CHECK_OK(engine_run(&model, NAMES("ids", "[7, 8]"), NAMES("rows")));
    CHECK_TEXT(engine_result, "[[-2.0], [0.0]]");
    test_model_close(&model);
}

TEST(updates_use_the_state_from_before_any_of_them) {
    // Each variable is the other's gradient, with no node between that would copy it.
    test_model model = test_model_open(
        NODE("a", "variable", "", ", 'init': 1") NODE("b", "variable", "", ", 'init': 10")
            NODE("view", "reshape", "'a'", ", 'shape': [1]")
                NODE("on_a", "sgd", "'a', 'b'", ", 'learning_rate': 1")
                    Y("sgd", "'b', 'a'", ", 'learning_rate': 1"),
        two_threads);
    CHECK_OK(engine_run(&model, NULL, NAMES("view", "on_a", "y")));
    CHECK_TEXT(engine_result, "[1.0]");
    CHECK_FETCH(&model, "a", "-9.0");
    CHECK_FETCH(&model, "b", "9.0");
    test_model_close(&model);
}

TEST(a_call_that_cannot_run_is_refused_when_it_is_prepared) {
    test_model model = test_model_open(
        TRAINABLE NODE("other", "sgd", "'w'", ", 'learning_rate': 1") NODE(
            "data", "read", "",
            ", 'columns': [{'name': 'p', 'type': 'float32'}, {'name': 'q', 'type': 'float32'}]")
            Y("add", "'data:p', 'data:q'", ""),
        two_threads);
    const char *const *all = NAMES("ids", "[]", "scale", "1");
    CHECK_FAILS(engine_run(&model, all, NAMES("step", "other")),
                "updates \"w\" in the same run as \"step\"");
    CHECK_FAILS(engine_run(&model, NULL, NAMES("rows")),
                "node \"ids\" (placeholder): the run needs its value");
    CHECK_FAILS(engine_run(&model, NULL, NAMES("table")), "cannot be fetched");
    CHECK_FAILS(engine_run(&model, NULL, NAMES("lose")), "did you mean \"loss\"?");
    CHECK_FAILS(engine_run(&model, NAMES("w", "1", "w", "2"), NAMES("w")), "fed twice");
    CHECK_FAILS(engine_run(&model, NAMES("data:p", "[[1]]"), NAMES("y")),
                "must feed all that it needs");
    CHECK_OK(engine_run(&model, NAMES("data:p", "[[1]]", "data:q", "[[2]]"), NAMES("y")));
    CHECK_TEXT(engine_result, "[[3.0]]");
    test_model_close(&model);
}

TEST(bad_feeds_are_refused_and_the_call_goes_on_working) {
    test_model model = test_model_open(
        NODE("bags", "placeholder", "", ", 'shape': [-1], 'dtype': 'id', 'sparse': true")
            NODE("table", "embedding_table", "", ", 'dim': 1, 'init': 2")
                Y("embedding", "'table', 'bags'", ""),
        two_threads);
    weft_call *call = test_model_prepare(&model, NAMES("bags"), NAMES("y"));
    const weft_value good = {
        {WEFT_SPARSE, WEFT_ID, 1, {2}}, (uint64_t[]){4, 5, 6}, (int32_t[]){0, 1, 3}, NULL, NULL};
    weft_value bad[] = {good, good, good, good, good, good, good};
    bad[0].type.dtype = WEFT_INT64;
    bad[1].type.kind = WEFT_DENSE;
    bad[2].type.rank = 9;
    bad[3].type.shape[0] = -1;
    bad[4].offsets = NULL;
    bad[5].offsets = (int32_t[]){0, 2, 1};
    bad[6].data = NULL;
    for (size_t i = 0; i < WF_COUNT(bad); i++) {
        CHECK_FAILS(weft_call_run(call, &bad[i], NULL), "node \"bags\"");
        CHECK(!weft_call_result(call, 0));
        CHECK_OK(weft_call_run(call, &good, NULL));
        CHECK(((const float *)weft_call_result(call, 0)->data)[1] == 4);
    }
    CHECK_FAILS(weft_call_run(call, NULL, NULL), "`feeds` is NULL");
    CHECK_OK(weft_call_run(
        call, &(weft_value){{WEFT_SPARSE, WEFT_ID, 1, {0}}, .offsets = (int32_t[]){0}}, NULL));
    CHECK(weft_call_result(call, 0)->type.shape[0] == 0);
    test_model_close(&model);
}

TEST(a_call_is_not_fed_its_own_result) {
    test_model model = test_model_open(
        INPUT("x", "[2, 2]") Y("transpose", "'x'", ", 'perm': [1, 0]"), two_threads);
    weft_call *call = test_model_prepare(&model, NAMES("x"), NAMES("y"));
    CHECK_OK(weft_call_run(
        call, &(weft_value){{WEFT_DENSE, WEFT_FLOAT32, 2, {2, 2}}, .data = (float[]){1, 2, 3, 4}},
        NULL));
    CHECK_FAILS(weft_call_run(call, weft_call_result(call, 0), NULL), "feed a copy");
    test_model_close(&model);
}

TEST(the_backward_pass_waits_for_the_forward_pass_to_check_shapes) {
    test_model model = test_model_open(
        INPUT("x", "[-1, 2]") NODE("w", "variable", "", "") NODE("h", "add", "'x', 'w'", "") NODE(
            "flat", "reshape", "'h'", ", 'shape': [4]") NODE("loss", "reduce_sum", "'flat'", "")
            NODE("step", "sgd", "'loss'", ", 'learning_rate': 1") Y("gradient", "'loss', 'x'", ""),
        two_threads);
    CHECK_FAILS(engine_run(&model, NAMES("x", "[[1, 2]]"), NAMES("y")), "node \"flat\"");
    CHECK_FAILS(engine_run(&model, NAMES("x", "[[1, 2], [3, 4], [5, 6]]"), NAMES("step")),
                "node \"flat\"");
    test_model_close(&model);
}

TEST(a_gradient_that_no_rule_gives_is_an_error_and_not_zero) {
    test_model model = test_model_open(
        INPUT("w", "[1]") NODE("ids", "constant", "", ", 'value': [1], 'dtype': 'int32'")
            NODE("bags", "sparse_from_segments", "'ids', 'ids', 'w'", "")
                NODE("t", "embedding_table", "", ", 'dim': 1")
                    NODE("e", "embedding", "'t', 'bags'", "") NODE("g", "gradient", "'e', 't'", "")
                        Y("gradient", "'g', 'w'", ""),
        two_threads);
    CHECK_FAILS(engine_run(&model, NAMES("w", "[2]"), NAMES("y")), "there is no gradient for");
    test_model_close(&model);
}

TEST(weights_that_have_overflowed_are_not_saved) {
    test_model model = test_model_open(
        TRAINABLE Y("sgd", "'loss'", ", 'learning_rate': 1e30, 'variables': 'table'"), two_threads);
    CHECK_OK(engine_run(&model, NAMES("ids", "[1]", "scale", "1e30"), NAMES("y")));
    CHECK_FAILS(weft_session_save(model.session, "model", NULL),
                "\"table\" has weights that are not finite");
    test_model_close(&model);
}

TEST(options_may_be_older_or_newer_than_the_library) {
    weft_graph *graph = NULL;
    weft_session *session = NULL;
    CHECK_OK(test_model_parse(Y("variable", "", ""), &graph));
    struct {
        weft_session_options known;
        size_t later;
    } newer = {{.size = sizeof newer, .device = "cuda"}, 1};
    CHECK_FAILS(weft_session_create(graph, &newer.known, &session), "does not have");
    newer.later = 0;
    CHECK_FAILS(weft_session_create(graph, &newer.known, &session), "there is no device cuda");
    newer.known.size = 0;
    CHECK_FAILS(weft_session_create(graph, &newer.known, &session), "`size`");
    newer.known.size = offsetof(weft_session_options, device);
    CHECK_OK(weft_session_create(graph, &newer.known, &session));
    weft_graph_free(graph);
    weft_session_free(session);
}

TEST(a_run_has_its_own_floating_point_mode_and_restores_the_callers) {
    test_model model =
        test_model_open(INPUT("x", "[2]") Y("div", "'x', 'by'",
                                            "") ", {'name': 'by', 'op': 'constant', 'value': 3}",
                        two_threads);
    weft_call *call = test_model_prepare(&model, NAMES("x"), NAMES("y"));
    weft_value x = {{WEFT_DENSE, WEFT_FLOAT32, 1, {2}}, .data = (float[]){1, FLT_MIN}};
    fesetround(FE_DOWNWARD);
    weft_error *error = weft_call_run(call, &x, NULL);
    volatile float third = 1;
    third /= 3;
    fesetround(FE_TONEAREST);
    CHECK_OK(error);
    const float *y = weft_call_result(call, 0)->data;
    CHECK(y[0] == 1.0F / 3 && third < y[0] && y[1] == 0);
    volatile float least = FLT_MIN;
    CHECK(least / 2 > 0);
    test_model_close(&model);
}

static void write_numbers(int count, int bad_line) {
    wf_text rows = {0};
    for (int n = 0; n < count; n++)
        wf_text_format(&rows, "%d,%d%s\n", n, -n, n + 1 == bad_line ? "x" : "");
    test_write_file("rows.csv", rows.bytes);
    wf_text_free(&rows);
}

#define NUMBERS                                                                                    \
    Y("read", "",                                                                                  \
      ", 'files': 'rows.csv', 'batch_size': 1, 'header': false, 'columns': "                       \
      "[{'name': 'up', 'type': 'int64'}, {'name': 'down', 'type': 'int64'}]")

static int64_t next_number(weft_call *call) {
    CHECK_OK(weft_call_run(call, NULL, NULL));
    return *(const int64_t *)weft_call_result(call, 0)->data;
}

TEST(calls_that_share_a_source_take_its_batches_in_turn) {
    enum { COUNT = 500 };
    write_numbers(COUNT, 0);
    test_model model = test_model_open(NUMBERS, (test_machine){.threads = 3});
    weft_call *up = test_model_prepare(&model, NULL, NAMES("y:up"));
    weft_call *down = test_model_prepare(&model, NULL, NAMES("y:down"));
    uint64_t random = 1;
    for (int n = 0; n < COUNT; n++)
        CHECK(test_uniform(&random) < 0.2 ? next_number(down) == -n : next_number(up) == n);
    bool ended = false;
    CHECK_OK(weft_call_run(up, NULL, &ended));
    CHECK(ended && !weft_call_result(up, 0));
    CHECK_FAILS(weft_call_run(down, NULL, NULL), "the data has ended");
    test_model_close(&model);
}

TEST(an_error_found_ahead_waits_for_its_own_batch) {
    write_numbers(100, 41);
    test_model model = test_model_open(NUMBERS, (test_machine){.threads = 3});
    weft_call *down = test_model_prepare(&model, NULL, NAMES("y:down"));
    for (int n = 0; n < 40; n++)
        CHECK(next_number(down) == -n);
    CHECK_FAILS(weft_call_run(down, NULL, NULL), "rows.csv:41");
    CHECK_FETCH(&model, "y:up", "[[40]]"); // The failed run did not move the source.
    CHECK(next_number(down) == -41);
    test_model_close(&model);
}

TEST(a_value_that_an_op_refuses_is_traced_to_its_row) {
    test_write_file("rows.csv", "label,item\n1,0\n0,1\n\n1,2\n-1,7\n");
    test_model model = test_model_open(
        NODE("data", "read", "",
             ", 'files': 'rows.csv', 'columns': [{'name': 'label', 'type': 'float32'}, {'name': "
             "'item', 'type': 'id'}]") NODE("table", "embedding_table", "", ", 'dim': 1, 'rows': 3")
            NODE("e", "embedding", "'table', 'data:item'", "")
                NODE("auc", "auc", "'data:label', 'data:label'", "")
                    Y("sigmoid_cross_entropy", "'data:label', 'data:label'", ""),
        two_threads);
    CHECK_FAILS(engine_run(&model, NULL, NAMES("y")), "rows.csv:6: graph:1: node \"y\"");
    CHECK_FAILS(engine_run(&model, NULL, NAMES("auc")), "rows.csv:6: graph:1: node \"auc\"");
    CHECK_FAILS(engine_run(&model, NULL, NAMES("e")),
                "rows.csv:6: graph:1: node \"e\" (embedding): id 7");
    test_model_close(&model);
}

// ---- Predicting while another thread trains

enum { STEPS = 300, STEPS_SEEN = 20, WATCHERS = 3 };

typedef struct {
    weft_call *call;
    weft_error *error;
    size_t torn;
    atomic_size_t steps_seen;
    atomic_bool stop;
} watcher;

// Every step lowers w and the row of id 0 by 1, and adds a row.
static void *watch(void *argument) {
    watcher *w = argument;
    weft_value id = {{WEFT_DENSE, WEFT_ID, 1, {1}}, .data = (uint64_t[]){0}};
    for (float last = 0; !w->stop;) {
        w->error = weft_call_run(w->call, &id, NULL);
        if (w->error)
            break;
        float seen = *(const float *)weft_call_result(w->call, 0)->data;
        w->steps_seen += seen != last;
        last = seen;
        int64_t size = *(const int64_t *)weft_call_result(w->call, 2)->data;
        w->torn += seen != *(const float *)weft_call_result(w->call, 1)->data ||
                   size != (seen < 0) - (int64_t)seen;
    }
    w->stop = true;
    return NULL;
}

static bool have_seen_enough(const watcher *watchers) {
    bool enough = true;
    for (size_t i = 0; i < WATCHERS; i++)
        enough &= watchers[i].steps_seen >= STEPS_SEEN || watchers[i].stop;
    return enough;
}

// Neither side pauses until the other has got on, so this ends only if neither starves.
TEST(predictions_beside_training_see_whole_steps) {
    test_model model = test_model_open(TRAINABLE Y("neg", "'w'", ""), two_threads);
    test_model readers[WATCHERS];
    watcher watchers[WATCHERS] = {0};
    pthread_t threads[WATCHERS];
    for (size_t i = 0; i < WATCHERS; i++) {
        readers[i] = model;
        CHECK_OK(weft_context_create(model.session, NULL, &readers[i].context));
        watchers[i].call =
            test_model_prepare(&readers[i], NAMES("ids"), NAMES("w", "total", "size"));
        CHECK(pthread_create(&threads[i], NULL, watch, &watchers[i]) == 0);
    }
    weft_call *train = test_model_prepare(&model, NAMES("ids", "scale"), NAMES("step"));
    for (uint64_t step = 1; step <= STEPS || !have_seen_enough(watchers); step++) {
        weft_value feeds[] = {{{WEFT_DENSE, WEFT_ID, 1, {2}}, .data = (uint64_t[]){0, step}},
                              {.data = (float[]){1}}};
        CHECK_OK(weft_call_run(train, feeds, NULL));
    }
    for (size_t i = 0; i < WATCHERS; i++) {
        watchers[i].stop = true;
        CHECK(pthread_join(threads[i], NULL) == 0);
        CHECK_OK(watchers[i].error);
        CHECK(watchers[i].torn == 0);
        weft_context_free(readers[i].context);
    }
    test_model_close(&model);
}

TEST(sessions_can_share_threads_and_be_freed_in_any_order) {
    test_write_file("graph.json",
                    "{\"weft\": 1, \"nodes\": [{\"name\": \"w\", \"op\": \"variable\", \"shape\": "
                    "[300, 300], \"init\": 1},"
                    "{\"name\": \"y\", \"op\": \"reduce_sum\", \"inputs\": [\"w\"]}]}");
    test_model first = engine_open(
        "graph.json", &(weft_session_options){sizeof(weft_session_options), .threads = 3});
    test_model second =
        engine_open("graph.json", &(weft_session_options){sizeof(weft_session_options),
                                                          .share_threads_with = first.session});
    test_model_close(&first);
    CHECK_FETCH(&second, "y", "90000.0");
    test_model_close(&second);
}

TEST(a_context_keeps_its_session_alive_and_a_session_its_graph) {
    test_model first = test_model_open(Y("variable", "", ", 'init': 3"), (test_machine){0});
    weft_session_options options = {sizeof options, .threads = 1};
    weft_session *session = NULL;
    test_model second = {0};
    CHECK_OK(weft_session_create(weft_session_graph(first.session), &options, &session));
    test_model_close(&first);
    CHECK_OK(weft_context_create(session, NULL, &second.context));
    weft_session_free(session);
    CHECK_FETCH(&second, "y", "3.0");
    weft_context_free(second.context);
}
