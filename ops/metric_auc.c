// auc and grouped_auc. Their values take a pass over all that they hold, which a training step must
// not pay for, so a run computes one only if it is wanted.
#include "backends/cpu/auc.h"
#include "backends/cpu/grouped_auc.h"
#include "base/hash.h"
#include "ops/metric_rules.h"
#include "ops/registry.h"
#include "runtime/state.h"

enum { SCORE = WF_METRIC_PREDICTION, LABEL = WF_METRIC_LABEL, GROUP };

static wf_error *read_scored_labels(const wf_run *run, const float **labels) {
    WF_TRY(wf_metric_match_label(run->node, wf_run_shape(run, SCORE), wf_run_shape(run, LABEL)));
    WF_TRY(wf_metric_read_labels(run, labels));
    WF_TRY(wf_check_binary_labels(*labels, wf_run_shape(run, LABEL)));
    return wf_metric_check_predictions(run);
}

// ---- auc. Its run leaves the batch's description in scratch->data.

static wf_error *infer_auc(wf_node *node, wf_arena *arena) {
    (void)arena;
    WF_TRY(wf_metric_match_label(node, wf_input_shape(node, SCORE), wf_input_shape(node, LABEL)));
    return wf_metric_infer_weighted(node);
}

static wf_error *run_auc(wf_run *run) {
    WF_TRY(wf_buffer_reserve(&run->scratch->data, 1, sizeof(wf_auc_batch)));
    wf_auc_batch *batch = run->scratch->data.data;
    batch->scores = run->inputs[SCORE]->data;
    batch->count = wf_value_count(run->inputs[SCORE]);
    WF_TRY(read_scored_labels(run, &batch->labels));
    WF_TRY(wf_metric_read_weights(run, &batch->weights));
    if (!run->wanted[0])
        return NULL;
    double value = 0;
    WF_TRY(wf_auc_preview(run->local, batch, &run->scratch->extra, &value));
    return wf_metric_output(run, value);
}

static wf_error *reserve_auc(wf_run *run) {
    return wf_auc_reserve(run->local, run->node->input_count > WF_METRIC_WEIGHT);
}

static void commit_auc(wf_run *run) {
    wf_auc_add(run->local, run->scratch->data.data);
}

static double auc_metric(void *local) {
    return wf_auc_value(local);
}

static void destroy_auc(void *local) {
    wf_auc_free(local);
}

static const wf_state_def auc_state = {.size = sizeof(wf_auc), .destroy = destroy_auc};

static const wf_op auc_op = {
    .name = "auc",
    .family = "Metrics",
    .doc = "The area under the ROC curve over all runs so far, this one included, or null while "
           "only one class has been seen. Scores may have any scale, and ties count half. The "
           "label has the score's shape and lies in [0, 1]. The weight broadcasts to that shape, "
           "and is finite and not negative. The value is the same however rows are batched. It is "
           "exact up to 131,072 distinct scores; past that, the closest scores count as ties, "
           "which keeps it within 8 MiB, or 9 with weights.",
    .inputs = WF_METRIC_INPUTS("score"),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_auc,
    .run = run_auc,
    .reserve = reserve_auc,
    .commit = commit_auc,
    .local = &auc_state,
    .metric = auc_metric,
    .better = WF_BETTER_HIGHER,
};

// ---- grouped_auc. Its run leaves the batch's rows in scratch->data.

static wf_error *match_group(const wf_shape *group, const wf_shape *score) {
    bool fits = true;
    for (int axis = 0; fits && axis < WF_MAX(group->rank, score->rank); axis++) {
        int64_t dim = axis < score->rank ? score->dims[axis] : 1;
        fits = wf_dim_merge(&dim, axis < group->rank ? group->dims[axis] : 1);
    }
    if (fits)
        return NULL;
    return wf_fail(WF_BAD_DATA, "the score is %s but the group is %s; each score needs one group",
                   wf_shape_text(score).text, wf_shape_text(group).text);
}

static wf_error *infer_grouped_auc(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_node_set_output(node, WF_FLOAT32, &WF_SCALAR);
    WF_TRY(wf_metric_match_label(node, wf_input_shape(node, SCORE), wf_input_shape(node, LABEL)));
    return match_group(wf_input_shape(node, GROUP), wf_input_shape(node, SCORE));
}

