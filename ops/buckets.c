// Putting strings and numbers into buckets.
#include "backends/cpu/quantiles.h"
#include "base/hash.h"
#include "ops/entries.h"
#include "ops/registry.h"
#include "ops/statistics.h"

// ---- hash_bucket

typedef struct {
    int64_t buckets;
} hash_attrs;

static wf_error *infer_hash(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_infer_entries(node, 0, WF_INT64);
    if (((const hash_attrs *)node->attrs)->buckets < 1)
        return wf_fail(WF_BAD_GRAPH, "\"buckets\" must be at least 1");
    return wf_check_keys(node, 0, WF_STRING);
}

static wf_error *run_hash(wf_run *run) {
    uint64_t buckets = (uint64_t)((const hash_attrs *)run->node->attrs)->buckets;
    WF_TRY(wf_run_alloc_entries(run, 0));
    const wf_string *texts = run->inputs[0]->data;
    uint64_t *out = run->outputs[0].data;
    for (size_t i = 0, count = wf_value_entries(run->inputs[0]); i < count; i++)
        out[i] = wf_fingerprint(texts[i].bytes, texts[i].size) % buckets;
    return NULL;
}

static const wf_op hash_op = {
    .name = "hash_bucket",
    .family = "Features",
    .doc = "Each string's FarmHash Fingerprint64 modulo `buckets`, as int64: the buckets that "
           "TensorFlow gives. The input may be sparse.",
    .inputs = WF_INPUTS({"strings", WF_TAKES_KEYS, WF_ONE}),
    .attrs =
        (const wf_field[]){
            WF_FIELD(hash_attrs, buckets, INT, "How many there are.", .required = true),
            {0},
        },
    .attrs_size = sizeof(hash_attrs),
    .infer = infer_hash,
    .gradient = wf_gradient_of_entries,
    .work = wf_work_itemized,
    .run = run_hash,
};

// ---- bucketize

// Entry i goes by row i mod `columns` of the boundaries, which holds `cuts` of them.
static wf_error *find_buckets(wf_run *run, const float *boundaries, size_t columns, size_t cuts) {
    WF_TRY(wf_run_alloc_entries(run, 0));
    const float *x = run->inputs[0]->data;
    int64_t *out = run->outputs[0].data;
    for (size_t row = 0, count = wf_value_entries(run->inputs[0]); row < count; row += columns)
        for (size_t c = 0; c < columns; c++)
            out[row + c] = (int64_t)wf_bucket_of(boundaries + c * cuts, cuts, x[row + c]);
    return NULL;
}

typedef struct {
    const wf_json *json;
    wf_value boundaries;
} bucketize_attrs;

static wf_error *infer_bucketize(wf_node *node, wf_arena *arena) {
    bucketize_attrs *attrs = node->attrs;
    const wf_value *list = &attrs->boundaries;
    WF_TRY(wf_read_elements("boundaries", attrs->json, WF_FLOAT32, 1, arena, &attrs->boundaries));
    const float *boundaries = list->data;
    for (size_t i = 1; i < wf_value_count(list); i++)
        if (boundaries[i] < boundaries[i - 1])
            return wf_fail(WF_BAD_GRAPH, "\"boundaries\" must ascend, but %s follows %s",
                           wf_element_text(WF_FLOAT32, wf_element_at(list, i)).text,
                           wf_element_text(WF_FLOAT32, wf_element_at(list, i - 1)).text);
    wf_infer_entries(node, 0, WF_INT64);
    return NULL;
}

static wf_error *run_bucketize(wf_run *run) {
    const bucketize_attrs *attrs = run->node->attrs;
    return find_buckets(run, attrs->boundaries.data, 1, wf_value_count(&attrs->boundaries));
}

static const wf_op bucketize_op = {
    .name = "bucketize",
    .family = "Features",
    .doc = "How many of the `boundaries` are at most x, as int64. The input may be sparse.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT | WF_TAKES_SPARSE, WF_ONE}),
    .attrs =
        (const wf_field[]){
            WF_FIELD_AS("boundaries", bucketize_attrs, json, JSON, "A list of ascending numbers.",
                        .required = true),
            {0},
        },
    .attrs_size = sizeof(bucketize_attrs),
    .infer = infer_bucketize,
    .gradient = wf_gradient_of_entries,
    .run = run_bucketize,
};

// ---- quantile_bucketize

typedef struct {
    int64_t buckets;
    size_t columns;
} quantile_attrs;

