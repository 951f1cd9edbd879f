// normalize.
#include <math.h>

#include "backends/cpu/norm.h"
#include "ops/dense_rules.h"
#include "ops/entries.h"
#include "ops/registry.h"
#include "ops/statistics.h"

typedef struct {
    const wf_json *mean_json, *variance_json;
    wf_value mean, variance;
    size_t columns;
} normalize_attrs;

typedef struct {
    double mean, squares; // the latter about the mean
} running_moments;

typedef struct {
    wf_statistics statistics; // wf_moments
    running_moments *running;
    uint64_t rows;
} normalizer;

static const char saved_part[] = "moments";

static wf_shape table_shape(const wf_node *node) {
    const normalize_attrs *attrs = node->attrs;
    return WF_SHAPE((int64_t)attrs->columns, 2);
}

static float given_at(const wf_value *given, size_t column) {
    return ((const float *)given->data)[wf_value_count(given) == 1 ? 0 : column];
}

static wf_error *check_columns(size_t columns, const wf_shape *shape) {
    int64_t last = shape->rank ? shape->dims[shape->rank - 1] : 1;
    if (columns == 1 || wf_dim_merge(&last, (int64_t)columns))
        return NULL;
    return wf_fail(WF_BAD_DATA, "there are statistics for %zu columns, but the input has shape %s",
                   columns, wf_shape_text(shape).text);
}

static wf_error *read_given(normalize_attrs *attrs, wf_arena *arena) {
    WF_TRY(wf_read_elements("mean", attrs->mean_json, WF_FLOAT32, WF_RUNTIME_DIM, arena,
                            &attrs->mean));
    WF_TRY(wf_read_elements("variance", attrs->variance_json, WF_FLOAT32, WF_RUNTIME_DIM, arena,
                            &attrs->variance));
    size_t means = wf_value_count(&attrs->mean);
    size_t variances = wf_value_count(&attrs->variance);
    attrs->columns = means == 1 ? variances : means;
    if (variances != 1 && variances != attrs->columns)
        return wf_fail(WF_BAD_GRAPH, "there are %zu means but %zu variances", means, variances);
    for (size_t column = 0; column < variances; column++)
        if (given_at(&attrs->variance, column) < 0)
            return wf_fail(WF_BAD_GRAPH, "\"variance\" cannot be negative");
    return NULL;
}

static wf_error *infer_normalize(wf_node *node, wf_arena *arena) {
    normalize_attrs *attrs = node->attrs;
    if (!attrs->mean_json != !attrs->variance_json)
        return wf_fail(WF_BAD_GRAPH, "give both \"mean\" and \"variance\", or neither to fit them");
    WF_TRY(attrs->mean_json ? read_given(attrs, arena)
                            : wf_statistics_infer(node, &attrs->columns));
    WF_TRY(check_columns(attrs->columns, wf_input_shape(node, 0)));
    return wf_infer_same_type(node, arena);
}

// A constant column is only shifted, so that another value there later stays of ordinary size.
static wf_moments make_moments(double mean, double variance) {
    float deviation = (float)sqrt(variance);
    return (wf_moments){(float)mean, isnormal(deviation) ? deviation : 1};
}

static wf_error *create_normalizer(void *state, const wf_node *node, const wf_environment *env,
                                   const wf_tensor_file *saved) {
    (void)env;
    normalizer *n = state;
    const normalize_attrs *attrs = node->attrs;
    wf_shape shape = table_shape(node);
    if (!attrs->mean_json) {
        WF_TRY(WF_NEW(&n->running, attrs->columns));
        return wf_statistics_create(&n->statistics, node, saved_part, &shape, saved);
    }
    WF_TRY(wf_statistics_create(&n->statistics, node, saved_part, &shape, NULL));
    wf_moments *table = (wf_moments *)n->statistics.table;
    for (size_t c = 0; c < attrs->columns; c++)
        table[c] = make_moments(given_at(&attrs->mean, c), given_at(&attrs->variance, c));
    n->statistics.ready = true;
    return NULL;
}

static void destroy_normalizer(void *state) {
    const normalizer *n = state;
    wf_free(n->statistics.table);
    wf_free(n->running);
}

