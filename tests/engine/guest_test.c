// What a program that embeds the library relies on: its own state is left alone and changes no
// result, and a prepared call does not allocate.
#include <fenv.h>
#include <float.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "tests/engine/allocations.h"
#include "tests/engine/clicks.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

static const weft_string records[] = {
    {"1,0.3,u1,a2", 11}, {"0,2.7,u9,a5", 11}, {"1,19.1,u4,a1", 12}};
static const weft_value fed_records = {{WEFT_DENSE, WEFT_STRING, 1, {3}}, .data = records};

// ---- The host's state

typedef struct {
    int rounding;
    bool flushes;
    cpu_set_t cores;
    bool blocked[NSIG];
    void (*handlers[NSIG])(int);
} host_state;

static host_state look_at_host(void) {
    volatile float least = FLT_MIN;
    host_state state = {.rounding = fegetround(), .flushes = least / 2 == 0};
    sigset_t mask;
    sched_getaffinity(0, sizeof state.cores, &state.cores);
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        state.handlers[number] = action.sa_handler;
        state.blocked[number] = sigismember(&mask, number) == 1;
    }
    return state;
}

static void check_host(const host_state *was) {
    host_state is = look_at_host();
    CHECK(is.rounding == was->rounding && is.flushes == was->flushes);
    CHECK(CPU_EQUAL(&is.cores, &was->cores));
    for (int number = 1; number < NSIG; number++)
        if (is.blocked[number] != was->blocked[number] ||
            is.handlers[number] != was->handlers[number])
            FAIL("the handling of signal %d has changed", number);
}

static weft_error *check_host_in_hook(weft_step *step, void *was) {
    (void)step;
    check_host(was);
    return NULL;
}

static uint64_t hash_value(const weft_value *value, uint64_t hash) {
    char *json = NULL;
    CHECK_OK(weft_value_to_json(value, &json));
    hash = wf_hash_text(json, hash);
    weft_text_free(json);
    return hash;
}

static uint64_t hash_predictions(const test_model *model, uint64_t hash) {
    weft_call *call = test_model_prepare(model, NAMES("log:$records"), NAMES("click"));
    CHECK_OK(weft_call_run(call, &fed_records, NULL));
    return hash_value(weft_call_result(call, 0), hash);
}

static uint64_t hash_rows(const test_model *model, uint64_t hash) {
    weft_value *ids = NULL;
    weft_value *rows = NULL;
    CHECK_OK(weft_session_get_ids(model->session, "table", &ids));
    CHECK_OK(weft_session_get_rows(model->session, "table", ids, &rows, NULL));
    hash = hash_value(rows, hash);
    weft_value_free(rows);
    weft_value_free(ids);
    return hash;
}

static uint64_t hash_parsed_numbers(uint64_t hash) {
    weft_value *value = NULL;
    CHECK_OK(weft_value_from_json("[0.1, 0.7, 1e-40, 0.333333333333333333333]",
                                  &(weft_type){.rank = 1, .shape = {-1}}, &value));
    hash = hash_value(value, hash);
    weft_value_free(value);
    return hash;
}

static uint64_t hash_built_graph(uint64_t hash) {
    float values[200];
    for (size_t i = 0; i < WF_COUNT(values); i++) {
        uint32_t bits = (uint32_t)(wf_hash_bytes(&i, sizeof i, 0) % 0x7F000000);
        memcpy(&values[i], &bits, sizeof bits);
    }
    weft_builder *builder = NULL;
    weft_graph *graph = NULL;
    char *json = NULL;
    CHECK_OK(weft_builder_create(NULL, &builder));
    const char *node = weft_builder_add(builder, "values", "constant", NULL);
    weft_builder_set_floats(builder, node, "value", values, WF_COUNT(values));
    CHECK_OK(weft_builder_finish(builder, NULL, &graph));
    CHECK_OK(weft_graph_to_json(graph, &json));
    hash = wf_hash_text(json, hash);
    weft_text_free(json);
    weft_graph_free(graph);
    weft_builder_free(builder);
    return hash;
}

// Goes through a model's life, and returns a hash of every result.
static uint64_t use_the_library(size_t threads) {
    host_state host = look_at_host();
    test_model model = clicks_open(threads, 1);
    check_host(&host);
    const weft_report *report = NULL;
    weft_loop_options loop = {.size = sizeof loop, .after_step = check_host_in_hook, .user = &host};
    CHECK_OK(weft_train(model.context, &loop, &report));
    uint64_t hash = wf_hash_bytes(report->metric_values, report->metric_count * sizeof(double), 0);
    CHECK_OK(weft_session_export_weights(model.session, "table", "rows.tsv", NULL));
    CHECK_OK(weft_session_import_weights(model.session, "table", "rows.tsv", NULL, NULL));
    hash = hash_rows(&model, hash_predictions(&model, hash ^ clicks_fingerprint(&model)));
    check_host(&host);
    weft_save_options export = {sizeof export, .for_serving = true, .precision = WEFT_INT8};
    CHECK_OK(weft_session_save(model.session, "export", &export));
    test_model_close(&model);
    model = engine_open("export",
                        &(weft_session_options){sizeof(weft_session_options), .read_only = true});
    hash = hash_parsed_numbers(hash_rows(&model, hash_predictions(&model, hash)));
    test_model_close(&model);
    hash = hash_built_graph(hash);
    check_host(&host);
    return hash;
}

