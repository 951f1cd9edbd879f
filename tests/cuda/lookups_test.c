// Tables and optimizers on a GPU, against the same graph on the CPU.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/cuda/compare.h"
#include "tests/cuda/use.h"
#include "tests/engine/clicks.h"

enum { BAGS = 48, MOST_IN_A_BAG = 6, POPULAR_ID = 3 };

// Texts for the places in `graph_text`. The first four are attributes, each with a comma before it.
typedef struct {
    const char *table, *lookup, *variable, *step;
    const char *optimizer;
    bool is_padded;
} recipe;

static const char *or_else(const char *text, const char *fallback) {
    return text ? text : fallback;
}

static void write_graph(const recipe *r) {
    char *text = NULL;
    // clang-format off
    CHECK(asprintf(&text, "{'weft': 1, 'nodes': ["
        NODE("bags", "placeholder", "", ", 'shape': [-1], 'dtype': 'id', 'sparse': true")
        NODE("pad", "pad_sparse", "'bags'", ", 'max_length': %d")
        NODE("table", "embedding_table", "", "%s")
        NODE("sums", "%s", "'table', %s", "%s")
        NODE("scale", "variable", "", ", 'init': 1.5%s")
        NODE("scaled", "mul", "'sums', 'scale'", "")
        NODE("out", "sigmoid", "'scaled'", "")
        NODE("loss", "reduce_sum", "'out'", "")
        NODE("size", "table_size", "'table'", "")
        Y("%s", "'loss'", ", 'learning_rate': 0.01%s") "]}",
        MOST_IN_A_BAG, or_else(r->table, ", 'dim': 8"),
        r->is_padded ? "padded_embedding" : "embedding",
        r->is_padded ? "'pad:ids', 'pad:mask'" : "'bags'", or_else(r->lookup, ""),
        or_else(r->variable, ""), or_else(r->optimizer, "adagrad"), or_else(r->step, "")) > 0);
    // clang-format on
    char *json = engine_json(text);
    test_write_file("graph.json", json);
    free(json);
    free(text);
}

// Weighted bags, some empty, in which one id is in more entries than several tiles hold.
static char *make_bags(uint64_t seed, unsigned ids) {
    wf_text values = {0};
    wf_text weights = {0};
    for (size_t bag = 0; bag < BAGS; bag++) {
        wf_text_append(&values, bag ? ", [" : "[");
        wf_text_append(&weights, bag ? ", [" : "[");
        for (size_t e = 0; e < bag % (MOST_IN_A_BAG + 1); e++) {
            unsigned id =
                test_uniform(&seed) < 0.6 ? POPULAR_ID : (unsigned)(test_uniform(&seed) * ids);
            wf_text_format(&values, "%s%u", e ? ", " : "", id);
            wf_text_format(&weights, "%s%d", e ? ", " : "", 1 + (int)(3 * test_uniform(&seed)));
        }
        wf_text_append(&values, "]");
        wf_text_append(&weights, "]");
    }
    char *json = NULL;
    CHECK(asprintf(&json, "{'values': [%s], 'weights': [%s]}", values.bytes, weights.bytes) > 0);
    wf_text_free(&values);
    wf_text_free(&weights);
    return json;
}

enum { IDS = 200 };

static void fetch(const test_model *model, uint64_t seed, const char *name) {
    char *bags = make_bags(seed, IDS);
    weft_error *error = engine_run(model, NAMES("bags", bags), NAMES(name));
    free(bags);
    CHECK_OK(error);
}

static void train(const test_model *model, uint64_t first_step, uint64_t steps) {
    for (uint64_t step = first_step; step < first_step + steps; step++)
        fetch(model, step, "y");
}

static void check_agree(const test_model *model, const test_model *reference) {
    for (const char *const *name = NAMES("sums", "scale", "size"); *name; name++) {
        fetch(reference, 99, *name);
        char *want = strdup(engine_result);
        fetch(model, 99, *name);
        check_same_numbers(engine_result, want);
        free(want);
    }
}

static bool runs_on_gpu(const test_model *model, const char *name, const char *op) {
    return plans_on_gpu(model, NAMES("bags"), name, op);
}

