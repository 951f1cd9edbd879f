// auc.
#include <math.h>

#include "backends/cpu/auc.h"
#include "ops/dense_rules.h"
#include "ops/registry.h"
#include "runtime/state.h"

enum { SCORE, LABEL };

static wf_error *infer_auc(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_node_set_output(node, WF_FLOAT32, &WF_SCALAR);
    wf_shape shape = *wf_input_shape(node, SCORE);
    return wf_match_label_shape("score", &shape, wf_input_shape(node, LABEL));
}

// Integer labels are where run_auc converted them.
static wf_auc_batch batch_of(const wf_run *run) {
    const wf_value *label = run->inputs[LABEL];
    return (wf_auc_batch){
        .scores = run->inputs[SCORE]->data,
        .labels = label->type.dtype == WF_FLOAT32 ? label->data : run->scratch->weights.data,
        .count = wf_value_count(label),
    };
}

static wf_error *check_scores(const wf_run *run, const wf_auc_batch *batch) {
    if (run->env->cpu->all_finite(batch->scores, batch->count))
        return NULL;
    for (size_t i = 0; i < batch->count; i++)
        if (isnan(batch->scores[i]))
            return wf_fail(WF_NOT_FINITE, "the score is NaN (element %zu of the batch)", i);
    return NULL;
}

static wf_error *run_auc(wf_run *run) {
    wf_shape shape = *wf_run_shape(run, SCORE);
    WF_TRY(wf_match_label_shape("score", &shape, wf_run_shape(run, LABEL)));
    const void *labels = NULL;
    WF_TRY(wf_run_input_as(run, LABEL, WF_FLOAT32, &run->scratch->weights, &labels));
    wf_auc_batch batch = batch_of(run);
    WF_TRY(wf_check_binary_labels(labels, &shape));
    WF_TRY(check_scores(run, &batch));
    // The value takes a pass over every bucket, which a training step must not pay for.
    if (!run->wanted[0])
        return NULL;
    double value = 0;
    WF_TRY(wf_auc_preview(run->local, &batch, &run->scratch->data, &value));
    WF_TRY(wf_run_alloc(run, 0, &WF_SCALAR));
    *(float *)run->outputs[0].data = (float)value;
    return NULL;
}

static wf_error *reserve_auc(wf_run *run) {
    return wf_auc_reserve(run->local);
}

static void commit_auc(wf_run *run) {
    wf_auc_batch batch = batch_of(run);
    wf_auc_add(run->local, &batch);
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
           "label has the score's shape and lies in [0, 1]. The value is the same however rows "
           "are ordered or batched. It is exact up to 131,072 distinct scores; past that, the "
           "closest scores count as ties, which keeps it within 8 MiB.",
    .inputs = WF_INPUTS({"score", WF_TAKES_FLOAT, WF_ONE}, {"label", WF_TAKES_NUMBER, WF_ONE}),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_auc,
    .run = run_auc,
    .reserve = reserve_auc,
    .commit = commit_auc,
    .local = &auc_state,
    .metric = auc_metric,
};

const wf_op *const wf_metric_ops[] = {&auc_op, NULL};
