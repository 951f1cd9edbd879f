#include "ops/metric_rules.h"

#include <math.h>

#include "base/number.h"

wf_error *wf_metric_match_label(const wf_node *node, const wf_shape *prediction,
                                const wf_shape *label) {
    wf_shape shape = *prediction;
    return wf_match_label_shape(node->op->inputs[WF_METRIC_PREDICTION].name, &shape, label);
}

static wf_error *match_weight(const wf_shape *weight, const wf_shape *label) {
    WF_TRY(wf_check_rows_line_up(weight, label));
    bool fits = weight->rank <= label->rank;
    for (int axis = 0; fits && axis < weight->rank; axis++) {
        int64_t dim = label->dims[label->rank - weight->rank + axis];
        fits = weight->dims[axis] == 1 || wf_dim_merge(&dim, weight->dims[axis]);
    }
    if (fits)
        return NULL;
    return wf_fail(WF_BAD_DATA, "the weight is %s, which does not broadcast to the label's %s",
                   wf_shape_text(weight).text, wf_shape_text(label).text);
}

wf_error *wf_metric_infer_weighted(wf_node *node) {
    wf_node_set_output(node, WF_FLOAT32, &WF_SCALAR);
    if (node->input_count <= WF_METRIC_WEIGHT)
        return NULL;
    return match_weight(wf_input_shape(node, WF_METRIC_WEIGHT),
                        wf_input_shape(node, WF_METRIC_LABEL));
}

wf_error *wf_metric_read_labels(const wf_run *run, const float **labels) {
    const void *data = NULL;
    WF_TRY(wf_run_input_as(run, WF_METRIC_LABEL, WF_FLOAT32, &run->scratch->positions, &data));
    *labels = data;
    return NULL;
}

wf_error *wf_metric_read_weights(const wf_run *run, const float **weights) {
    *weights = NULL;
    if (run->node->input_count <= WF_METRIC_WEIGHT)
        return NULL;
    const wf_shape *own = wf_run_shape(run, WF_METRIC_WEIGHT);
    const wf_shape *shape = wf_run_shape(run, WF_METRIC_LABEL);
    WF_TRY(match_weight(own, shape));
    const void *data = NULL;
    WF_TRY(wf_run_input_as(run, WF_METRIC_WEIGHT, WF_FLOAT32, &run->scratch->offsets, &data));
    const float *given = data;
    for (size_t i = 0, count = wf_shape_count(own); i < count; i++)
        if (!isfinite(given[i]) || given[i] < 0)
            return wf_metric_refuse(run, WF_METRIC_WEIGHT, given, i, "is negative or not finite");
    WF_TRY(wf_buffer_reserve(&run->scratch->weights, wf_shape_count(shape), sizeof(float)));
    float *each = run->scratch->weights.data;
    wf_fill_floats(each, wf_shape_count(shape), 1);
    wf_tensor_binary(wf_run_cpu(run), WF_MUL, WF_FLOAT32, (wf_operand){each, shape},
                     (wf_operand){given, own}, each, shape);
    *weights = each;
    return NULL;
}

wf_error *wf_metric_check_predictions(const wf_run *run) {
    const float *predictions = run->inputs[WF_METRIC_PREDICTION]->data;
    size_t count = wf_value_count(run->inputs[WF_METRIC_PREDICTION]);
    if (wf_all_finite(run->env->cpu, predictions, count))
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (isnan(predictions[i]))
            return wf_fail(WF_NOT_FINITE, "the %s is NaN (element %zu of the batch)",
                           run->node->op->inputs[WF_METRIC_PREDICTION].name, i);
    return NULL;
}

wf_error *wf_metric_refuse(const wf_run *run, size_t input, const float *values, size_t element,
                           const char *problem) {
    char text[WF_NUMBER_TEXT_SIZE];
    wf_format_float(values[element], text);
    wf_error *error = wf_fail(WF_BAD_DATA, "%s %s (element %zu of the batch) %s",
                              run->node->op->inputs[input].name, text, element, problem);
    return wf_error_set_row(error, wf_row_of_element(wf_run_shape(run, input), element));
}

wf_error *wf_metric_output(wf_run *run, double value) {
    WF_TRY(wf_run_alloc(run, 0, &WF_SCALAR));
    *(float *)run->outputs[0].data = (float)value;
    return NULL;
}
