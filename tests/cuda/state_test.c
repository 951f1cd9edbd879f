// Whatever reads or writes a session's state outside a run finds what a GPU last made of it.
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