static void on_signal(int number) {
    (void)number;
}

static void flush_denormals(void) {
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | 0x8040);
#elif defined(__aarch64__)
    fenv_t environment;
    fegetenv(&environment);
    environment.__fpcr |= 1U << 24;
    fesetenv(&environment);
#endif
}

TEST(a_run_flushes_denormal_results_and_operands) {
    char *product = NULL;
    CHECK_OK(test_model_run_json(INPUT("a", "[3]") INPUT("b", "[3]") Y("mul", "'a', 'b'", ""),
                                 NAMES("a", "[1e-30, 1e-40, 2]", "b", "[1e-10, 1e30, 3]"), "y",
                                 &product));
    CHECK_TEXT(product, "[0.0, 0.0, 6.0]");
    weft_text_free(product);
}

TEST(the_hosts_floating_point_mode_is_kept_and_changes_no_result) {
    static const int roundings[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    uint64_t usual = use_the_library(2);
    for (size_t i = 0; i < WF_COUNT(roundings); i++) {
        fesetround(roundings[i]);
        if (i % 2)
            flush_denormals();
        uint64_t odd = use_the_library(i + 1);
        fesetenv(FE_DFL_ENV);
        CHECK(odd == usual);
    }
}

TEST(the_hosts_affinity_and_signals_are_kept) {
    host_state usual = look_at_host();
    cpu_set_t one_core;
    CPU_ZERO(&one_core);
    CPU_SET((size_t)sched_getcpu(), &one_core);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    use_the_library(0); // The library then asks what the machine has.
    CHECK(sched_setaffinity(0, sizeof one_core, &one_core) == 0);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    (void)signal(SIGINT, on_signal);
    use_the_library(0);
    use_the_library(2);
    (void)signal(SIGINT, usual.handlers[SIGINT]);
    pthread_sigmask(SIG_UNBLOCK, &blocked, NULL);
    CHECK(sched_setaffinity(0, sizeof usual.cores, &usual.cores) == 0);
}

// ---- Allocation

static void check_settles(const test_model *model, const char *const *names,
                          const weft_value *feeds, const char *const *fetches) {
    size_t at_first = test_allocations();
    weft_call *call = test_model_prepare(model, names, fetches);
    CHECK_OK(weft_call_run(call, feeds, NULL));
    size_t settled = test_allocations();
    CHECK(settled > at_first);
    for (int run = 0; run < 20; run++)
        CHECK_OK(weft_call_run(call, feeds, NULL));
    if (test_allocations() != settled)
        FAIL("%s from %s allocated %zu times", fetches[0], names[0], test_allocations() - settled);
}

TEST(a_prepared_call_allocates_only_in_its_first_run) {
    enum { ROWS = 256 }; // enough for the pool to take part
    static float numbers[ROWS];
    static uint64_t ids[ROWS * 2];
    static int32_t offsets[ROWS * 2 + 1];
    for (int32_t i = 0; i < ROWS * 2; i++) {
        ids[i] = (uint64_t)i % 100;
        offsets[i + 1] = i + 1;
    }
    const weft_value columns[] = {
        {{WEFT_SPARSE, WEFT_ID, 2, {ROWS, 2}}, .data = ids, .offsets = offsets},
        {{.rank = 2, .shape = {ROWS, 1}}, .data = numbers},
        {{.rank = 2, .shape = {ROWS, 1}}, .data = numbers}};
    for (size_t threads = 1; threads <= 3; threads += 2) {
        test_model model = clicks_open(threads, 1);
        CHECK_OK(weft_train(model.context, NULL, NULL));
        const char *const *names = NAMES("log:tokens", "log:price", "log:clicked");
        check_settles(&model, names, columns, NAMES("click"));
        check_settles(&model, names, columns, NAMES("y", "loss"));
        check_settles(&model, NAMES("log:$records"), &fed_records, NAMES("click"));
        check_settles(&model, NAMES("log:$records"), &fed_records, NAMES("y", "loss"));
        test_model_close(&model);
    }
}

TEST(a_server_scores_no_larger_batches_into_a_buffer_without_allocating) {
    test_model model = clicks_open(1, 1);
    CHECK_OK(weft_train(model.context, NULL, NULL));
    CHECK_OK(weft_session_save(model.session, "model", NULL));
    test_model_close(&model);
    weft_server *server = NULL;
    weft_call *call = NULL;
    float scores[WF_COUNT(records)];
    CHECK_OK(weft_server_open("model", NULL, &server));
    CHECK_OK(weft_server_prepare(server, NAMES("log:$records"), 1, NAMES("click"), 1, &call));
    CHECK_OK(weft_call_bind_result(call, 0, scores, sizeof scores));
    size_t at_first = test_allocations();
    CHECK_OK(weft_call_run(call, &fed_records, NULL));
    size_t settled = test_allocations();
    CHECK(settled > at_first);
    for (weft_value fewer = fed_records; fewer.type.shape[0] > 0; fewer.type.shape[0]--) {
        float *last = &scores[fewer.type.shape[0] - 1];
        *last = -1;
        CHECK_OK(weft_call_run(call, &fewer, NULL));
        CHECK(*last > 0 && *last < 1);
    }
    CHECK(test_allocations() == settled);
    weft_server_free(server);
}
