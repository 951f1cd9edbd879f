// Profiles sums of bags of uniform random ids from a full table, and checks them against the CPU's.
//
//   bench/lookup_profile DEVICE indexed|hash DIM TABLE_MIB BAGS BAG_SIZE PROFILE.json
//
// It writes the profile's JSON to that file, and prints its text. The lookups are the node "sums".
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/serving/measure.h"

enum { WARM_UP_STEPS = 3, PROFILED_STEPS = 10, CHECKED_BAGS = 512 };

typedef struct {
    size_t dim, rows, bags, bag_size;
    uint64_t *ids;
    int32_t *offsets;
    uint64_t random;
} workload;

typedef struct {
    weft_session *session;
    weft_context *context;
} model;

// Only a scalar is fetched, so that the sums stay on the device. Steps admit ids and move no
// weight.
static model open_model(const workload *work, const char *device, bool is_indexed) {
    weft_builder *builder = NULL;
    or_exit(weft_builder_create(NULL, &builder));
    weft_builder_add(builder, "ids", "placeholder", NULL);
    weft_builder_set_json(builder, "ids", "shape", "[-1]");
    weft_builder_set_string(builder, "ids", "dtype", "id");
    weft_builder_set_bool(builder, "ids", "sparse", true);
    weft_builder_add(builder, "table", "embedding_table", NULL);
    weft_builder_set_int(builder, "table", "dim", (int64_t)work->dim);
    if (is_indexed)
        weft_builder_set_int(builder, "table", "rows", (int64_t)work->rows);
    weft_builder_add(builder, "sums", "embedding", "table", "ids", NULL);
    weft_builder_add(builder, "total", "reduce_sum", "sums", NULL);
    weft_builder_add(builder, "step", "sgd", "total", NULL);
    weft_builder_set_float(builder, "step", "learning_rate", 0);

    weft_graph *graph = NULL;
    weft_session *session = NULL;
    weft_context *context = NULL;
    weft_session_options options = {.size = sizeof options, .device = device};
    or_exit(weft_builder_finish(builder, NULL, &graph));
    or_exit(weft_session_create(graph, &options, &session));
    or_exit(weft_context_create(session, NULL, &context));
    weft_graph_free(graph);
    weft_builder_free(builder);
    return (model){session, context};
}

static void close_model(model opened) {
    weft_context_free(opened.context);
    weft_session_free(opened.session);
}

static weft_call *prepare(model owner, const char *fetch) {
    const char *feed = "ids";
    weft_call *call = NULL;
    or_exit(weft_call_prepare(owner.context, &feed, 1, &fetch, 1, &call));
    return call;
}

static const weft_value *run(weft_call *call, const workload *work, size_t bags) {
    weft_value ids = {.type = {WEFT_SPARSE, WEFT_ID, 1, {(int64_t)bags}},
                      .data = work->ids,
                      .offsets = work->offsets};
    or_exit(weft_call_run(call, &ids, NULL));
    return weft_call_result(call, 0);
}

static void admit_every_id(model timed, workload *work) {
    weft_call *step = prepare(timed, "step");
    size_t entries = work->bags * work->bag_size;
    for (size_t first = 0; first < work->rows; first += entries) {
        for (size_t i = 0; i < entries; i++)
            work->ids[i] = (first + i) % work->rows;
        run(step, work, work->bags);
    }
}

static void draw_ids(workload *work) {
    for (size_t i = 0; i < work->bags * work->bag_size; i++) {
        work->random = work->random * 6364136223846793005U + 1442695040888963407U;
        work->ids[i] = (work->random >> 24) % work->rows;
    }
}

static char *profile_lookups(model timed, workload *work) {
    weft_call *total = prepare(timed, "total");
    weft_profile *profile = NULL;
    weft_profile_options options = {.size = sizeof options, .skip_steps = WARM_UP_STEPS};
    or_exit(weft_profile_start(timed.session, &options, &profile));
    for (int step = 0; step < WARM_UP_STEPS + PROFILED_STEPS; step++) {
        draw_ids(work);
        run(total, work, work->bags);
    }
    char *json = NULL;
    or_exit(weft_profile_stop(profile));
    or_exit(weft_profile_to_json(profile, &json));
    weft_profile_free(profile);
    return json;
}

// An empty hash table reads as the rows that its ids would start with, and takes no memory.
static void check_sums(model timed, const workload *work) {
    model reference = open_model(work, "cpu", false);
    size_t bags = work->bags < CHECKED_BAGS ? work->bags : CHECKED_BAGS;
    const float *got = run(prepare(timed, "sums"), work, work->bags)->data;
    const float *wanted = run(prepare(reference, "sums"), work, bags)->data;
    for (size_t i = 0; i < bags * work->dim; i++)
        if (!(fabsf(got[i] - wanted[i]) <= 1e-6F))
            fail("the sums differ from the CPU's");
    close_model(reference);
}

static void save_and_show(const char *json, const char *path) {
    FILE *file = fopen(path, "we");
    if (!file || fputs(json, file) < 0 || fclose(file) != 0)
        fail("cannot write the profile");
    char *text = NULL;
    or_exit(weft_profile_render(json, WEFT_PROFILE_TEXT, &text));
    printf("%s", text);
    weft_text_free(text);
}

static size_t read_size(const char *text) {
    char *rest = NULL;
    long size = strtol(text, &rest, 10);
    if (*rest || size < 1 || size > INT32_MAX)
        fail("sizes must be whole numbers of at least 1");
    return (size_t)size;
}

static workload read_workload(char **sizes) {
    workload work = {
        .dim = read_size(sizes[0]), .bags = read_size(sizes[2]), .bag_size = read_size(sizes[3])};
    work.rows = (read_size(sizes[1]) << 20) / (work.dim * sizeof(float));
    if (work.rows == 0 || work.bags * work.bag_size > INT32_MAX)
        fail("the table must hold a row, and a batch fewer than 2^31 ids");
    work.ids = new_array(work.bags * work.bag_size, sizeof *work.ids);
    work.offsets = new_array(work.bags + 1, sizeof *work.offsets);
    for (size_t bag = 0; bag <= work.bags; bag++)
        work.offsets[bag] = (int32_t)(bag * work.bag_size);
    return work;
}

int main(int argc, char **argv) {
    if (argc != 8 || (strcmp(argv[2], "indexed") != 0 && strcmp(argv[2], "hash") != 0))
        fail("usage: lookup_profile DEVICE indexed|hash DIM TABLE_MIB BAGS BAG_SIZE PROFILE.json");
    bool is_indexed = strcmp(argv[2], "indexed") == 0;
    workload work = read_workload(argv + 3);
    model timed = open_model(&work, argv[1], is_indexed);
    if (!is_indexed)
        admit_every_id(timed, &work);
    char *json = profile_lookups(timed, &work);
    save_and_show(json, argv[7]);
    weft_text_free(json);
    check_sums(timed, &work);
    close_model(timed);
    return 0;
}