typedef struct {
    wf_statistics statistics; // boundaries
    wf_sketch *sketches;
    size_t sketch_count;
} quantiles;

static const char saved_part[] = "boundaries";

static wf_shape table_shape(const wf_node *node) {
    const quantile_attrs *attrs = node->attrs;
    return WF_SHAPE((int64_t)attrs->columns, attrs->buckets - 1);
}

static wf_error *infer_quantiles(wf_node *node, wf_arena *arena) {
    (void)arena;
    quantile_attrs *attrs = node->attrs;
    if (attrs->buckets > WF_SKETCH_WIDTH)
        return wf_fail(WF_BAD_GRAPH, "\"buckets\" is past the limit of %d", WF_SKETCH_WIDTH);
    wf_infer_entries(node, 0, WF_INT64);
    return wf_statistics_infer(node, &attrs->columns);
}

static wf_error *create_quantiles(void *state, const wf_node *node, const wf_environment *env,
                                  const wf_tensor_file *saved) {
    (void)env;
    quantiles *q = state;
    const quantile_attrs *attrs = node->attrs;
    wf_shape shape = table_shape(node);
    WF_TRY(WF_NEW(&q->sketches, attrs->columns));
    q->sketch_count = attrs->columns;
    return wf_statistics_create(&q->statistics, node, saved_part, &shape, saved);
}

static void empty_sketches(const quantiles *q) {
    for (size_t c = 0; c < q->sketch_count; c++)
        wf_sketch_free(&q->sketches[c]);
}

static void destroy_quantiles(void *state) {
    const quantiles *q = state;
    empty_sketches(q);
    wf_free(q->sketches);
    wf_free(q->statistics.table);
}

static wf_error *save_quantiles(const void *state, const wf_node *node, wf_tensor_writer *writer) {
    wf_shape shape = table_shape(node);
    return wf_statistics_save(state, node, saved_part, &shape, writer);
}

static wf_error *begin_fit(void *state, const wf_node *node) {
    (void)node;
    empty_sketches(state);
    return NULL;
}

static wf_error *add_to_fit(void *state, const wf_node *node, const wf_value *batch) {
    (void)node;
    const quantiles *q = state;
    const float *x = batch->data;
    size_t count = wf_value_count(batch);
    WF_TRY(wf_statistics_check_batch(batch));
    for (size_t c = 0; c < q->sketch_count; c++)
        for (size_t i = c; i < count; i += q->sketch_count)
            WF_TRY(wf_sketch_add(&q->sketches[c], x[i]));
    return NULL;
}

static wf_error *finish_fit(void *state, const wf_node *node) {
    quantiles *q = state;
    size_t buckets = (size_t)((const quantile_attrs *)node->attrs)->buckets;
    WF_TRY(wf_statistics_check_rows(q->sketches[0].count));
    for (size_t c = 0; c < q->sketch_count; c++)
        wf_sketch_cut(&q->sketches[c], buckets, q->statistics.table + c * (buckets - 1));
    empty_sketches(q);
    q->statistics.ready = true;
    return NULL;
}

static wf_error *run_quantiles(wf_run *run) {
    const wf_statistics *statistics = run->state;
    const quantile_attrs *attrs = run->node->attrs;
    WF_TRY(wf_statistics_check_ready(statistics));
    return find_buckets(run, statistics->table, attrs->columns, (size_t)attrs->buckets - 1);
}

static const wf_op quantile_op = {
    .name = "quantile_bucketize",
    .state_attrs = WF_NAMES("buckets"),
    .family = "Features",
    .doc = "As `bucketize`, with boundaries for each column of the last axis that share the rows "
           "out evenly. They are fitted to the input in one pass before first use.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs =
        (const wf_field[]){
            WF_FIELD(quantile_attrs, buckets, COUNT, "How many each column has; at most 4096.",
                     .required = true),
            {0},
        },
    .attrs_size = sizeof(quantile_attrs),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_quantiles,
    .run = run_quantiles,
    .state =
        &(const wf_state_def){
            .size = sizeof(quantiles),
            .create = create_quantiles,
            .destroy = destroy_quantiles,
            .save = save_quantiles,
            .fit = &(const wf_fit_def){wf_statistics_pending, begin_fit, add_to_fit, finish_fit},
        },
    .state_is_fixed = wf_state_always_fixed,
};

const wf_op *const wf_bucket_ops[] = {&hash_op, &bucketize_op, &quantile_op, NULL};
