// Click tables on a GPU, against the same graph on the CPU.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/click_table.h"
#include "runtime/session.h"
#include "tests/cuda/compare.h"
#include "tests/cuda/use.h"
#include "tests/engine/clicks.h"

enum { ROWS = 40, IDS = 60, POPULAR_ID = 3 };

#define FEEDS NAMES("bags", "pairs", "label")

// Two lookups train the table, of which one has two bags in a row. `all` reads any ids.
static void write_graph(int dim, const char *attributes) {
    char *text = NULL;
    // clang-format off
    CHECK(asprintf(&text, "{'weft': 1, 'nodes': ["
        NODE("bags", "placeholder", "", ", 'shape': [-1], 'dtype': 'id', 'sparse': true")
        NODE("pairs", "placeholder", "", ", 'shape': [-1, 2], 'dtype': 'id'")
        NODE("label", "placeholder", "", ", 'shape': [-1], 'dtype': 'int32'")
        NODE("asked", "placeholder", "", ", 'shape': [-1], 'dtype': 'id'")
        NODE("table", "click_table", "", ", 'dim': %d, 'vector_score': 2%s")
        NODE("sums", "embedding", "'table', 'bags'", "")
        NODE("both", "embedding", "'table', 'pairs'", "")
        NODE("flat", "flatten", "'both'", "")
        NODE("joined", "concat", "'sums', 'flat'", "")
        NODE("out", "sigmoid", "'joined'", "")
        NODE("all", "embedding", "'table', 'asked'", "")
        NODE("size", "table_size", "'table'", "")
        NODE("end", "shrink", "'table'", "")
        Y("click_adagrad", "'out', 'label'", ", 'learning_rate': 0.5, 'bound': 0.4") "]}",
        dim, attributes) > 0);
    // clang-format on
    char *json = engine_json(text);
    test_write_file("graph.json", json);
    free(json);
    free(text);
}

// The popular id is in more entries than several tiles hold. The others drift with the step.
static unsigned draw_id(uint64_t *seed, unsigned step) {
    return test_uniform(seed) < 0.6 ? POPULAR_ID : 5 * step + (unsigned)(test_uniform(seed) * 25);
}

static void train_once(const test_model *model, unsigned step) {
    uint64_t seed = step;
    wf_text bags = {0};
    wf_text pairs = {0};
    wf_text labels = {0};
    wf_text_append(&bags, "{'values': ");
    for (size_t row = 0; row < ROWS; row++) {
        const char *before = row ? ", " : "[";
        wf_text_format(&bags, "%s[", before);
        for (size_t e = 0; e < row % 5; e++)
            wf_text_format(&bags, "%s%u", e ? ", " : "", draw_id(&seed, step));
        wf_text_append(&bags, "]");
        wf_text_format(&pairs, "%s[%u", before, draw_id(&seed, step));
        wf_text_format(&pairs, ", %u]", draw_id(&seed, step));
        wf_text_format(&labels, "%s%d", before, test_uniform(&seed) < 0.3);
    }
    wf_text_append(&bags, "]}");
    wf_text_append(&pairs, "]");
    wf_text_append(&labels, "]");
    weft_error *error = engine_run(
        model, NAMES("bags", bags.bytes, "pairs", pairs.bytes, "label", labels.bytes), NAMES("y"));
    wf_text_free(&bags);
    wf_text_free(&pairs);
    wf_text_free(&labels);
    CHECK_OK(error);
}

static void train(const test_model *model, unsigned first_step, unsigned steps) {
    for (unsigned step = first_step; step < first_step + steps; step++)
        train_once(model, step);
}

static void fetch_for_all_ids(const test_model *model, const char *name) {
    wf_text ids = {0};
    for (int id = 0; id < IDS; id++)
        wf_text_format(&ids, "%s%d", id ? ", " : "[", id);
    wf_text_append(&ids, "]");
    weft_error *error = engine_run(model, NAMES("asked", ids.bytes), NAMES(name));
    wf_text_free(&ids);
    CHECK_OK(error);
}

static void check_agree(const test_model *model, const test_model *reference) {
    for (const char *const *name = NAMES("all", "size"); *name; name++) {
        fetch_for_all_ids(reference, *name);
        char *want = strdup(engine_result);
        fetch_for_all_ids(model, *name);
        check_same_numbers(engine_result, want);
        free(want);
    }
}

static bool trains_on_gpu(const test_model *model) {
    return plans_on_gpu(model, FEEDS, "y", "update_clicks");
}

static bool reads_on_gpu(const test_model *model) {
    return plans_on_gpu(model, NAMES("asked"), "all", "locate_clicks");
}

// The host's copy, which a save brings up to date.
static const wf_embedding_table *saved_table(const test_model *model) {
    clicks_fingerprint(model);
    const wf_session *session = model->session;
    size_t index = 0;
    while (session->graph->nodes[index]->op != &wf_click_table_op)
        index++;
    return session->states[index];
}

typedef struct {
    test_model gpu, cpu;
} twins;

static twins open_twins(int dim, const char *attributes) {
    test_use_cuda();
    write_graph(dim, attributes);
    return (twins){open_on("graph.json", "cuda"), open_on("graph.json", "cpu")};
}

