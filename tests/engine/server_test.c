// Read-only sessions, and servers that reload.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "runtime/session.h"
#include "tests/engine/engine.h"

// Each step lowers the variable and the rows by 1, so `both` is [-step, -step] in a whole model.
// clang-format off
#define MODEL(more)                                                                                \
    NODE("ids", "placeholder", "", ", 'dtype': 'id', 'shape': [-1]")                               \
    NODE("table", "embedding_table", "", ", 'dim': 1, 'init': 0")                                  \
    NODE("bulk", "variable", "", ", 'shape': [20000]")                                             \
    NODE("v", "variable", "", ", 'shape': [1, 1]")                                                 \
    NODE("e", "embedding", "'table', 'ids'", "")                                                   \
    NODE("both", "concat", "'v', 'e'" more, "")                                                    \
    Y("sgd", "'both'", ", 'learning_rate': 1")
// clang-format on

static const uint64_t seven = 7;
static const weft_value ids = {.type = {.dtype = WEFT_ID, .rank = 1, .shape = {1}}, .data = &seven};

static void step_and_save(const test_model *model, const char *path, bool delta) {
    CHECK_OK(engine_run(model, NAMES("ids", "[7]"), NAMES("y")));
    CHECK_OK(weft_session_save(
        model->session, path,
        &(weft_save_options){sizeof(weft_save_options), .for_serving = true, .delta = delta}));
}

static weft_call *prepare(weft_server *server) {
    weft_call *call = NULL;
    CHECK_OK(weft_server_prepare(server, NAMES("ids"), 1, NAMES("both"), 1, &call));
    return call;
}

// The step of the model that answered, or -1 for a failed or torn request.
static int served_step(weft_call *call) {
    weft_error *error = weft_call_run(call, &ids, NULL);
    const float *both = error ? NULL : weft_call_result(call, 0)->data;
    weft_error_free(error);
    return both && both[0] == both[1] ? (int)-both[0] : -1;
}

TEST(a_read_only_session_refuses_every_change) {
    test_model model = test_model_open(MODEL(""), (test_machine){0});
    step_and_save(&model, "model", false);
    weft_session_options options = {sizeof options, .threads = 1, .read_only = true};
    weft_session *session = NULL;
    CHECK_FAILS(weft_session_create(weft_session_graph(model.session), &options, &session),
                "only a saved model");
    test_model_close(&model);
    model = engine_open("model", &options);
    CHECK_FAILS(engine_run(&model, NAMES("ids", "[7]"), NAMES("y")), "read-only");
    weft_value value = {.type = {.rank = 2, .shape = {1, 1}}, .data = &(float){3}};
    CHECK_FAILS(weft_session_set_variable(model.session, "v", &value), "read-only");
    CHECK_FAILS(weft_session_set_rows(model.session, "table", &ids, &value), "read-only");
    CHECK_OK(engine_run(&model, NAMES("ids", "[7]"), NAMES("both")));
    CHECK_TEXT(engine_result, "[[-1.0, -1.0]]");
    test_model_close(&model);
}

TEST(a_reload_that_fails_leaves_the_old_model_serving) {
    test_model model = test_model_open(MODEL(""), (test_machine){0});
    test_model wider = test_model_open(MODEL(", 'e'"), (test_machine){0});
    test_model other = test_model_open(Y("variable", "", ""), (test_machine){0});
    step_and_save(&model, "model", false);
    step_and_save(&wider, "wider", false);
    CHECK_OK(weft_session_save(other.session, "other", NULL));
    weft_server *server = NULL;
    CHECK_OK(weft_server_open("model", NULL, &server));
    weft_call *call = prepare(server);
    bool changed = true;
    CHECK_FAILS(weft_server_reload(server, "absent", &changed), "cannot open");
    CHECK_FAILS(weft_server_reload(server, "wider", NULL), "\"both\" is float32 [1, 3], but");
    CHECK_FAILS(weft_server_reload(server, "other", NULL), "\"ids\"");
    CHECK(!changed && served_step(call) == 1);
    CHECK_OK(weft_server_reload(server, "model", &changed));
    CHECK(!changed);
    weft_call_free(call);
    CHECK_OK(weft_server_reload(server, "other", &changed));
    CHECK(changed);
    weft_server_free(server);
    test_model_close(&model);
    test_model_close(&wider);
    test_model_close(&other);
}

