// What a profile of real runs counts, to whom it puts work down, and its life in the C API.
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "ops/lookup_counts.h"
#include "ops/row_index.h"
#include "tests/report/live.h"

// ---- Tables

#define TABLE(more)                                                                                \
    NODE("ids", "placeholder", "", ", 'shape': [-1], 'dtype': 'id'")                               \
    NODE("t", "embedding_table", "", ", 'dim': 4" more)                                            \
    NODE("e", "embedding", "'t', 'ids'", "")                                                       \
    NODE("loss", "reduce_sum", "'e'", "") Y("sgd", "'loss'", ", 'learning_rate': 0.1")

// Runs once for each batch of ids, and checks the table's counts.
static void check_traffic(const test_model *model, const char *fetch, const char *const *batches,
                          const char *want) {
    weft_profile *profile = NULL;
    CHECK_OK(weft_profile_start(model->session, NULL, &profile));
    for (; *batches; batches++)
        CHECK_OK(engine_run(model, NAMES("ids", *batches), NAMES(fetch)));
    wf_json *json = live_finish(profile);
    const wf_json *t = live_item(json, "tables", "t");
    char got[128];
    (void)snprintf(got, sizeof got, "ids %d, distinct %d, misses %d, in %d, out %d, rows %d",
                   (int)live_figure(t, "ids"), (int)live_figure(t, "distinct"),
                   (int)live_figure(t, "misses"), (int)live_figure(t, "admissions"),
                   (int)live_figure(t, "evictions"), (int)live_figure(t, "rows"));
    CHECK_TEXT(got, want);
    CHECK_NEAR(live_figure(t, "distinct_share"), live_figure(t, "distinct") / live_figure(t, "ids"),
               1e-6);
    CHECK(live_figure(t, "bytes") >= live_figure(t, "rows") * 4 * sizeof(float));
    wf_json_free(json);
}

TEST(a_table_counts_the_same_lookups_when_it_is_read_only) {
    const char *const *lookups = NAMES("[1, 9, 9, 9, 4, 1]", "[9, 8]");
    const char *want = "ids 8, distinct 5, misses 3, in 0, out 0, rows 4";
    test_model model = live_open(TABLE(""), 2);
    check_traffic(&model, "y", NAMES("[1, 2, 2, 3]", "[3, 4, 4]"),
                  "ids 7, distinct 5, misses 4, in 4, out 0, rows 4");
    check_traffic(&model, "e", lookups, want);
    CHECK_OK(weft_session_save(model.session, "model", NULL));
    test_model_close(&model);
    weft_session_options options = {.size = sizeof options, .read_only = true};
    model = engine_open("model", &options);
    check_traffic(&model, "e", lookups, want);
    test_model_close(&model);
}

TEST(a_large_read_only_lookup_is_estimated_from_a_sample) {
    enum { DISTINCT = 3000, COPIES = 4, IDS = DISTINCT * COPIES, BATCHES = 20 };
    static uint64_t ids[IDS];
    static size_t numbers[IDS];
    double distinct = 0, misses = 0;
    for (uint64_t batch = 0; batch < BATCHES; batch++) {
        for (size_t i = 0; i < IDS; i++) {
            ids[i] = (batch + i) % DISTINCT;
            numbers[i] = ids[i] % 3 ? ids[i] : WF_NO_ROW;
        }
        wf_table_traffic traffic = wf_count_lookups(ids, false, numbers, IDS);
        distinct += (double)traffic.distinct;
        misses += (double)traffic.misses;
    }
    CHECK(fabs(distinct / (BATCHES * DISTINCT) - 1) < 0.05);
    CHECK(fabs(3 * misses / (BATCHES * DISTINCT) - 1) < 0.08);
}

TEST(refused_and_expired_ids_are_counted) {
    test_model model = live_open(TABLE(", 'admit_count': 2, 'admit_bytes': 65536"), 1);
    check_traffic(&model, "y", NAMES("[1, 2]", "[2, 3]", "[2]"),
                  "ids 5, distinct 5, misses 4, in 1, out 0, rows 1");
    test_model_close(&model);
    model = live_open(TABLE(", 'expire_steps': 1, 'expire_every': 1"), 1);
    check_traffic(&model, "y", NAMES("[1, 2, 3]", "[3, 4]"),
                  "ids 5, distinct 5, misses 4, in 4, out 2, rows 2");
    test_model_close(&model);
}

// ---- Attribution

// clang-format off
static const char layers[] =
    NODE("ids", "mock_sparse", "", ", 'shape': [16, 100]")
    NODE("numbers", "mock_dense", "", ", 'shape': [16, 2]")
    NODE("t", "embedding_table", "", ", 'dim': 8")
    NODE("e", "embedding", "'t', 'ids'", "")
    NODE("both", "concat", "'e', 'numbers'", "")
    NODE("layer", "dense", "'both'", ", 'units': 32")
    NODE("w", "variable", "", ", 'shape': [32, 4], 'init': 1")
    NODE("product", "matmul", "'layer', 'w'", "")
    NODE("gate", "relu", "'product'", "")
    NODE("loss", "reduce_sum", "'gate'", "")
    Y("sgd", "'loss'", ", 'learning_rate': 0.001");
// clang-format on

