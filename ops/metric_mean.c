// The metrics that are a ratio of two sums. Rows are added one by one to the sums so far, so where
// batches end changes no bit.
#include <math.h>

#include "backends/cpu/loss.h"
#include "ops/metric_rules.h"
#include "ops/registry.h"
#include "runtime/state.h"

enum { PREDICTION = WF_METRIC_PREDICTION, LABEL = WF_METRIC_LABEL };

typedef struct {
    double numerator, denominator;
} ratio;

typedef struct {
    float threshold, epsilon;
} mean_attrs;

typedef struct {
    const float *predictions, *labels, *weights;
    size_t count; // of labels
    ratio sums;
} tally;

static void add_row(tally *batch, size_t i, double numerator, double denominator) {
    double weight = batch->weights ? batch->weights[i] : 1;
    if (weight > 0) { // An infinite term without weight adds nothing.
        batch->sums.numerator += weight * numerator;
        batch->sums.denominator += weight * denominator;
    }
}

static double quotient(void *local) {
    const ratio *sums = local;
    return sums->denominator != 0 ? sums->numerator / sums->denominator : NAN;
}

static double root_of_quotient(void *local) {
    return sqrt(quotient(local));
}

// Leaves the new sums in scratch->data, for commit.
static wf_error *run_ratio(wf_run *run, wf_error *(*add_rows)(const wf_run *run, tally *batch)) {
    tally batch = {.predictions = run->inputs[PREDICTION]->data,
                   .count = wf_value_count(run->inputs[LABEL]),
                   .sums = *(const ratio *)run->local};
    WF_TRY(wf_metric_read_labels(run, &batch.labels));
    WF_TRY(wf_metric_read_weights(run, &batch.weights));
    WF_TRY(wf_metric_check_predictions(run));
    WF_TRY(add_rows(run, &batch));
    WF_TRY(wf_buffer_reserve(&run->scratch->data, 1, sizeof(ratio)));
    *(ratio *)run->scratch->data.data = batch.sums;
    return run->wanted[0] ? wf_metric_output(run, run->node->op->metric(&batch.sums)) : NULL;
}

static void commit_ratio(wf_run *run) {
    *(ratio *)run->local = *(const ratio *)run->scratch->data.data;
}

static wf_error *infer_pairs(wf_node *node, wf_arena *arena) {
    (void)arena;
    WF_TRY(
        wf_metric_match_label(node, wf_input_shape(node, PREDICTION), wf_input_shape(node, LABEL)));
    return wf_metric_infer_weighted(node);
}

static wf_error *check_pairs(const wf_run *run, const tally *batch) {
    WF_TRY(
        wf_metric_match_label(run->node, wf_run_shape(run, PREDICTION), wf_run_shape(run, LABEL)));
    for (size_t i = 0; i < batch->count; i++)
        if (!isfinite(batch->labels[i]))
            return wf_metric_refuse(run, LABEL, batch->labels, i, "is not finite");
    return NULL;
}

static wf_error *check_binary_pairs(const wf_run *run, const tally *batch) {
    WF_TRY(check_pairs(run, batch));
    return wf_check_binary_labels(batch->labels, wf_run_shape(run, LABEL));
}

// ---- calibration, rmse and mean_log_loss

static wf_error *add_totals(const wf_run *run, tally *batch) {
    WF_TRY(check_pairs(run, batch));
    for (size_t i = 0; i < batch->count; i++)
        add_row(batch, i, batch->predictions[i], batch->labels[i]);
    return NULL;
}

static wf_error *run_calibration(wf_run *run) {
    return run_ratio(run, add_totals);
}

static wf_error *add_squares(const wf_run *run, tally *batch) {
    WF_TRY(check_pairs(run, batch));
    for (size_t i = 0; i < batch->count; i++) {
        double miss = (double)batch->predictions[i] - batch->labels[i];
        add_row(batch, i, miss * miss, 1);
    }
    return NULL;
}

static wf_error *run_rmse(wf_run *run) {
    return run_ratio(run, add_squares);
}

static double surprise(double share, double probability, double epsilon) {
    return share > 0 ? -share * log(WF_MAX(probability, epsilon)) : 0;
}

static wf_error *add_log_losses(const wf_run *run, tally *batch) {
    const mean_attrs *attrs = run->node->attrs;
    WF_TRY(check_binary_pairs(run, batch));
    size_t bad = wf_find_outside_unit_range(batch->predictions, batch->count);
    if (bad < batch->count)
        return wf_metric_refuse(run, PREDICTION, batch->predictions, bad,
                                "is outside [0, 1]; logits need a sigmoid first");
    for (size_t i = 0; i < batch->count; i++) {
        double label = batch->labels[i];
        double yes = batch->predictions[i];
        add_row(batch, i,
                surprise(label, yes, attrs->epsilon) + surprise(1 - label, 1 - yes, attrs->epsilon),
                1);
    }
    return NULL;
}

static wf_error *run_mean_log_loss(wf_run *run) {
    return run_ratio(run, add_log_losses);
}

// ---- accuracy