static wf_error *save_normalizer(const void *state, const wf_node *node, wf_tensor_writer *writer) {
    wf_shape shape = table_shape(node);
    return wf_statistics_save(state, node, saved_part, &shape, writer);
}

static wf_error *begin_fit(void *state, const wf_node *node) {
    normalizer *n = state;
    const normalize_attrs *attrs = node->attrs;
    memset(n->running, 0, attrs->columns * sizeof *n->running);
    n->rows = 0;
    return NULL;
}

// Welford's update, a row at a time, so that batches leave no trace.
static wf_error *add_to_fit(void *state, const wf_node *node, const wf_value *batch) {
    normalizer *n = state;
    size_t columns = ((const normalize_attrs *)node->attrs)->columns;
    const float *end = (const float *)batch->data + wf_value_count(batch);
    WF_TRY(wf_statistics_check_batch(batch));
    for (const float *x = batch->data; x < end; x += columns) {
        double share = 1 / (double)++n->rows;
        for (size_t c = 0; c < columns; c++) {
            running_moments *running = &n->running[c];
            double excess = x[c] - running->mean;
            running->mean += excess * share;
            running->squares += excess * (x[c] - running->mean);
        }
    }
    return NULL;
}

static wf_error *finish_fit(void *state, const wf_node *node) {
    normalizer *n = state;
    const normalize_attrs *attrs = node->attrs;
    wf_moments *table = (wf_moments *)n->statistics.table;
    WF_TRY(wf_statistics_check_rows(n->rows));
    for (size_t c = 0; c < attrs->columns; c++)
        table[c] = make_moments(n->running[c].mean, n->running[c].squares / (double)n->rows);
    n->statistics.ready = true;
    return NULL;
}

static wf_error *rescale(wf_run *run, bool shift) {
    const wf_statistics *statistics = run->state;
    size_t columns = ((const normalize_attrs *)run->node->origin->attrs)->columns;
    WF_TRY(wf_statistics_check_ready(statistics));
    WF_TRY(check_columns(columns, wf_run_shape(run, 0)));
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, 0)));
    wf_extent extent = {wf_value_count(run->inputs[0]) / WF_MAX(columns, 1), columns};
    WF_COMPUTE(run, rescale, extent, (const wf_moments *)statistics->table, shift,
               run->inputs[0]->data, run->outputs[0].data);
    return NULL;
}

static wf_error *run_normalize(wf_run *run) {
    return rescale(run, true);
}

static wf_error *run_backward(wf_run *run) {
    return rescale(run, false);
}

static const wf_op backward_op = {
    .name = "normalize_gradient",
    .inputs = WF_INPUTS({"upstream", WF_TAKES_FLOAT, WF_ONE}),
    .infer = wf_infer_same_type,
    .run = run_backward,
    .gpu = &wf_gpu_plain,
};

static wf_port normalize_gradient(wf_builder *builder, const wf_node *node, size_t input,
                                  wf_port upstream) {
    (void)node, (void)input;
    // It reads its origin's statistics, so it must not merge with another's.
    return wf_emit_own(builder, &backward_op, NULL, WF_PORTS(upstream));
}

static const wf_op normalize_op = {
    .name = "normalize",
    .state_attrs = WF_NAMES("mean", "variance"),
    .family = "Features",
    .doc = "(x - mean) / √variance, for each column of the last axis. Unless they are given, both "
           "are fitted to the input in one pass before first use. A column whose variance is 0 is "
           "only shifted.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs =
        (const wf_field[]){
            WF_FIELD_AS("mean", normalize_attrs, mean_json, JSON,
                        "One number, or a list with one for each column."),
            WF_FIELD_AS("variance", normalize_attrs, variance_json, JSON, "Likewise."),
            {0},
        },
    .attrs_size = sizeof(normalize_attrs),
    .infer = infer_normalize,
    .gradient = normalize_gradient,
    .run = run_normalize,
    .gpu = &wf_gpu_plain,
    .state =
        &(const wf_state_def){
            .size = sizeof(normalizer),
            .create = create_normalizer,
            .destroy = destroy_normalizer,
            .save = save_normalizer,
            .fit = &(const wf_fit_def){wf_statistics_pending, begin_fit, add_to_fit, finish_fit},
        },
    .state_is_fixed = wf_state_always_fixed,
};

const wf_op *const wf_normalize_ops[] = {&normalize_op, NULL};