// Leaves the model that is not the CPU's open.
static test_model train_both(const recipe *r, const char *device) {
    test_use_cuda();
    write_graph(r);
    test_model reference = open_on("graph.json", "cpu");
    test_model model = open_on("graph.json", device);
    train(&reference, 0, 3);
    train(&model, 0, 3);
    check_agree(&model, &reference);
    test_model_close(&reference);
    return model;
}

static void check_on_gpu(recipe r, const char *op) {
    test_model model = train_both(&r, "cuda");
    CHECK(runs_on_gpu(&model, "y", op));
    test_model_close(&model);
}

SERIAL_TEST(every_optimizer_steps_as_on_the_cpu) {
    static const char *const rules[][2] = {{"sgd", ", 'l2': 0.1"},
                                           {"momentum", ""},
                                           {"momentum", ", 'nesterov': true"},
                                           {"adagrad", ", 'initial_accumulator': 0.1"},
                                           {"rowwise_adagrad", ", 'l2': 0.1"},
                                           {"rmsprop", ""},
                                           {"rmsprop", ", 'momentum': 0.5"},
                                           {"adam", ""},
                                           {"adamw", ""},
                                           {"ftrl", ", 'l1': 0.01, 'l2': 0.1"}};
    for (size_t i = 0; i < WF_COUNT(rules); i++)
        check_on_gpu((recipe){.table = i % 2 ? ", 'dim': 3" : ", 'dim': 36",
                              .optimizer = rules[i][0],
                              .step = rules[i][1]},
                     "update_table");
}

SERIAL_TEST(every_kind_of_table_reads_as_on_the_cpu) {
    for (const char *const *table =
             NAMES(", 'dim': 1, 'init': 0.25", ", 'dim': 4, 'unseen': 'zeros'",
                   ", 'dim': 4, 'init': {'type': 'truncated_normal', 'stddev': 1}",
                   ", 'dim': 5, 'init': {'type': 'uniform', 'min': -1, 'max': 1}",
                   ", 'dim': 4, 'rows': 200", ", 'dim': 2, 'rows': 200, 'shards': 7");
         *table; table++)
        check_on_gpu((recipe){.table = *table}, "locate");
}

// The sums of such an id take a loop of their own, over many tiles at a time.
SERIAL_TEST(an_id_with_hundreds_of_entries_steps_as_on_the_cpu) {
    enum { ENTRIES = 700 };
    wf_text bags = {0};
    for (size_t e = 0; e < ENTRIES; e++)
        wf_text_format(&bags, "%s%d",
                       e == 0  ? "{'values': [["
                       : e % 5 ? ", "
                               : "], [",
                       e % 50 ? POPULAR_ID : 1);
    wf_text_append(&bags, "]]}");
    test_model model = train_both(&(recipe){.optimizer = "sgd"}, "cuda");
    test_model reference = open_on("graph.json", "cpu");
    train(&reference, 0, 3);
    CHECK_OK(engine_run(&model, NAMES("bags", bags.bytes), NAMES("y")));
    CHECK_OK(engine_run(&reference, NAMES("bags", bags.bytes), NAMES("y")));
    check_agree(&model, &reference);
    test_model_close(&model);
    test_model_close(&reference);
    wf_text_free(&bags);
}

SERIAL_TEST(combiners_and_clipping_agree) {
    check_on_gpu((recipe){.lookup = ", 'combiner': 'mean'"}, "divide_weights");
    check_on_gpu((recipe){.lookup = ", 'combiner': 'sqrtn'"}, "divide_weights");
    check_on_gpu((recipe){.lookup = ", 'combiner': 'count_mean'"}, "divide_weights");
    check_on_gpu((recipe){.lookup = ", 'max_norm': 0.02"}, "shrink_rows_gradient");
    check_on_gpu((recipe){.optimizer = "sgd", .step = ", 'clip_global_norm': 2"}, "norm_excess");
    check_on_gpu((recipe){.optimizer = "sgd", .step = ", 'clip_norm': 5, 'clip_value': 0.3"},
                 "clip_gradient");
}

