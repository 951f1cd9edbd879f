#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "tests/engine/engine.h"

#define CALLBACK(more) NODE("c", "callback", "", ", 'function': 'f'" more)
#define GIVES_X ", 'outputs': [{'name': 'x', 'shape': [-1]}]"
#define DOUBLED Y("add", "'c', 'c'", "")

// Most tests hold both with and without prefetching.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are joined as strings
#define BOTH_WAYS(more, rest) NAMES(CALLBACK(more) rest, CALLBACK(more ", 'prefetch': 3") rest)

static atomic_int states_freed;

static void free_state(void *state) {
    (void)state;
    states_freed++;
}

static weft_registry *registry_of(weft_function *run, void *user) {
    weft_function_definition function = {sizeof function, "f",       run, user, NULL,
                                         sizeof(int64_t), free_state};
    weft_registry *registry = NULL;
    CHECK_OK(weft_registry_create(&registry));
    CHECK_OK(weft_registry_add_function(registry, &function));
    return registry;
}

static test_model open_with(weft_function *run, void *user, const char *nodes) {
    weft_registry *registry = registry_of(run, user);
    test_model model = test_model_open(nodes, (test_machine){.threads = 3, .registry = registry});
    weft_registry_free(registry);
    return model;
}

typedef struct {
    int64_t batches;
    weft_code last; // what follows them
    atomic_int calls;
} script;

// Batch n, from 0, has n % 3 rows, which all hold n.
static weft_error *count_up(weft_invocation *call) {
    script *plan = weft_invocation_user(call);
    int64_t n = (*(int64_t *)weft_invocation_state(call))++;
    plan->calls++;
    if (n == plan->batches)
        return weft_error_create(plan->last, "stopped at %d", (int)n);
    void *data = NULL;
    WF_TRY(
        weft_invocation_allocate_output(call, 0, &(weft_type){.rank = 1, .shape = {n % 3}}, &data));
    wf_fill_floats(data, (size_t)(n % 3), (float)n);
    return NULL;
}

TEST(batches_come_in_order_and_the_end_stays) {
    for (const char *const *nodes = BOTH_WAYS(GIVES_X, DOUBLED); *nodes; nodes++) {
        script plan = {200, WEFT_END_OF_DATA, 0};
        test_model model = open_with(count_up, &plan, *nodes);
        weft_call *call = test_model_prepare(&model, NULL, NAMES("y", "c:x"));
        bool ended = false;
        for (int64_t n = 0; n < plan.batches; n++) {
            CHECK_OK(weft_call_run(call, NULL, &ended));
            CHECK(!ended && weft_call_rows(call) == n % 3);
            for (int64_t row = 0; row < n % 3; row++) {
                CHECK(((const float *)weft_call_result(call, 0)->data)[row] == (float)(2 * n));
                CHECK(((const float *)weft_call_result(call, 1)->data)[row] == (float)n);
            }
        }
        CHECK_OK(weft_call_run(call, NULL, &ended));
        CHECK(ended && !weft_call_result(call, 0));
        CHECK_FAILS(engine_run(&model, NULL, NAMES("c")), "the data has ended");
        CHECK(plan.calls == 201);
        states_freed = 0;
        test_model_close(&model);
        CHECK(states_freed == 1);
    }
}

TEST(a_failure_comes_at_its_own_batch) {
    for (const char *const *nodes = BOTH_WAYS(GIVES_X, DOUBLED); *nodes; nodes++) {
        script plan = {2, WEFT_IO_FAILED, 0};
        test_model model = open_with(count_up, &plan, *nodes);
        CHECK_FETCH(&model, "y", "[]");
        CHECK_FETCH(&model, "y", "[2.0]");
        weft_error *error = engine_run(&model, NULL, NAMES("y"));
        CHECK(weft_error_code(error) == WEFT_IO_FAILED);
        CHECK_FAILS(error, "node \"c\" (callback): stopped at 2");
        test_model_close(&model);
    }
}

static void *read_to_the_end(void *session) {
    const char *fetch = "y";
    weft_context *context = NULL;
    weft_call *call = NULL;
    weft_error *error = weft_context_create(session, NULL, &context);
    if (!error)
        error = weft_call_prepare(context, NULL, 0, &fetch, 1, &call);
    while (!error)
        error = weft_call_run(call, NULL, NULL);
    weft_context_free(context);
    return error;
}

TEST(each_context_has_its_own_place) {
    for (const char *const *nodes = BOTH_WAYS(GIVES_X, DOUBLED); *nodes; nodes++) {
        script plan = {100, WEFT_END_OF_DATA, 0};
        test_model model = open_with(count_up, &plan, *nodes);
        pthread_t thread;
        void *error = NULL;
        CHECK(pthread_create(&thread, NULL, read_to_the_end, model.session) == 0);
        CHECK_FAILS(read_to_the_end(model.session), "the data has ended");
        CHECK(pthread_join(thread, &error) == 0);
        CHECK_FAILS(error, "the data has ended");
        CHECK(plan.calls == 202);
        test_model_close(&model);
    }
}