// Whether the prediction's last axis may hold classes, of which each label names one.
static bool has_classes(const wf_shape *prediction, const wf_shape *label) {
    int last = prediction->rank - 1;
    if (last < 0 || prediction->dims[last] == 0 || prediction->dims[last] == 1)
        return false;
    wf_shape rows = *prediction;
    rows.dims[last] = 1;
    if (last == 0 || label->rank != prediction->rank)
        rows.rank = last;
    return wf_shape_compatible(&rows, label);
}

static wf_error *infer_accuracy(wf_node *node, wf_arena *arena) {
    if (has_classes(wf_input_shape(node, PREDICTION), wf_input_shape(node, LABEL)))
        return wf_metric_infer_weighted(node);
    return infer_pairs(node, arena);
}

static size_t place_of_largest(const float *x, size_t count) {
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        best = x[i] > x[best] ? i : best;
    return best;
}

static wf_error *add_class_hits(const wf_run *run, tally *batch) {
    const wf_shape *shape = wf_run_shape(run, PREDICTION);
    size_t classes = (size_t)shape->dims[shape->rank - 1];
    for (size_t i = 0; i < batch->count; i++) {
        float label = batch->labels[i];
        if (label != floorf(label) || label < 0 || (double)label >= (double)classes)
            return wf_metric_refuse(
                run, LABEL, batch->labels, i,
                "is not the number, from 0, of one of the prediction's classes");
        add_row(batch, i,
                place_of_largest(batch->predictions + i * classes, classes) == (size_t)label, 1);
    }
    return NULL;
}

static wf_error *add_hits(const wf_run *run, tally *batch) {
    const mean_attrs *attrs = run->node->attrs;
    if (has_classes(wf_run_shape(run, PREDICTION), wf_run_shape(run, LABEL)))
        return add_class_hits(run, batch);
    WF_TRY(check_binary_pairs(run, batch));
    for (size_t i = 0; i < batch->count; i++) {
        double label = batch->labels[i];
        add_row(batch, i, batch->predictions[i] > attrs->threshold ? label : 1 - label, 1);
    }
    return NULL;
}

static wf_error *run_accuracy(wf_run *run) {
    return run_ratio(run, add_hits);
}

// ---- The ops

static const wf_state_def ratio_state = {.size = sizeof(ratio)};

#define RATIO_METRIC                                                                               \
    .family = "Metrics", .inputs = WF_METRIC_INPUTS("prediction"), .flags = WF_OP_STOPS_GRADIENT,  \
    .commit = commit_ratio, .local = &ratio_state

static const wf_op calibration_op = {
    RATIO_METRIC,
    .name = "calibration",
    .doc =
        "The sum of the predictions over the sum of the labels in all runs so far, or null while "
        "the labels sum to 0. It is 1 for a model that predicts as many clicks as there are. The "
        "label has the prediction's shape, and the weight is as in `auc`.",
    .infer = infer_pairs,
    .run = run_calibration,
    .metric = quotient,
};

static const wf_field accuracy_fields[] = {
    WF_FIELD(mean_attrs, threshold, FLOAT, "A prediction above this means 1. Use 0 for logits.",
             .fallback = "0.5"),
    {0},
};

static const wf_op accuracy_op = {
    RATIO_METRIC,
    .name = "accuracy",
    .doc =
        "The share of right predictions in all runs so far, or null before any. A label of the "
        "prediction's shape lies in [0, 1], and `threshold` decides. For a prediction [B, C] of "
        "two or more classes and a label [B] or [B, 1] of class numbers from 0, the first of the "
        "largest predictions decides. The weight is as in `auc`.",
    .attrs = accuracy_fields,
    .attrs_size = sizeof(mean_attrs),
    .infer = infer_accuracy,
    .run = run_accuracy,
    .metric = quotient,
    .better = WF_BETTER_HIGHER,
};

static const wf_op rmse_op = {
    RATIO_METRIC,
    .name = "rmse",
    .doc = "The root of the mean square of prediction - label in all runs so far, or null before "
           "any. The label has the prediction's shape, and the weight is as in `auc`.",
    .infer = infer_pairs,
    .run = run_rmse,
    .metric = root_of_quotient,
    .better = WF_BETTER_LOWER,
};

static const wf_field mean_log_loss_fields[] = {
    WF_FIELD(mean_attrs, epsilon, NON_NEGATIVE, "A class's probability counts as at least this.",
             .fallback = "1e-7"),
    {0},
};

static const wf_op mean_log_loss_op = {
    RATIO_METRIC,
    .name = "mean_log_loss",
    .doc = "The mean of -label log(p) - (1 - label) log(1 - p) in all runs so far, or null before "
           "any. The prediction is a probability, and the label and weight are as in `auc`. Unlike "
           "a loss, it divides by the sum of the weights.",
    .attrs = mean_log_loss_fields,
    .attrs_size = sizeof(mean_attrs),
    .infer = infer_pairs,
    .run = run_mean_log_loss,
    .metric = quotient,
    .better = WF_BETTER_LOWER,
};

const wf_op *const wf_mean_metric_ops[] = {&calibration_op, &accuracy_op, &rmse_op,
                                           &mean_log_loss_op, NULL};
