// Times multi-hot lookups with their updates, on a full table, from ids in memory.
//
// A step sums each bag's rows, returns the sums, and updates those rows from a given gradient of
// the sums. It prints a line of JSON. --record leaves in a folder what a peer needs to repeat the
// steps and compare: ids.u64, gradient.f32, and sums.f32, the last batch's sums after all steps.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/memory.h"
#include "bench/serving/measure.h"

static const char usage[] =
    "usage: lookup_update [--table fixed|hash] [--ids uniform|zipf] [--rule sgd|rowwise_adagrad]\n"
    "    [--batch 2048] [--bag 20] [--dim 64] [--mib 2048] [--steps 400] [--threads N]\n"
    "    [--record FOLDER] [--profile no|yes]";

static const float start_value = 0.01F, learning_rate = 0.01F, epsilon = 1e-8F;

typedef struct {
    const char *rule, *record;
    bool is_hashed, is_zipf, is_profiled;
    size_t batch, bag, dim, rows, steps, threads;
} workload;

typedef struct {
    const workload *work;
    weft_session *session;
    weft_context *context;
    weft_call *step;
    int32_t *offsets;
} model;

static const char *flag(char **words, const char *name, const char *fallback) {
    for (; *words; words += 2)
        if (strcmp(words[0], name) == 0)
            return words[1];
    return fallback;
}

static size_t size_flag(char **words, const char *name, size_t fallback) {
    const char *text = flag(words, name, NULL);
    if (!text)
        return fallback;
    char *rest = NULL;
    long size = strtol(text, &rest, 10);
    if (*rest || size < 1 || size > INT32_MAX)
        fail("sizes must be whole numbers of at least 1");
    return (size_t)size;
}

static bool is_second_choice(char **words, const char *name, const char *first,
                             const char *second) {
    const char *choice = flag(words, name, first);
    if (strcmp(choice, first) != 0 && strcmp(choice, second) != 0)
        fail(usage);
    return strcmp(choice, second) == 0;
}

static bool is_flag(const char *word) {
    static const char *const names[] = {"--table",   "--ids",    "--rule",   "--batch",
                                        "--bag",     "--dim",    "--mib",    "--steps",
                                        "--threads", "--record", "--profile"};
    for (size_t i = 0; i < WF_COUNT(names); i++)
        if (strcmp(word, names[i]) == 0)
            return true;
    return false;
}

static workload read_workload(char **words) {
    for (char **word = words; *word; word += 2)
        if (!is_flag(word[0]) || !word[1])
            fail(usage);
    workload work = {.rule = flag(words, "--rule", "sgd"),
                     .record = flag(words, "--record", NULL),
                     .is_hashed = is_second_choice(words, "--table", "fixed", "hash"),
                     .is_zipf = is_second_choice(words, "--ids", "uniform", "zipf"),
                     .is_profiled = is_second_choice(words, "--profile", "no", "yes"),
                     .batch = size_flag(words, "--batch", 2048),
                     .bag = size_flag(words, "--bag", 20),
                     .dim = size_flag(words, "--dim", 64),
                     .steps = size_flag(words, "--steps", 400),
                     .threads = size_flag(words, "--threads", 0)};
    work.rows = (size_flag(words, "--mib", 2048) << 20) / (work.dim * sizeof(float));
    if (work.rows == 0 || work.batch * work.bag > INT32_MAX)
        fail("the table must hold a row, and a batch fewer than 2^31 ids");
    return work;
}

static weft_graph *build_graph(const workload *work) {
    weft_builder *builder = NULL;
    or_exit(weft_builder_create(NULL, &builder));
    weft_builder_add(builder, "ids", "placeholder", NULL);
    weft_builder_set_ints(builder, "ids", "shape", (int64_t[]){-1}, 1);
    weft_builder_set_string(builder, "ids", "dtype", "id");
    weft_builder_set_bool(builder, "ids", "sparse", true);
    weft_builder_add(builder, "gradient", "placeholder", NULL);
    weft_builder_set_ints(builder, "gradient", "shape", (int64_t[]){-1, (int64_t)work->dim}, 2);
    weft_builder_add(builder, "table", "embedding_table", NULL);
    weft_builder_set_int(builder, "table", "dim", (int64_t)work->dim);
    weft_builder_set_float(builder, "table", "init", start_value);
    if (!work->is_hashed)
        weft_builder_set_int(builder, "table", "rows", (int64_t)work->rows);
    weft_builder_add(builder, "sums", "embedding", "table", "ids", NULL);
    weft_builder_add(builder, "step", work->rule, "sums", "gradient", NULL);
    weft_builder_set_float(builder, "step", "learning_rate", learning_rate);
    if (strcmp(work->rule, "sgd") != 0)
        weft_builder_set_float(builder, "step", "epsilon", epsilon);
    weft_graph *graph = NULL;
    or_exit(weft_builder_finish(builder, NULL, &graph));
    weft_builder_free(builder);
    return graph;
}

static model open_model(const workload *work) {
    static const char *const feeds[] = {"ids", "gradient"}, *const fetches[] = {"sums", "step"};
    weft_graph *graph = build_graph(work);
    weft_session_options options = {.size = sizeof options, .threads = work->threads};
    model opened = {.work = work, .offsets = new_array(work->batch + 1, sizeof(int32_t))};
    or_exit(weft_session_create(graph, &options, &opened.session));
    or_exit(weft_context_create(opened.session, NULL, &opened.context));
    or_exit(weft_call_prepare(opened.context, feeds, 2, fetches, 2, &opened.step));
    weft_graph_free(graph);
    for (size_t bag = 0; bag <= work->batch; bag++)
        opened.offsets[bag] = (int32_t)(bag * work->bag);
    return opened;
}