#define FITS                                                                                       \
    NODE("n", "cast", "'c'", ", 'dtype': 'int64'")                                                 \
    NODE("v", "vocabulary", "'n'", ", 'dtype': 'int64'") Y("table_size", "'v'", "")

TEST(fitting_makes_a_whole_pass_of_its_own) {
    for (const char *const *nodes = BOTH_WAYS(GIVES_X, FITS); *nodes; nodes++) {
        script plan = {6, WEFT_END_OF_DATA, 0};
        test_model model = open_with(count_up, &plan, *nodes);
        CHECK_FETCH(&model, "y", "5"); // 1, 2, 4, 5 and the unknown token
        CHECK_FETCH(&model, "c", "[]");
        CHECK_FETCH(&model, "c", "[1.0]");
        test_model_close(&model);
    }
}

// ---- Training

// The gradient by w is the sum of the batch. The list of nodes is closed, to add collections.
#define TRAINS                                                                                     \
    NODE("w", "variable", "", ", 'init': 0, 'shape': []")                                          \
    NODE("wx", "mul", "'w', 'c'", "")                                                              \
    NODE("loss", "reduce_sum", "'wx'", "")                                                         \
    Y("sgd", "'loss'", ", 'learning_rate': 1")

static test_model open_trainer(weft_registry *registry, const char *nodes) {
    char *text = NULL;
    CHECK(asprintf(&text, "{'weft': 1, 'nodes': [%s], 'collections': {'train': ['y']}}", nodes) >
          0);
    char *json = engine_json(text);
    test_write_file("graph.json", json);
    free(json);
    free(text);
    weft_session_options options = {.size = sizeof options, .threads = 2, .registry = registry};
    test_model model = engine_open("graph.json", &options);
    weft_registry_free(registry);
    return model;
}

static weft_error *train_in(const test_model *model, weft_context_options options) {
    weft_context *context = NULL;
    options.size = sizeof options;
    WF_TRY(weft_context_create(model->session, &options, &context));
    weft_error *error = weft_train(context, NULL, NULL);
    weft_context_free(context);
    return error;
}

TEST(training_stops_at_the_end_and_counts_rows) {
    for (const char *const *nodes = BOTH_WAYS(GIVES_X, TRAINS); *nodes; nodes++) {
        script plan = {6, WEFT_END_OF_DATA, 0};
        test_model model = open_trainer(registry_of(count_up, &plan), *nodes);
        const weft_report *report = NULL;
        CHECK_OK(weft_train(model.context, NULL, &report));
        CHECK(report->steps == 6 && report->rows == 6 && report->progress == 1);
        CHECK(weft_session_step(model.session) == 6);
        CHECK_FETCH(&model, "w", "-19.0"); // 1 + 2 * 2 + 4 + 2 * 5
        CHECK_FAILS(train_in(&model, (weft_context_options){.epochs = 2}), "cannot be repeated");
        CHECK_FAILS(train_in(&model, (weft_context_options){.resume = true}), "cannot be resumed");
        CHECK_OK(train_in(&model, (weft_context_options){.epochs = 1}));
        CHECK_FETCH(&model, "w", "-38.0");
        test_model_close(&model);
    }
}

TEST(a_saved_model_predicts_without_its_function) {
    for (const char *const *nodes = BOTH_WAYS(GIVES_X, TRAINS); *nodes; nodes++) {
        script plan = {3, WEFT_END_OF_DATA, 0};
        test_model model = open_trainer(registry_of(count_up, &plan), *nodes);
        CHECK_OK(weft_train(model.context, NULL, NULL));
        CHECK_OK(weft_session_save(model.session, "model", NULL));
        test_model_close(&model);
        model = engine_open("model", NULL);
        CHECK_OK(engine_run(&model, NAMES("c:x", "[2]"), NAMES("wx")));
        CHECK_TEXT(engine_result, "[-10.0]");
        CHECK_FAILS(weft_train(model.context, NULL, NULL),
                    "node \"c\" (callback): the function \"f\" is not registered");
        test_model_close(&model);
    }
}

TEST(a_mistyped_function_gets_the_nearest_name) {
    test_model model =
        test_model_open(Y("callback", "", ", 'function': 'ecko'" GIVES_X), (test_machine){0});
    CHECK_FAILS(engine_run(&model, NULL, NAMES("y")), "did you mean \"echo\"?");
    CHECK_FAILS(engine_run(&model, NULL, NAMES("y")), "weft_registry_add_function");
    test_model_close(&model);
}

// ---- Outputs

// Sets output 0 to the user's value, if there is one, and ignores any failure.
static weft_error *give(weft_invocation *call) {
    if (weft_invocation_user(call))
        weft_error_free(weft_invocation_set_output(call, 0, weft_invocation_user(call)));
    return NULL;
}

