// What the metrics share: their first inputs are a prediction and a label, and the third is
// usually a weight.
#ifndef WF_OPS_METRIC_RULES_H
#define WF_OPS_METRIC_RULES_H

#include "ops/dense_rules.h"

enum { WF_METRIC_PREDICTION, WF_METRIC_LABEL, WF_METRIC_WEIGHT };

#define WF_METRIC_INPUTS(prediction)                                                               \
    WF_INPUTS({(prediction), WF_TAKES_FLOAT, WF_ONE}, {"label", WF_TAKES_NUMBER, WF_ONE},          \
              {"weight", WF_TAKES_NUMBER, WF_OPTIONAL})

// Checks that the label has the prediction's shape.
wf_error *wf_metric_match_label(const wf_node *node, const wf_shape *prediction,
                                const wf_shape *label);
// Sets the output's type, and checks the weight's shape if there is one.
wf_error *wf_metric_infer_weighted(wf_node *node);

// The label as floats, in place or in scratch->positions.
wf_error *wf_metric_read_labels(const wf_run *run, const float **labels);
// Checks the weights, and puts one for each label in scratch->weights. NULL without that input.
wf_error *wf_metric_read_weights(const wf_run *run, const float **weights);

// Fails if a prediction is NaN.
wf_error *wf_metric_check_predictions(const wf_run *run);
// An error that names an element of an input, whose `values` are floats, and its row.
WF_FAILS wf_error *wf_metric_refuse(const wf_run *run, size_t input, const float *values,
                                    size_t element, const char *problem);

wf_error *wf_metric_output(wf_run *run, double value);

#endif