TEST(the_three_placements_give_the_same_numbers) {
    static const char on_gpu[] = ", 'device': 'cuda', 'combiner': 'sqrtn'";
    test_model model = train_both(&(recipe){", 'dim': 8, 'device': 'cpu'", .lookup = on_gpu}, NULL);
    CHECK(runs_on_gpu(&model, "y", "sum_bags") && runs_on_gpu(&model, "y", "row_gradients"));
    CHECK(runs_on_gpu(&model, "sums", "sum_bags") && !runs_on_gpu(&model, "y", "locate"));
    test_model_close(&model);

    recipe resident = {", 'dim': 8, 'device': 'cuda'", .lookup = on_gpu};
    for (int padded = 0; padded < 2; padded++) {
        resident.is_padded = padded;
        model = train_both(&resident, NULL);
        CHECK(runs_on_gpu(&model, "y", padded ? "unpad" : "distinct"));
        CHECK(runs_on_gpu(&model, "sums", padded ? "unpad" : "locate"));
        test_model_close(&model);
    }
}

// The mask's gradient is that of the entries which it keeps, and 0 elsewhere.
TEST(a_mask_is_trained_on_a_gpu) {
    test_use_cuda();
    // clang-format off
    char *json = engine_json("{'weft': 1, 'nodes': ["
        NODE("ids", "placeholder", "", ", 'shape': [2, 3], 'dtype': 'id'")
        NODE("mask", "variable", "", ", 'shape': [2, 3], 'init': [[1, 0, 2], [0, 0, 3]]")
        NODE("table", "embedding_table", "", ", 'dim': 2, 'init': 0.25")
        NODE("sums", "padded_embedding", "'table', 'ids', 'mask'", "")
        NODE("squares", "mul", "'sums', 'sums'", "")
        Y("sgd", "'squares'", ", 'learning_rate': 1") "]}");
    // clang-format on
    test_write_file("graph.json", json);
    free(json);
    test_model model = open_on("graph.json", "cuda");
    CHECK(plans_on_gpu(&model, NAMES("ids"), "y", "chosen_entries_gradient"));
    CHECK_OK(engine_run(&model, NAMES("ids", "[[1, 2, 3], [4, 5, 1]]"), NAMES("y")));
    CHECK_FETCH(&model, "mask", "[[0.25, 0.0, 1.25], [0.0, 0.0, 2.25]]");
    test_model_close(&model);
}

TEST(training_and_inference_may_be_placed_apart) {
    for (int trains_on_gpu = 0; trains_on_gpu < 2; trains_on_gpu++) {
        const char *table = trains_on_gpu
                                ? ", 'dim': 8, 'device': 'cuda', 'inference_device': 'cpu'"
                                : ", 'dim': 8, 'device': 'cpu', 'inference_device': 'cuda'";
        test_model model = train_both(&(recipe){table, .variable = strstr(table, ", 'dev")}, NULL);
        CHECK(runs_on_gpu(&model, "y", "locate") == trains_on_gpu);
        CHECK(runs_on_gpu(&model, "sums", "locate") != trains_on_gpu);
        test_model reference = open_on("graph.json", "cpu");
        train(&reference, 0, 5);
        train(&model, 3, 2);
        check_agree(&model, &reference);
        test_model_close(&reference);
        test_model_close(&model);
    }
}

TEST(a_table_with_rules_stays_on_the_host) {
    test_model model = train_both(&(recipe){.table = ", 'dim': 8, 'admit_count': 2"}, "cuda");
    CHECK(!runs_on_gpu(&model, "y", "locate") && runs_on_gpu(&model, "y", "sum_bags"));
    test_model_close(&model);
}

// Rows are so wide here that the table outgrows several slabs.
SERIAL_TEST(a_model_moves_between_devices) {
    test_model model = train_both(&(recipe){.table = ", 'dim': 40", .optimizer = "adam"}, "cuda");
    train(&model, 3, 9);
    CHECK_OK(weft_session_save(model.session, "from_gpu", NULL));
    test_model on_cpu = open_on("from_gpu", "cpu");
    CHECK(clicks_fingerprint(&on_cpu) == clicks_fingerprint(&model));
    test_model resumed = open_on("from_gpu", "cuda");
    train(&model, 12, 2);
    train(&resumed, 12, 2);
    train(&on_cpu, 12, 2);
    CHECK(clicks_fingerprint(&resumed) == clicks_fingerprint(&model));
    check_agree(&model, &on_cpu);
    test_model_close(&resumed);
    test_model_close(&on_cpu);
    test_model_close(&model);
}