// Returns the sums, which the update has not yet moved.
static const float *take_step(const model *timed, const uint64_t *ids, const float *gradient) {
    int64_t batch = (int64_t)timed->work->batch, dim = (int64_t)timed->work->dim;
    weft_value feeds[] = {
        {.type = {WEFT_SPARSE, WEFT_ID, 1, {batch}}, .data = ids, .offsets = timed->offsets},
        {.type = {WEFT_DENSE, WEFT_FLOAT32, 2, {batch, dim}}, .data = gradient},
    };
    or_exit(weft_call_run(timed->step, feeds, NULL));
    return weft_call_result(timed->step, 0)->data;
}

// Steps without a gradient give every id its row and its memory, and move no weight.
static void touch_every_row(const model *timed) {
    const workload *work = timed->work;
    size_t entries = work->batch * work->bag;
    uint64_t *ids = new_array(entries, sizeof *ids);
    float *zeros = new_array(work->batch * work->dim, sizeof *zeros);
    for (size_t first = 0; first < work->rows; first += entries) {
        for (size_t i = 0; i < entries; i++)
            ids[i] = (first + i) % work->rows;
        take_step(timed, ids, zeros);
    }
    wf_pages_free(ids, entries * sizeof *ids);
    wf_pages_free(zeros, work->batch * work->dim * sizeof *zeros);
}

static double random_fraction(uint64_t key, uint64_t counter) {
    return (double)(wf_random(key, counter) >> 11) * 0x1p-53;
}

// Zipf's law has the exponent 1.05, and its frequent ids are scattered over the table.
static uint64_t *draw_ids(const workload *work) {
    size_t count = work->steps * work->batch * work->bag;
    uint64_t *ids = new_array(count, sizeof *ids);
    double rows = (double)work->rows, tail = 1 - pow(rows + 1, -0.05);
    for (size_t i = 0; i < count; i++) {
        double fraction = random_fraction(1, i);
        double rank = work->is_zipf ? pow(1 - tail * fraction, -20) : rows * fraction;
        ids[i] = (uint64_t)rank * 2654435761U % work->rows;
    }
    return ids;
}

static float *draw_gradient(const workload *work) {
    float *gradient = new_array(work->batch * work->dim, sizeof *gradient);
    for (size_t i = 0; i < work->batch * work->dim; i++)
        gradient[i] = (float)(2 * random_fraction(2, i) - 1);
    return gradient;
}

static void record(const char *folder, const char *name, const void *data, size_t bytes) {
    char *path = NULL;
    FILE *file = asprintf(&path, "%s/%s", folder, name) < 0 ? NULL : fopen(path, "we");
    if (!file || fwrite(data, 1, bytes, file) != bytes || fclose(file) != 0)
        fail("cannot write to the folder given to --record");
    free(path);
}

static void show_profile(weft_profile *profile) {
    char *json = NULL, *text = NULL;
    or_exit(weft_profile_stop(profile));
    or_exit(weft_profile_to_json(profile, &json));
    or_exit(weft_profile_render(json, WEFT_PROFILE_TEXT, &text));
    (void)fputs(text, stderr);
    weft_text_free(text);
    weft_text_free(json);
    weft_profile_free(profile);
}

static double time_steps(const model *timed, const uint64_t *ids, const float *gradient) {
    const workload *work = timed->work;
    weft_profile *profile = NULL;
    if (work->is_profiled)
        or_exit(weft_profile_start(timed->session, NULL, &profile));
    double start = wf_clock_seconds();
    for (size_t step = 0; step < work->steps; step++)
        take_step(timed, ids + step * work->batch * work->bag, gradient);
    double seconds = wf_clock_seconds() - start;
    if (profile)
        show_profile(profile);
    return seconds;
}

int main(int argc, char **argv) {
    workload work = read_workload(argv + (argc > 0));
    uint64_t *ids = draw_ids(&work);
    float *gradient = draw_gradient(&work);
    model timed = open_model(&work);
    touch_every_row(&timed);
    double seconds = time_steps(&timed, ids, gradient);

    size_t entries = work.batch * work.bag, count = work.steps * entries;
    printf("{\"ids_per_second\": %.0f, \"rows\": %zu, \"dim\": %zu, \"batch\": %zu, \"bag\": %zu, "
           "\"start_value\": %g, \"learning_rate\": %g, \"epsilon\": %g}\n",
           (double)count / seconds, work.rows, work.dim, work.batch, work.bag, (double)start_value,
           (double)learning_rate, (double)epsilon);
    size_t bytes = work.batch * work.dim * sizeof(float);
    if (work.record) {
        record(work.record, "ids.u64", ids, count * sizeof *ids);
        record(work.record, "gradient.f32", gradient, bytes);
        record(work.record, "sums.f32", take_step(&timed, ids + count - entries, gradient), bytes);
    }
    weft_context_free(timed.context);
    weft_session_free(timed.session);
    wf_pages_free(timed.offsets, (work.batch + 1) * sizeof *timed.offsets);
    wf_pages_free(gradient, bytes);
    wf_pages_free(ids, count * sizeof *ids);
    return 0;
}
