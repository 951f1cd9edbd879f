// Whatever reads or writes a session's state outside a run finds what a GPU last made of it.
#include <pthread.h>
#include <sched.h>

#include "api/call.h"
#include "tests/cuda/use.h"
#include "tests/engine/engine.h"

// Each step lowers the variable and the rows by 1, so `both` is [-step, -step].
// clang-format off
#define MODEL(devices)                                                                             \
    NODE("ids", "placeholder", "", ", 'dtype': 'id', 'shape': [-1]")                               \
    NODE("table", "embedding_table", "", ", 'dim': 1, 'init': 0" devices)                          \
    NODE("bulk", "variable", "", ", 'shape': [20000], 'device': 'cpu'")                            \
    NODE("v", "variable", "", ", 'shape': [1, 1]" devices)                                         \
    NODE("e", "embedding", "'table', 'ids'", "")                                                   \
    NODE("both", "concat", "'v', 'e'", devices)                                                    \
    Y("sgd", "'both'", ", 'learning_rate': 1")
// clang-format on
#define ON_GPU ", 'device': 'cuda'"

static const uint64_t seven = 7;
static const weft_value ids = {.type = {.dtype = WEFT_ID, .rank = 1, .shape = {1}}, .data = &seven};

static void step(const test_model *model) {
    CHECK_OK(engine_run(model, NAMES("ids", "[7]"), NAMES("y")));
}

static void step_and_export(const test_model *model, bool delta) {
    step(model);
    CHECK_OK(weft_session_save(
        model->session, "model",
        &(weft_save_options){sizeof(weft_save_options), .for_serving = true, .delta = delta}));
}

static void check_both(const test_model *model, const char *want) {
    CHECK_OK(engine_run(model, NAMES("ids", "[7]"), NAMES("both")));
    CHECK_TEXT(engine_result, want);
}

static void check_only_float(weft_value *value, float want) {
    CHECK(weft_value_count(value) == 1 && *(const float *)value->data == want);
    weft_value_free(value);
}

static bool has_table_on_gpu(const weft_call *call) {
    const wf_program *program = &call->bound->call.plan->program;
    bool found = false;
    for (size_t i = 0; i < program->node_count; i++)
        found |= program->nodes[i]->outputs[0].type.kind == WF_TABLE &&
                 wf_node_gpu(program->nodes[i]) != WF_HOST;
    return found;
}

TEST(weights_are_read_and_written_between_steps_on_a_gpu) {
    test_use_cuda();
    test_model model = test_model_open(MODEL(ON_GPU), (test_machine){0});
    weft_value *got = NULL;
    step(&model);
    CHECK_OK(weft_session_get_variable(model.session, "v", &got));
    check_only_float(got, -1);
    step(&model);
    CHECK_OK(weft_session_get_rows(model.session, "table", &ids, &got, NULL));
    check_only_float(got, -2);
    step(&model);
    weft_value ten = {.type = {.rank = 2, .shape = {1, 1}}, .data = &(float){10}};
    CHECK_OK(weft_session_set_variable(model.session, "v", &ten));
    step(&model);
    check_both(&model, "[[9.0, -4.0]]");
    CHECK_OK(weft_session_set_rows(model.session, "table", &ids, &ten));
    step(&model);
    check_both(&model, "[[8.0, 9.0]]");
    test_model_close(&model);
}

TEST(a_server_on_a_gpu_follows_the_deltas_of_a_training_there) {
    test_use_cuda();
    test_model model = test_model_open(MODEL(ON_GPU), (test_machine){0});
    step_and_export(&model, false);
    weft_server *server = NULL;
    weft_call *call = NULL;
    CHECK_OK(weft_server_open("model", NULL, &server));
    CHECK_OK(weft_server_prepare(server, NAMES("ids"), 1, NAMES("both"), 1, &call));
    for (int steps = 1; steps <= 3; steps++) {
        CHECK_OK(weft_call_run(call, &ids, NULL));
        const float *both = weft_call_result(call, 0)->data;
        CHECK(both[0] == (float)-steps && both[1] == (float)-steps && has_table_on_gpu(call));
        step_and_export(&model, true);
        CHECK_OK(weft_server_reload(server, "model", NULL));
    }
    weft_server_free(server);
    test_model_close(&model);
}

// The GPU has room when the model is placed, and then none for it.
TEST(a_reload_that_cannot_copy_the_model_up_changes_nothing) {
    const stand_in_control *control = test_use_stand_in();
    test_model model =
        test_model_open(MODEL(", 'device': 'cpu', 'inference_device': 'cuda'"), (test_machine){0});
    step_and_export(&model, false);
    weft_server *server = NULL;
    weft_call *call = NULL;
    CHECK_OK(weft_server_open("model", NULL, &server));
    CHECK_OK(weft_server_prepare(server, NAMES("ids"), 1, NAMES("e"), 1, &call));
    step_and_export(&model, false);
    size_t refusals = 0;
    for (bool changed = false; !changed; refusals += !changed) {
        stand_in_settings settings = STAND_IN_DEFAULTS;
        settings.fail_allocation = refusals + 1;
        control->configure(settings);
        weft_error *error = weft_server_reload(server, "model", &changed);
        if (changed)
            CHECK_OK(error);
        else
            CHECK_FAILS(error, "out of ");
        control->configure(STAND_IN_DEFAULTS);
        CHECK_OK(weft_call_run(call, &ids, NULL));
        CHECK(*(const float *)weft_call_result(call, 0)->data == (changed ? -2 : -1));
    }
    size_t first_launches = control->counts().launches;
    CHECK_OK(weft_call_run(call, &ids, NULL));
    CHECK(refusals > 0 && control->counts().launches == 2 * first_launches);
    weft_server_free(server);
    test_model_close(&model);
}