#define GIVES_BAGS ", 'outputs': [{'name': 'x', 'shape': [2], 'dtype': 'int32', 'sparse': true}]"

TEST(outputs_must_be_as_declared) {
    static const int32_t numbers[] = {0, 2, 3}, falling[] = {0, 2, 1};
    const weft_type bags = {WEFT_SPARSE, WEFT_INT32, 1, {2}};
    struct {
        weft_value *value;
        const char *message;
    } cases[] = {
        {NULL, "node \"c\" (callback): output \"x\": it was not set"},
        {&(weft_value){{WEFT_DENSE, WEFT_INT32, 1, {2}}, .data = numbers},
         "output \"x\": it must be sparse int32 [2], not int32 [2]"},
        {&(weft_value){{WEFT_SPARSE, WEFT_FLOAT32, 1, {2}}, numbers, .offsets = numbers},
         "not sparse float32 [2]"},
        {&(weft_value){{WEFT_SPARSE, WEFT_INT32, 1, {1}}, numbers, .offsets = numbers},
         "not sparse int32 [1]"},
        {&(weft_value){bags, numbers, .offsets = falling}, "output \"x\": offsets[2] is 1"},
        {&(weft_value){bags, .data = numbers}, "needs offsets"},
        {&(weft_value){bags, .offsets = numbers}, "data is NULL"},
    };
    const char *const *ways = BOTH_WAYS(GIVES_BAGS, Y("constant", "", ", 'value': 0"));
    for (size_t i = 0; i < 2 * WF_COUNT(cases); i++) {
        test_model model = open_with(give, cases[i / 2].value, ways[i % 2]);
        CHECK_FAILS(engine_run(&model, NULL, NAMES("c")), cases[i / 2].message);
        test_model_close(&model);
    }
}

static weft_error *give_words(weft_invocation *call) {
    char text[16];
    (void)snprintf(text, sizeof text, "%s", weft_invocation_string(call, "text"));
    weft_string words[] = {{text, 2}, {NULL, 0}, {text + 2, 1}};
    float weights[] = {
        weft_invocation_float(call, "n"), (float)weft_invocation_int(call, "n"),
        (float)(weft_invocation_bool(call, "on") && !weft_invocation_has(call, "off"))};
    weft_value bags = {*weft_invocation_output_type(call, 0), words, (int32_t[]){0, 1, 3}, weights,
                       NULL};
    weft_error *error = weft_invocation_set_output(call, 0, &bags);
    text[0] = '?';
    return error;
}

#define GIVES_WORDS ", 'outputs': [{'name': 'x', 'shape': [2], 'dtype': 'string', 'sparse': true}]"

TEST(arguments_are_read_and_strings_are_copied) {
    const char *const *nodes =
        BOTH_WAYS(GIVES_WORDS ", 'arguments': {'text': 'abc', 'n': 4, 'on': true}",
                  Y("callback", "", ", 'function': 'f', 'arguments': {'text': 1}" GIVES_WORDS));
    for (; *nodes; nodes++) {
        test_model model = open_with(give_words, NULL, *nodes);
        CHECK_FETCH(&model, "c",
                    "{\"values\": [[\"ab\"], [\"\", \"c\"]], \"weights\": [[4.0], [4.0, 1.0]]}");
        CHECK_FAILS(engine_run(&model, NULL, NAMES("y")),
                    "asks for \"text\" as a string, but it is of another kind");
        test_model_close(&model);
    }
}

TEST(bad_declarations_fail_at_load) {
    const char *const cases[][2] = {
        {Y("callback", "", ", 'function': 'f', 'outputs': []"), "at least one output"},
        {Y("callback", "", ", 'function': 'f', 'outputs': [{'name': 'x'}]"),
         "output 1: \"shape\" is required"},
        {Y("callback", "", ", 'function': 'f', 'outputs': [{'name': 'a:b', 'shape': []}]"),
         "cannot be the name of an output"},
        {Y("callback", "",
           ", 'function': 'f', 'outputs': [{'name': 'x', 'shape': []}, {'name': 'x', 'shape': "
           "[]}]"),
         "already an output called \"x\""},
        {Y("callback", "",
           ", 'function': 'f', 'outputs': [{'name': 'x', 'shape': [], 'sparse': true}]"),
         "[B] or [B, F]"},
        {Y("callback", "", ", 'function': 'f', 'arguments': [1]" GIVES_X), "expected an object"},
        {Y("callback", "", ", 'function': 'f', 'prefetch': -1" GIVES_X), "cannot be negative"},
        {INPUT("x", "[1]") Y("callback", "'x'", ", 'function': 'f', 'prefetch': 1" GIVES_X),
         "has inputs cannot have \"prefetch\""},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        weft_graph *graph = NULL;
        CHECK_FAILS(test_model_parse(cases[i][0], &graph), cases[i][1]);
    }
}
