// What optimizers do beyond their arithmetic, which golden values check.
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tests/engine/engine.h"

// clang-format off
#define MODEL                                                                                      \
    NODE("many", "mock_sparse", "", ", 'shape': [600, 5000]")                                      \
    NODE("few", "mock_sparse", "", ", 'shape': [600, 30]")                                         \
    NODE("hashed", "embedding_table", "", ", 'dim': 19")                                           \
    NODE("indexed", "embedding_table", "", ", 'dim': 1, 'rows': 30")                               \
    NODE("e1", "embedding", "'hashed', 'many'", "")                                                \
    NODE("e2", "embedding", "'indexed', 'few'", "")                                                \
    NODE("sum", "add", "'e1', 'e2'", "")                                                           \
    NODE("h", "dense", "'sum'", ", 'units': 2, 'activation': 'tanh'")

#define LAYERS                                                                                     \
    NODE("x", "constant", "", ", 'value': [[1]]")                                                  \
    NODE("a", "dense", "'x'", ", 'units': 1, 'init': 1, 'trainable': false")                       \
    NODE("b", "dense", "'a'", ", 'units': 1, 'init': 1")

#define ROOTS                                                                                      \
    INPUT("x", "[]")                                                                               \
    NODE("w", "variable", "", ", 'init': 1")                                                       \
    NODE("zero", "constant", "", ", 'value': 0")                                                   \
    NODE("aside", "log", "'zero'", "")                                                             \
    NODE("product", "mul", "'w', 'x'", "")                                                         \
    NODE("root", "sqrt", "'product'", "")                                                          \
    NODE("minus", "neg", "'root'", "")                                                             \
    NODE("loss", "neg", "'minus'", "")
// clang-format on

static const test_machine one_thread = {0};

// Trains, saves and closes. A model's files are named by their checksums.
static wf_phrase state_after(test_model model, int steps, const char *path) {
    for (int i = 0; i < steps; i++)
        CHECK_FETCH(&model, "y", "null");
    CHECK_OK(weft_session_save(model.session, path, NULL));
    test_model_close(&model);
    wf_phrase text;
    glob_t found = {0};
    (void)snprintf(text.text, sizeof text.text, "%s/*.safetensors", path);
    CHECK(glob(text.text, 0, NULL, &found) == 0);
    (void)snprintf(text.text, sizeof text.text, "%s", strrchr(found.gl_pathv[0], '/'));
    globfree(&found);
    return text;
}

TEST(every_optimizer_goes_on_from_a_save_as_if_straight_through) {
    static const char *const optimizers[] = {
        "'sgd'",
        "'momentum'",
        "'momentum', 'nesterov': true, 'clip_value': 0.1",
        "'adagrad'",
        "'rowwise_adagrad', 'initial_accumulator': 0.1",
        "'rmsprop', 'clip_norm': 1",
        "'rmsprop', 'momentum': 0.5",
        "'adam'",
        "'adamw', 'clip_global_norm': 1",
        "'ftrl', 'l1': 0.01",
    };
    for (size_t i = 0; i < WF_COUNT(optimizers); i++) {
        char nodes[2000];
        (void)snprintf(nodes, sizeof nodes,
                       MODEL "{'name': 'y', 'op': %s, 'inputs': ['h'], 'learning_rate': 0.01, "
                             "'schedule': {'warmup_steps': 2, 'type': 'cosine', 'decay_steps': 9}}",
                       optimizers[i]);
        wf_phrase straight = state_after(test_model_open(nodes, one_thread), 6, "straight");
        state_after(test_model_open(nodes, one_thread), 3, "resumed");
        weft_session_options options = {sizeof options, .threads = 3};
        wf_phrase resumed = state_after(engine_open("resumed", &options), 3, "resumed");
        if (strcmp(straight.text, resumed.text) != 0)
            FAIL("%s differs after a save", optimizers[i]);
    }
}

TEST(frozen_and_untrainable_variables_stay_as_they_are) {
    test_model model = test_model_open(
        LAYERS Y("sgd", "'b'", ", 'learning_rate': 1, 'frozen': '*/bias'"), one_thread);
    CHECK_FETCH(&model, "y", "null");
    CHECK_FETCH(&model, "a", "[[1.0]]");
    CHECK_FETCH(&model, "b/bias", "[0.0]");
    CHECK_FETCH(&model, "b/kernel", "[[0.0]]");
    test_model_close(&model);
}