static wf_error *check_bags_of_one(const wf_value *group) {
    size_t bags = group->type.kind == WF_SPARSE ? wf_value_count(group) : 0;
    for (size_t i = 0; i < bags; i++) {
        int32_t entries = group->offsets[i + 1] - group->offsets[i];
        if (entries != 1)
            return wf_error_set_row(
                wf_fail(WF_BAD_DATA,
                        "the group's bag %zu of the batch has %d entries, and needs one", i,
                        (int)entries),
                wf_row_of_element(&group->type.shape, i));
    }
    return NULL;
}

static uint64_t group_key(const wf_value *group, size_t i) {
    if (group->type.dtype == WF_ID)
        return ((const uint64_t *)group->data)[i];
    if (group->type.dtype == WF_STRING) {
        const wf_string *text = (const wf_string *)group->data + i;
        return wf_hash_bytes(text->bytes, text->size, 0);
    }
    if (group->type.dtype == WF_ID128)
        return wf_hash_bytes((const uint64_t *)group->data + 2 * i, 2 * sizeof(uint64_t), 0);
    return (uint64_t)wf_integer_at(group, i);
}

static wf_error *run_grouped_auc(wf_run *run) {
    const wf_value *group = run->inputs[GROUP];
    const float *scores = run->inputs[SCORE]->data;
    const float *labels = NULL;
    WF_TRY(read_scored_labels(run, &labels));
    WF_TRY(match_group(&group->type.shape, wf_run_shape(run, SCORE)));
    WF_TRY(check_bags_of_one(group));
    size_t count = wf_value_count(group);
    WF_TRY(wf_buffer_reserve(&run->scratch->data, count, sizeof(wf_grouped_row)));
    wf_grouped_row *rows = run->scratch->data.data;
    for (size_t i = 0; i < count; i++)
        rows[i] = (wf_grouped_row){group_key(group, i), scores[i], labels[i]};
    if (!run->wanted[0])
        return NULL;
    double value = 0;
    WF_TRY(wf_grouped_auc_preview(run->local, rows, count, &run->scratch->extra, &value));
    return wf_metric_output(run, value);
}

static wf_error *reserve_grouped_auc(wf_run *run) {
    return wf_grouped_auc_reserve(run->local, wf_value_count(run->inputs[SCORE]));
}

static void commit_grouped_auc(wf_run *run) {
    wf_grouped_auc_add(run->local, run->scratch->data.data, wf_value_count(run->inputs[SCORE]));
    if (run->wanted[0])
        wf_grouped_auc_settle(run->local);
}

static double grouped_auc_metric(void *local) {
    return wf_grouped_auc_value(local);
}

static void destroy_grouped_auc(void *local) {
    wf_grouped_auc_free(local);
}

static const wf_state_def grouped_auc_state = {.size = sizeof(wf_grouped_auc),
                                               .destroy = destroy_grouped_auc};

static const wf_op grouped_auc_op = {
    .name = "grouped_auc",
    .family = "Metrics",
    .doc =
        "The mean of the exact AUCs of groups of rows, such as each user's, weighted by their "
        "rows, over all runs so far. Groups with one class do not count, and it is null until "
        "one has both. The group holds an id, integer or string for each score, dense or in bags "
        "of one, and a group's rows may lie anywhere. It keeps every row, in 16 bytes and up to "
        "as much again for sorting.",
    .inputs = WF_INPUTS({"score", WF_TAKES_FLOAT, WF_ONE}, {"label", WF_TAKES_NUMBER, WF_ONE},
                        {"group", WF_TAKES_IDS | WF_TAKES_OTHER | WF_TAKES_SPARSE, WF_ONE}),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_grouped_auc,
    .run = run_grouped_auc,
    .reserve = reserve_grouped_auc,
    .commit = commit_grouped_auc,
    .local = &grouped_auc_state,
    .metric = grouped_auc_metric,
    .better = WF_BETTER_HIGHER,
};

const wf_op *const wf_auc_ops[] = {&auc_op, &grouped_auc_op, NULL};