// So many ids take several blocks of every kernel, and several tiles of a running sum.
SERIAL_TEST(a_large_batch_makes_each_new_row_once) {
    enum { ENTRIES = 5000, DISTINCT = 4500 };
    static uint64_t ids[ENTRIES];
    for (size_t e = 0; e < ENTRIES; e++)
        ids[e] = (e % DISTINCT) * 0x9E3779B97F4A7C15U;
    weft_value bags = {
        .type = {WEFT_SPARSE, WEFT_ID, 1, {2}}, .data = ids, .offsets = (int32_t[]){0, 7, ENTRIES}};
    test_use_cuda();
    write_graph(&(recipe){.table = ", 'dim': 1, 'init': 0", .optimizer = "sgd"});
    test_model model = open_on("graph.json", "cuda");
    weft_call *call = test_model_prepare(&model, NAMES("bags"), NAMES("y", "sums"));
    for (int step = 0; step < 2; step++)
        CHECK_OK(weft_call_run(call, &bags, NULL));
    CHECK_FETCH(&model, "size", "4500");
    // The first step took 0.01 * 1.5 / 4 from an id for each of its entries, and these have two.
    CHECK_NEAR(*(const float *)weft_call_result(call, 1)->data, 7 * 2 * -0.00375, 1e-6);
    CHECK_NEAR(((const float *)weft_call_result(call, 1)->data)[1], (993 * 2 + 4000) * -0.00375,
               2e-3);
    test_model_close(&model);
}

TEST(an_export_is_served_from_a_gpu) {
    test_model model = train_both(&(recipe){.table = ", 'dim': 8, 'expire_steps': 9"}, "cpu");
    weft_save_options export = {.size = sizeof export, .for_serving = true, .precision = WEFT_FP16};
    CHECK_OK(weft_session_save(model.session, "export", &export));
    test_model_close(&model);
    weft_session_options options = {.size = sizeof options, .read_only = true};
    test_model reference = engine_open("export", &options);
    options.device = "cuda";
    model = engine_open("export", &options);
    CHECK(runs_on_gpu(&model, "sums", "locate"));
    check_agree(&model, &reference);
    test_model_close(&reference);
    test_model_close(&model);
}

TEST(bad_batches_fail_as_on_the_cpu_and_change_nothing) {
    test_model model = train_both(&(recipe){.table = ", 'dim': 4, 'rows': 200"}, "cuda");
    uint64_t before = clicks_fingerprint(&model);
    CHECK_FAILS(engine_run(&model, NAMES("bags", "{'values': [[1], [2, 200]]}"), NAMES("y")),
                "id 200 is outside \"table\", whose ids go from 0 to 199");
    float infinite_weight = INFINITY;
    weft_value bag = {.type = {WEFT_SPARSE, WEFT_ID, 1, {1}},
                      .data = &(uint64_t){7},
                      .offsets = (int32_t[]){0, 1},
                      .weights = &infinite_weight};
    weft_call *call = test_model_prepare(&model, NAMES("bags"), NAMES("y"));
    CHECK_FAILS(weft_call_run(call, &bag, NULL), "is not finite, so nothing was updated");
    weft_call_free(call);
    CHECK(clicks_fingerprint(&model) == before);
    test_model_close(&model);
}

// Reading ahead, with deduplication on the GPU, a fitted op, dropout and metrics.
TEST(training_from_files_does_not_depend_on_the_threads) {
    test_use_cuda();
    clicks_write();
    uint64_t first = 0;
    for (size_t threads = 1; threads <= 3; threads += 2) {
        weft_session_options options = {
            .size = sizeof options, .threads = threads, .device = "cuda"};
        test_model model = engine_open("graph.json", &options);
        weft_call *call = test_model_prepare(&model, NULL, NAMES("y", "loss", "auc"));
        for (int step = 0; step < 5; step++)
            CHECK_OK(weft_call_run(call, NULL, NULL));
        weft_call_free(call); // with batches under way
        first = first ? first : clicks_fingerprint(&model);
        CHECK(clicks_fingerprint(&model) == first);
        test_model_close(&model);
    }
}