TEST(a_schedule_counts_only_its_own_nodes_successful_steps) {
    test_model model = test_model_open(
        ROOTS NODE("other", "sgd", "'w'", ", 'learning_rate': 0")
            Y("sgd", "'product'", ", 'learning_rate': 4, 'schedule': {'warmup_steps': 4}"),
        one_thread);
    CHECK_OK(engine_run(&model, NAMES("x", "1"), NAMES("y")));
    CHECK_FETCH(&model, "other", "null");
    CHECK_OK(engine_run(&model, NAMES("x", "1"), NAMES("y")));
    CHECK_FAILS(engine_run(&model, NAMES("x", "3e38"), NAMES("y")), "not finite");
    CHECK_OK(engine_run(&model, NAMES("x", "1"), NAMES("y")));
    CHECK_FETCH(&model, "w", "-5.0"); // 1 - 1 - 2 - 3
    test_model_close(&model);
}

TEST(ftrl_rests_when_its_rate_reaches_zero) {
    test_model model = test_model_open(ROOTS Y("ftrl", "'w'",
                                               ", 'learning_rate': 0.5, 'initial_accumulator': 0, "
                                               "'schedule': {'type': 'linear', 'decay_steps': 1}"),
                                       one_thread);
    for (int i = 0; i < 2; i++) {
        CHECK_FETCH(&model, "y", "null");
        CHECK_FETCH(&model, "w", "0.5");
    }
    test_model_close(&model);
}

TEST(a_norm_is_clipped_even_if_its_square_overflows) {
    test_model model = test_model_open(
        ROOTS Y("sgd", "'product'", ", 'learning_rate': 1, 'clip_norm': 4"), one_thread);
    CHECK_OK(engine_run(&model, NAMES("x", "1e30"), NAMES("y")));
    CHECK_FETCH(&model, "w", "-3.0");
    test_model_close(&model);
}

TEST(a_value_that_is_not_finite_is_traced_to_its_node) {
    test_model model = test_model_open(
        ROOTS Y("adam", "'loss'", ", 'learning_rate': 1, 'clip_value': 1, 'clip_global_norm': 1"),
        (test_machine){.threads = 2});
    CHECK_FAILS(engine_run(&model, NAMES("x", "-1"), NAMES("y", "aside")),
                "the loss \"loss\" is not finite, so nothing was updated; "
                "it began in the output of node \"root\" (sqrt)");
    CHECK_FAILS(engine_run(&model, NAMES("x", "0"), NAMES("y", "aside")),
                "the gradient by \"w\" is not finite, so nothing was updated; "
                "it began in the backward pass of node \"root\" (sqrt)");
    const float infinity = INFINITY;
    CHECK_FAILS(weft_call_run(test_model_prepare(&model, NAMES("x"), NAMES("y")),
                              &(weft_value){.data = &infinity}, NULL),
                "it began in the value fed to node \"x\"");
    CHECK_FETCH(&model, "w", "1.0");
    test_model_close(&model);
}

TEST(bad_settings_are_refused_at_load) {
    static const char *const cases[][2] = {
        {"'beta2': 1", "\"beta2\" must be less than 1"},
        {"'clip_norm': 1, 'clip_global_norm': 1", "not both"},
        {"'frozen': 'b/kernal'", "\"frozen\": \"b/kernal\" matches no variable"},
        {"'frozen': 'b/*'", "no trainable variable or table that is not \"frozen\""},
        {"'schedule': 3", "\"schedule\": expected an object"},
        {"'schedule': {'warmup_steps': -1}", "\"warmup_steps\" must be at least 0"},
        {"'schedule': {'decay_steps': 5}", "\"decay_steps\" has no effect"},
        {"'schedule': {'type': 'inverse_sqrt'}", "\"decay_steps\" is required"},
        {"'schedule': {'type': 'step', 'decay_steps': 5}", "\"decay_rate\" is required"},
        {"'schedule': {'type': 'step', 'decay_rate': 2}", "\"decay_rate\" must be at most 1"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        char nodes[1000];
        weft_graph *graph = NULL;
        (void)snprintf(nodes, sizeof nodes, LAYERS Y("adam", "'b'", ", 'learning_rate': 1, %s"),
                       cases[i][0]);
        CHECK_FAILS(test_model_parse(nodes, &graph), cases[i][1]);
    }
}