static void train_twins(const twins *t, unsigned first_step, unsigned steps) {
    train(&t->gpu, first_step, steps);
    train(&t->cpu, first_step, steps);
    check_agree(&t->gpu, &t->cpu);
}

static void close_twins(twins *t) {
    test_model_close(&t->gpu);
    test_model_close(&t->cpu);
}

SERIAL_TEST(a_click_table_counts_earns_and_steps_as_on_the_cpu) {
    static const struct {
        int dim;
        const char *init;
    } tables[] = {
        {1, ", 'init': 0.25"}, {8, ""}, {13, ", 'init': {'type': 'normal', 'stddev': 0.1}"}};
    for (size_t i = 0; i < WF_COUNT(tables); i++) {
        twins t = open_twins(tables[i].dim, tables[i].init);
        CHECK(trains_on_gpu(&t.gpu) && reads_on_gpu(&t.gpu));
        train_twins(&t, 0, 4);
        const wf_embedding_table *table = saved_table(&t.gpu);
        size_t vectors = table->clicks->vectors.table.size;
        CHECK(vectors > 1 && vectors < table->rows.table.size);
        CHECK(vectors == saved_table(&t.cpu)->clicks->vectors.table.size);
        close_twins(&t);
    }
}

// Without a least score, only the rows' stamps decide which of them go.
TEST(a_click_table_on_a_gpu_is_shrunk_between_steps) {
    for (const char *const *rules =
             NAMES(", 'decay': 0.3", ", 'min_score': 0, 'expire_periods': 1");
         *rules; rules++) {
        twins t = open_twins(2, *rules);
        for (unsigned period = 0; period < 3; period++) {
            train_twins(&t, 2 * period, 2);
            CHECK_FETCH(&t.gpu, "end", "null");
            CHECK_FETCH(&t.cpu, "end", "null");
        }
        train_twins(&t, 6, 1);
        const wf_embedding_table *table = saved_table(&t.gpu);
        CHECK(table->rows.table.removed > 0 && table->clicks->vectors.table.removed > 0);
        CHECK(table->policy.clock.steps == 7 && table->policy.clock.periods == 3);
        close_twins(&t);
    }
}

TEST(a_click_table_is_saved_from_a_gpu_and_resumed_anywhere) {
    twins t = open_twins(4, "");
    train(&t.gpu, 0, 2);
    CHECK_OK(weft_session_save(t.gpu.session, "model", NULL));
    twins resumed = {open_on("model", "cuda"), open_on("model", "cpu")};
    train_twins(&resumed, 2, 2);
    train(&t.gpu, 2, 2);
    CHECK(clicks_fingerprint(&resumed.gpu) == clicks_fingerprint(&t.gpu));
    close_twins(&resumed);
    close_twins(&t);
}

TEST(a_step_without_ids_is_counted_on_a_gpu) {
    twins t = open_twins(2, "");
    train_twins(&t, 0, 1);
    weft_value nothing[] = {{.type = {WEFT_SPARSE, WEFT_ID, 1, {0}}, .offsets = (int32_t[]){0}},
                            {.type = {WEFT_DENSE, WEFT_ID, 2, {0, 2}}},
                            {.type = {WEFT_DENSE, WEFT_INT32, 1, {0}}}};
    weft_call *call = test_model_prepare(&t.gpu, FEEDS, NAMES("y"));
    CHECK_OK(weft_call_run(call, nothing, NULL));
    weft_call_free(call);
    check_agree(&t.gpu, &t.cpu);
    CHECK(saved_table(&t.gpu)->policy.clock.steps == 2);
    close_twins(&t);
}

TEST(a_bad_label_fails_on_a_gpu_and_counts_nothing) {
    twins t = open_twins(2, "");
    train(&t.gpu, 0, 1);
    train(&t.cpu, 0, 1);
    CHECK_FAILS(engine_run(&t.gpu,
                           NAMES("bags", "{'values': [[50], []]}", "pairs", "[[3, 3], [51, 52]]",
                                 "label", "[1, -1]"),
                           NAMES("y")),
                "label -1.0 (element 1 of the batch) is outside [0, 1]");
    CHECK_FAILS(
        engine_run(&t.gpu,
                   NAMES("bags", "{'values': [[50]]}", "pairs", "[[3, 3]]", "label", "[1, 0]"),
                   NAMES("y")),
        "there are 2 labels");
    train_twins(&t, 1, 1);
    close_twins(&t);
}

TEST(a_click_table_that_ends_its_own_periods_is_only_served_from_a_gpu) {
    twins t = open_twins(5, ", 'period_steps': 2");
    CHECK(!trains_on_gpu(&t.gpu) && !reads_on_gpu(&t.gpu));
    train_twins(&t, 0, 3);
    weft_save_options export = {.size = sizeof export, .for_serving = true, .precision = WEFT_FP16};
    CHECK_OK(weft_session_save(t.cpu.session, "export", &export));
    close_twins(&t);
    weft_session_options options = {.size = sizeof options, .read_only = true};
    t.cpu = engine_open("export", &options);
    options.device = "cuda";
    t.gpu = engine_open("export", &options);
    CHECK(reads_on_gpu(&t.gpu));
    check_agree(&t.gpu, &t.cpu);
    close_twins(&t);
}