enum { SHARED_STEPS = 12 };

typedef struct {
    weft_session *session;
    atomic_int seen; // the latest step, or -1 after a failure or a result that is of no one step
} onlooker;

static void *predict_until_last(void *argument) {
    onlooker *o = argument;
    weft_context *context = NULL;
    weft_call *call = NULL;
    weft_error *error = weft_context_create(o->session, NULL, &context);
    error = error ? error : weft_call_prepare(context, NAMES("ids"), 1, NAMES("both"), 1, &call);
    while (!error && o->seen >= 0 && o->seen < SHARED_STEPS) {
        error = weft_call_run(call, &ids, NULL);
        const float *both = error ? NULL : weft_call_result(call, 0)->data;
        o->seen = both && both[0] == both[1] && -both[0] >= (float)o->seen ? (int)-both[0] : -1;
    }
    o->seen = error ? -1 : o->seen;
    weft_error_free(error);
    weft_context_free(context);
    return NULL;
}

static void train_among_onlookers(const char *nodes) {
    test_model model = test_model_open(nodes, (test_machine){.threads = 2});
    onlooker onlookers[2] = {{model.session, 0}, {model.session, 0}};
    pthread_t threads[WF_COUNT(onlookers)];
    for (size_t i = 0; i < WF_COUNT(onlookers); i++)
        CHECK(pthread_create(&threads[i], NULL, predict_until_last, &onlookers[i]) == 0);
    for (int steps = 1; steps <= SHARED_STEPS; steps++) {
        step(&model);
        weft_value *got = NULL;
        CHECK_OK(weft_session_get_rows(model.session, "table", &ids, &got, NULL));
        check_only_float(got, (float)-steps);
        while (onlookers[steps % 2].seen >= 0 && onlookers[steps % 2].seen < steps)
            sched_yield();
    }
    for (size_t i = 0; i < WF_COUNT(onlookers); i++)
        pthread_join(threads[i], NULL);
    CHECK(onlookers[0].seen == SHARED_STEPS && onlookers[1].seen == SHARED_STEPS);
    test_model_close(&model);
}

TEST(other_threads_see_whole_steps_wherever_they_predict) {
    test_use_stand_in()->configure((stand_in_settings){.gpus = 2, .bytes = 1 << 30});
    train_among_onlookers(MODEL(ON_GPU));
    train_among_onlookers(MODEL(ON_GPU ", 'inference_device': 'cpu'"));
    train_among_onlookers(MODEL(ON_GPU ", 'inference_device': 'cuda:1'"));
    train_among_onlookers(MODEL(", 'device': 'cpu', 'inference_device': 'cuda'"));
}

TEST(a_batch_from_a_gpu_may_be_empty_and_fill_a_bound_buffer) {
    test_use_cuda();
    test_model model = test_model_open(MODEL(ON_GPU), (test_machine){0});
    weft_call *call = test_model_prepare(&model, NAMES("ids"), NAMES("e"));
    float buffer = 5;
    CHECK_OK(weft_call_bind_result(call, 0, &buffer, sizeof buffer));
    CHECK_OK(weft_call_run(call, &(weft_value){.type = {.dtype = WEFT_ID, .rank = 1}}, NULL));
    CHECK(weft_value_count(weft_call_result(call, 0)) == 0 && buffer == 5);
    step(&model);
    CHECK_OK(weft_call_run(call, &ids, NULL));
    CHECK(buffer == -1 && has_table_on_gpu(call));
    test_model_close(&model);
}

TEST(a_read_only_model_needs_only_its_inference_devices) {
    const stand_in_control *control = test_use_stand_in();
    test_model model =
        test_model_open(MODEL(ON_GPU ", 'inference_device': 'cpu'"), (test_machine){0});
    step_and_export(&model, false);
    test_model_close(&model);
    control->configure((stand_in_settings){.no_driver = 1});
    weft_session *session = NULL;
    CHECK_FAILS(weft_session_open("model", NULL, &session), "there is no device cuda:0");
    model = engine_open("model", &(weft_session_options){sizeof(weft_session_options), .threads = 1,
                                                         .read_only = true});
    check_both(&model, "[[-1.0, -1.0]]");
    test_model_close(&model);
}

TEST(a_loaded_hash_table_is_measured_by_its_rows) {
    enum { ROWS = 30000 };
    static uint64_t many[ROWS];
    static float zeros[ROWS];
    const stand_in_control *control = test_use_stand_in();
    test_model model = test_model_open(MODEL(ON_GPU), (test_machine){0});
    for (size_t i = 0; i < ROWS; i++)
        many[i] = i;
    CHECK_OK(weft_session_set_rows(
        model.session, "table",
        &(weft_value){.type = {.dtype = WEFT_ID, .rank = 1, .shape = {ROWS}}, .data = many},
        &(weft_value){.type = {.rank = 2, .shape = {ROWS, 1}}, .data = zeros}));
    CHECK_OK(weft_session_save(model.session, "model", NULL));
    test_model_close(&model);
    for (int i = 0; i < 4; i++) {
        bool is_roomy = i & 1;
        control->configure((stand_in_settings){.gpus = 1, .bytes = is_roomy ? 8 << 20 : 1 << 20});
        model = engine_open("model", &(weft_session_options){sizeof(weft_session_options),
                                                             .threads = 1, .read_only = i & 2});
        CHECK(has_table_on_gpu(test_model_prepare(&model, NAMES("ids"), NAMES("both"))) ==
              is_roomy);
        test_model_close(&model);
    }
}
