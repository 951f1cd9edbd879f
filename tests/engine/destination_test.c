// weft_call_bind_result.
#include <string.h>

#include "api/call.h"
#include "tests/engine/engine.h"

// clang-format off
#define NODES                                                                                      \
    INPUT("x", "[-1, 2]") NODE("w", "variable", "", ", 'init': 1")                                 \
    NODE("a", "add", "'x', 'w'", "") NODE("b", "neg", "'a'", "") NODE("c", "neg", "'b'", "")       \
    NODE("d", "mul", "'c', 'c'", "") NODE("flat", "reshape", "'d'", ", 'shape': [-1]")             \
    NODE("whole", "cast", "'d'", ", 'dtype': 'int32'")                                             \
    NODE("fixed", "constant", "", ", 'value': [7, 8]")                                             \
    NODE("words", "constant", "", ", 'dtype': 'string', 'value': ['a']")                           \
    Y("sgd", "'w'", ", 'learning_rate': 1")
// clang-format on

static const weft_value two_rows = {{.rank = 2, .shape = {2, 2}}, .data = (float[]){1, 2, 3, 4}};

static bool holds(const float *buffer, const float *want, size_t count) {
    return memcmp(buffer, want, count * sizeof *want) == 0;
}

TEST(the_op_behind_a_view_writes_straight_into_the_buffer) {
    for (size_t threads = 1; threads <= 2; threads++) {
        test_model model = test_model_open(NODES, (test_machine){.threads = threads});
        weft_call *call = test_model_prepare(&model, NAMES("x"), NAMES("flat", "whole"));
        float buffer[6] = {-1, -1, -1, -1, -1, -1};
        int32_t whole[4];
        CHECK_OK(weft_call_bind_result(call, 0, buffer + 1, 5 * sizeof(float)));
        CHECK_OK(weft_call_bind_result(call, 1, whole, sizeof whole));
        CHECK_OK(weft_call_run(call, &two_rows, NULL));
        CHECK(holds(buffer, (float[]){-1, 4, 9, 16, 25, -1}, 6) && whole[3] == 25);
        CHECK(weft_call_result(call, 0)->data == buffer + 1);
        CHECK(wf_call_result(&call->bound->call, 0)->data == buffer + 1);
        CHECK(wf_call_result(&call->bound->call, 1)->data == whole);

        memset(buffer, 0, sizeof buffer);
        CHECK_OK(weft_call_bind_result(call, 0, NULL, 0));
        CHECK(!weft_call_result(call, 0));
        CHECK_OK(weft_call_run(call, &two_rows, NULL));
        CHECK(holds(weft_call_result(call, 0)->data, (float[]){4, 9, 16, 25}, 4) && buffer[1] == 0);
        test_model_close(&model);
    }
}

TEST(feeds_constants_state_and_repeated_fetches_reach_their_buffers) {
    test_model model = test_model_open(NODES, (test_machine){0});
    weft_call *call =
        test_model_prepare(&model, NAMES("x"), NAMES("x", "fixed", "w", "d", "flat", "y"));
    float buffers[5][4];
    for (size_t i = 0; i < WF_COUNT(buffers); i++)
        CHECK_OK(weft_call_bind_result(call, i, buffers[i], sizeof buffers[i]));
    for (int run = 0; run < 2; run++) {
        memset(buffers, 0, sizeof buffers);
        CHECK_OK(weft_call_run(call, &two_rows, NULL));
        CHECK(holds(buffers[0], two_rows.data, 4) && holds(buffers[1], (float[]){7, 8, 0}, 3));
        CHECK(buffers[2][0] == (float)(1 - run) && buffers[3][3] == (run ? 16 : 25));
        CHECK(holds(buffers[3], buffers[4], 4) && weft_call_result(call, 1)->data == buffers[1]);
    }
    test_model_close(&model);
}

TEST(a_buffer_that_is_too_small_fails_the_run_before_its_updates) {
    test_model model = test_model_open(NODES, (test_machine){0});
    weft_call *call = test_model_prepare(&model, NAMES("x"), NAMES("y", "d"));
    float buffer[4] = {0};
    CHECK_OK(weft_call_bind_result(call, 1, buffer, 3 * sizeof(float)));
    CHECK_FAILS(weft_call_run(call, &two_rows, NULL),
                "fetch 1 is float32 [2, 2], which takes 16 bytes, but its buffer has 12");
    CHECK(weft_session_step(model.session) == 0 && buffer[3] == 0);
    CHECK_OK(weft_call_run(call, &(weft_value){{.rank = 2, .shape = {0, 2}}, .data = NULL}, NULL));
    CHECK(weft_value_count(weft_call_result(call, 1)) == 0);
    test_model_close(&model);
}

TEST(buffers_that_cannot_work_are_refused) {
    test_model model = test_model_open(NODES, (test_machine){0});
    weft_call *call = test_model_prepare(&model, NAMES("x"), NAMES("a", "d", "words", "y"));
    float buffer[8] = {0};
    CHECK_FAILS(weft_call_bind_result(call, 4, buffer, 4), "has no fetch 4");
    CHECK_FAILS(weft_call_bind_result(call, 3, buffer, 4), "it is an update");
    CHECK_FAILS(weft_call_bind_result(call, 2, buffer, 16), "it is string [1]");
    CHECK_FAILS(weft_call_bind_result(call, 0, NULL, 4), "NULL buffer");
    CHECK_FAILS(weft_call_bind_result(call, 0, (char *)buffer + 1, 16), "aligned to 4 bytes");
    CHECK_OK(weft_call_bind_result(call, 0, buffer + 4, 16));
    CHECK_FAILS(weft_call_bind_result(call, 1, buffer, 20), "fetches 0 and 1 overlap");
    weft_value feed = {two_rows.type, .data = buffer + 1};
    CHECK_FAILS(weft_call_run(call, &feed, NULL), "would overwrite");
    feed.data = buffer;
    CHECK_OK(weft_call_run(call, &feed, NULL));
    test_model_close(&model);
}

TEST(a_servers_call_keeps_its_buffers_across_a_reload) {
    test_model model = test_model_open(NODES, (test_machine){0});
    CHECK_OK(weft_session_save(model.session, "model", NULL));
    weft_server *server = NULL;
    weft_call *call = NULL;
    float buffer[4];
    CHECK_OK(weft_server_open("model", NULL, &server));
    CHECK_OK(weft_server_prepare(server, NAMES("x"), 1, NAMES("d"), 1, &call));
    CHECK_OK(weft_call_bind_result(call, 0, buffer, sizeof buffer));
    CHECK_FETCH(&model, "y", "null");
    CHECK_OK(weft_session_save(model.session, "model", NULL));
    CHECK_OK(weft_server_reload(server, "model", NULL));
    CHECK_OK(weft_call_run(call, &two_rows, NULL));
    CHECK(holds(buffer, (float[]){1, 4, 9, 16}, 4));
    CHECK(wf_call_result(&call->bound->call, 0)->data == buffer);
    weft_call_free(call);
    weft_server_free(server);
    test_model_close(&model);
}