TEST(a_delta_shares_its_base_and_an_old_model_goes_with_its_last_reader) {
    test_model model = test_model_open(MODEL(""), (test_machine){0});
    step_and_save(&model, "model", false);
    weft_server *server = NULL;
    CHECK_OK(weft_server_open("model", NULL, &server));
    weft_call *call = prepare(server);
    weft_session *first = weft_server_session(server);
    CHECK(served_step(call) == 1);
    for (int i = 0; i < 2; i++) {
        step_and_save(&model, "model", true);
        CHECK_OK(weft_server_reload(server, "model", NULL));
    }
    weft_session *last = weft_server_session(server);
    CHECK(last->files->manifest.file_count == WF_FIRST_DELTA + 2);
    CHECK(last->files->files[WF_STATE_FILE] == first->files->files[WF_STATE_FILE]);
    CHECK(*(const float *)weft_call_result(call, 0)->data == -1 && first->references == 2);
    CHECK(served_step(call) == 3);
    while (first->references > 1) // The harness ends a test that hangs.
        sched_yield();
    weft_server_free(server);
    CHECK(weft_session_step(first) == 1 && weft_session_step(last) == 3);
    weft_session_free(first);
    weft_session_free(last);
    test_model_close(&model);
}

enum { LAST_STEP = 24 };

typedef struct {
    weft_server *server;
    atomic_int seen; // the latest step, or -1 after a bad answer
} client;

// Also prepares and frees calls meanwhile, as a server's threads come and go.
static void *score_until_last(void *argument) {
    client *c = argument;
    while (c->seen >= 0 && c->seen < LAST_STEP) {
        weft_call *call = NULL;
        weft_error_free(weft_server_prepare(c->server, NAMES("ids"), 1, NAMES("both"), 1, &call));
        for (int i = 0; i < 500 && c->seen >= 0; i++) {
            int step = served_step(call);
            c->seen = step >= c->seen ? step : -1;
            sched_yield();
        }
        weft_call_free(call);
    }
    return NULL;
}

TEST(no_request_fails_is_torn_or_goes_back_while_models_and_deltas_arrive) {
    test_model model = test_model_open(MODEL(""), (test_machine){0});
    step_and_save(&model, "model", false);
    weft_server *server = NULL;
    CHECK_OK(weft_server_open("model", NULL, &server));
    client clients[3] = {{server, 0}, {server, 0}, {server, 0}};
    pthread_t threads[WF_COUNT(clients)];
    for (size_t i = 0; i < WF_COUNT(clients); i++)
        CHECK(pthread_create(&threads[i], NULL, score_until_last, &clients[i]) == 0);
    for (int step = 2; step <= LAST_STEP; step++) {
        step_and_save(&model, "model", step % 5 != 0);
        CHECK_OK(weft_server_reload(server, "model", NULL));
        while (clients[step % 3].seen >= 0 && clients[step % 3].seen < step)
            sched_yield();
    }
    for (size_t i = 0; i < WF_COUNT(clients); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < WF_COUNT(clients); i++)
        CHECK(clients[i].seen == LAST_STEP);
    weft_server_free(server);
    test_model_close(&model);
}

TEST(a_servers_call_reads_no_source) {
    test_model model = test_model_open(Y("range", "", ", 'stop': 3"), (test_machine){0});
    CHECK_OK(weft_session_save(model.session, "model", NULL));
    test_model_close(&model);
    weft_server *server = NULL;
    weft_call *call = NULL;
    CHECK_OK(weft_server_open("model", NULL, &server));
    CHECK_FAILS(weft_server_prepare(server, NULL, 0, NAMES("y"), 1, &call), "reads no source");
    weft_server_free(server);
}