TEST(backward_and_fused_work_goes_to_the_node_that_causes_it) {
    enum { STEPS = 3, FORWARD = 2 * 16 * 10 * 32, BY_INPUT = 2 * 16 * 8 * 32 };
    wf_json *profile = live_profile(live_open(layers, 2), NAMES("y"), STEPS);
    const wf_json *layer = live_item(profile, "nodes", "layer");
    CHECK(live_figure(layer, "calls") == STEPS);
    // The concat's gradient is fused with the layer's. The bias adds a little.
    double products = STEPS * (2 * FORWARD + BY_INPUT);
    CHECK(live_figure(layer, "flops") >= products && live_figure(layer, "flops") < 1.1 * products);
    CHECK(live_figure(live_item(profile, "nodes", "both"), "flops") == 0);
    CHECK(live_figure(layer, "state_bytes") >= (10 + 1) * 32 * sizeof(float));
    CHECK(!live_find(wf_json_get(profile, "nodes"), "layer/kernel"));

    const wf_json *gate = live_item(profile, "nodes", "gate");
    CHECK_TEXT(live_text(gate, "fused_into"), "product");
    CHECK(live_figure(gate, "forward_seconds") == 0);
    CHECK(live_figure(live_item(profile, "nodes", "product"), "forward_seconds") > 0);

    const wf_json *step = live_item(profile, "nodes", "y");
    // Its gradient's sums are taken as they are applied.
    CHECK(live_figure(live_item(profile, "nodes", "e"), "backward_seconds") == 0);
    CHECK(live_figure(step, "backward_seconds") == 0 && live_figure(step, "update_seconds") > 0);
    wf_json_free(profile);
}

// ---- The C API

static double steps_in(wf_json *profile) {
    double steps = live_figure(profile, "steps");
    wf_json_free(profile);
    return steps;
}

TEST(a_profile_holds_the_runs_between_its_start_and_its_stop) {
    test_model model = live_open(layers, 2);
    weft_call *call = test_model_prepare(&model, NULL, NAMES("y"));
    weft_profile *profile = NULL, *second = NULL;
    weft_profile_options options = {.size = sizeof options, .skip_steps = 2};
    live_run(call, 1);
    CHECK_OK(weft_profile_start(model.session, &options, &profile));
    CHECK_FAILS(weft_profile_start(model.session, NULL, &second), "being profiled already");
    live_run(call, 5);
    CHECK(steps_in(live_so_far(profile)) == 3);
    live_run(call, 1);
    CHECK_OK(weft_profile_stop(profile));
    CHECK_OK(weft_profile_start(model.session, NULL, &second));
    live_run(call, 2);
    test_model_close(&model);
    CHECK(steps_in(live_finish(profile)) == 4);
    CHECK(steps_in(live_finish(second)) == 2);
}

TEST(profiling_changes_no_result) {
    static char plain[sizeof engine_result];
    for (int is_profiled = 0; is_profiled < 2; is_profiled++) {
        test_model model = live_open(layers, 2);
        weft_profile *profile = NULL;
        if (is_profiled)
            CHECK_OK(weft_profile_start(model.session, NULL, &profile));
        live_run(test_model_prepare(&model, NULL, NAMES("y")), 4);
        CHECK_OK(engine_run(&model, NULL, NAMES("product")));
        if (!is_profiled)
            memcpy(plain, engine_result, sizeof plain);
        weft_profile_free(profile);
        test_model_close(&model);
    }
    CHECK_TEXT(engine_result, plain);
}

enum { CALLERS = 3, RUNS_EACH = 100 };

static void *predict(void *call) {
    weft_error *error = NULL;
    for (int run = 0; run < RUNS_EACH && !error; run++)
        error = weft_call_run(call, NULL, NULL);
    return error;
}

TEST(several_callers_share_a_profile_that_is_read_meanwhile) {
    test_model model = live_open(layers, 2), own[CALLERS] = {0};
    pthread_t threads[CALLERS];
    weft_profile *profile = NULL;
    CHECK_OK(weft_profile_start(model.session, NULL, &profile));
    for (size_t i = 0; i < CALLERS; i++) {
        own[i].session = model.session;
        CHECK_OK(weft_context_create(model.session, NULL, &own[i].context));
        weft_call *call = test_model_prepare(&own[i], NULL, NAMES("loss"));
        CHECK(pthread_create(&threads[i], NULL, predict, call) == 0);
    }
    CHECK(steps_in(live_so_far(profile)) <= CALLERS * RUNS_EACH);
    for (size_t i = 0; i < CALLERS; i++) {
        void *error = NULL;
        pthread_join(threads[i], &error);
        CHECK_OK(error);
        weft_context_free(own[i].context);
    }
    wf_json *json = live_finish(profile);
    CHECK(live_figure(live_item(json, "nodes", "layer"), "calls") == CALLERS * RUNS_EACH);
    wf_json_free(json);
    test_model_close(&model);
}

TEST(null_and_negative_arguments_are_refused) {
    test_model model = live_open(layers, 1);
    weft_profile *profile = NULL;
    char *text = NULL;
    weft_profile_options negative = {.size = sizeof negative, .skip_steps = -1};
    CHECK_FAILS(weft_profile_start(model.session, &negative, &profile), "cannot be negative");
    CHECK_FAILS(weft_profile_start(NULL, NULL, &profile), "session");
    CHECK_FAILS(weft_profile_start(model.session, NULL, NULL), "profile");
    CHECK_FAILS(weft_profile_stop(NULL), "profile");
    CHECK_FAILS(weft_profile_to_json(NULL, &text), "profile");
    CHECK_OK(weft_profile_start(model.session, NULL, &profile));
    CHECK_FAILS(weft_profile_to_json(profile, NULL), "json");
    weft_profile_free(NULL);
    wf_json *json = live_finish(profile);
    CHECK_HAS(live_text(live_item(json, "findings", "none"), "text"), "Nothing ran");
    wf_json_free(json);
    test_model_close(&model);
}
