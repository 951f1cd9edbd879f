// The losses. They differ only in the arithmetic of one row, which is the back end's.
#include "ops/loss.h"

#include <inttypes.h>

#include "backends/cpu/loss.h"
#include "ops/dense_rules.h"
#include "ops/registry.h"

enum { PREDICTION, LABEL, WEIGHT };

typedef struct {
    wf_reduction reduction;
    float epsilon;
    wf_loss_kind kind; // from the op
    unsigned by;       // for a gradient: the input
} loss_attrs;

static const wf_field loss_fields[] = {WF_REDUCTION_FIELD(loss_attrs), {0}};

static const wf_field log_loss_fields[] = {
    WF_REDUCTION_FIELD(loss_attrs),
    WF_FIELD(loss_attrs, epsilon, NON_NEGATIVE, "Added inside both logarithms.",
             .fallback = "1e-7"),
    {0},
};

// ---- Shapes

// Where a loss covers a row of classes, `each` and `weight` end in an axis of 1 in their place, so
// that both broadcast to the prediction.
typedef struct {
    wf_shape prediction, each, weight, output;
} loss_shapes;

static bool is_sparse(const loss_attrs *attrs) {
    return attrs->kind == WF_SPARSE_SOFTMAX_CROSS_ENTROPY;
}

static bool has_classes(const loss_attrs *attrs) {
    return attrs->kind == WF_SOFTMAX_CROSS_ENTROPY || is_sparse(attrs);
}

// Checks that there is one label for each row of logits, and completes their shape from it.
static wf_error *match_class_labels(wf_shape *logits, const wf_shape *label) {
    WF_TRY(wf_check_least_rank("the prediction", logits, 1));
    int last = logits->rank - 1;
    wf_shape merged = *logits;
    int64_t one = 1;
    bool fits =
        label->rank == last || (label->rank == last + 1 && wf_dim_merge(&one, label->dims[last]));
    for (int axis = 0; fits && axis < last; axis++)
        fits = wf_dim_merge(&merged.dims[axis], label->dims[axis]);
    if (!fits)
        return wf_fail(WF_BAD_DATA,
                       "the logits are %s but the label is %s; it needs one class for each row",
                       wf_shape_text(logits).text, wf_shape_text(label).text);
    *logits = merged;
    return NULL;
}

static wf_error *fit_weight(const loss_attrs *attrs, const wf_shape *weight, const wf_shape *losses,
                            loss_shapes *shapes) {
    shapes->weight = *weight;
    if (has_classes(attrs) && weight->rank < shapes->each.rank)
        shapes->weight.dims[shapes->weight.rank++] = 1;
    if (shapes->weight.rank != shapes->each.rank)
        WF_TRY(wf_check_rows_line_up(weight, losses));
    if (wf_shape_broadcasts_to(&shapes->weight, &shapes->each))
        return NULL;
    return wf_fail(WF_BAD_DATA, "the weight is %s, which does not broadcast to the losses' %s",
                   wf_shape_text(weight).text, wf_shape_text(losses).text);
}

// `weight` may be NULL.
static wf_error *fit_loss(const loss_attrs *attrs, const wf_shape *prediction,
                          const wf_shape *label, const wf_shape *weight, loss_shapes *shapes) {
    shapes->prediction = *prediction;
    WF_TRY(is_sparse(attrs) ? match_class_labels(&shapes->prediction, label)
                            : wf_match_label_shape("prediction", &shapes->prediction, label));
    shapes->each = shapes->prediction;
    wf_shape losses = shapes->prediction;
    if (has_classes(attrs)) {
        WF_TRY(wf_check_least_rank("the prediction", prediction, 1));
        shapes->each.dims[--losses.rank] = 1;
    }
    shapes->output = attrs->reduction == WF_REDUCTION_NONE ? losses : WF_SCALAR;
    return weight ? fit_weight(attrs, weight, &losses, shapes) : NULL;
}

// Indexed by wf_loss_kind.
static const wf_op loss_ops[WF_SQUARED_ERROR + 1];

static wf_error *infer_loss(wf_node *node, wf_arena *arena) {
    (void)arena;
    loss_attrs *attrs = node->attrs;
    attrs->kind = (wf_loss_kind)(node->op - loss_ops);
    loss_shapes shapes;
    WF_TRY(fit_loss(attrs, wf_input_shape(node, PREDICTION), wf_input_shape(node, LABEL),
                    node->input_count > WEIGHT ? wf_input_shape(node, WEIGHT) : NULL, &shapes));
    wf_node_set_output(node, WF_FLOAT32, &shapes.output);
    return NULL;
}

// ---- Running

typedef struct {
    loss_shapes shapes;
    wf_loss loss;
} loss_batch;

static wf_error *read_classes(wf_run *run, wf_loss *loss) {
    const void *data = NULL;
    WF_TRY(wf_run_input_as(run, LABEL, WF_INT64, &run->scratch->positions, &data));
    loss->classes = data;
    for (size_t i = 0; !run->queue && i < loss->rows; i++) {
        if ((uint64_t)loss->classes[i] < loss->width)
            continue;
        wf_error *error = wf_fail(
            WF_BAD_DATA,
            "label %" PRId64
            " (element %zu of the batch) is outside the logits' %zu classes, which count from 0",
            loss->classes[i], i, loss->width);
        return wf_error_set_row(error, wf_row_of_element(wf_run_shape(run, LABEL), i));
    }
    return NULL;
}

static wf_error *read_labels(wf_run *run, wf_loss *loss) {
    const void *data = NULL;
    WF_TRY(wf_run_input_as(run, LABEL, WF_FLOAT32, &run->scratch->positions, &data));
    loss->labels = data;
    bool is_binary = loss->kind == WF_SIGMOID_CROSS_ENTROPY || loss->kind == WF_LOG_LOSS;
    return is_binary && !run->queue ? wf_check_binary_labels(loss->labels, wf_run_shape(run, LABEL))
                                    : NULL;
}

// Gives each row its own.
static wf_error *read_weights(wf_run *run, loss_batch *batch) {
    wf_operand given = {.shape = &batch->shapes.weight};
    WF_TRY(wf_run_input_as(run, WEIGHT, WF_FLOAT32, &run->scratch->weights, &given.data));
    batch->loss.weights = given.data;
    if (wf_shape_count(given.shape) == batch->loss.rows)
        return NULL;
    wf_buffer *spread = &run->scratch->offsets;
    WF_TRY(wf_buffer_reserve(spread, batch->loss.rows, sizeof(float)));
    WF_COMPUTE(run, broadcast, sizeof(float), given, spread->data, &batch->shapes.each);
    batch->loss.weights = spread->data;
    return NULL;
}

// Checks the first `input_count` inputs and reads them. A gradient may run without its
// loss, and so does this too. On a GPU, the loss's kernels check the labels.
static wf_error *read_batch(wf_run *run, size_t input_count, loss_batch *batch) {
    const loss_attrs *attrs = run->node->attrs;
    bool is_weighted = input_count > WEIGHT;
    WF_TRY(fit_loss(attrs, wf_run_shape(run, PREDICTION), wf_run_shape(run, LABEL),
                    is_weighted ? wf_run_shape(run, WEIGHT) : NULL, &batch->shapes));
    const wf_shape *shape = &batch->shapes.prediction;
    size_t rows = wf_shape_count(&batch->shapes.each);
    batch->loss = (wf_loss){
        .kind = attrs->kind,
        .epsilon = attrs->epsilon,
        .rows = rows,
        .width = has_classes(attrs) ? (size_t)shape->dims[shape->rank - 1] : 1,
        .predictions = run->inputs[PREDICTION]->data,
        .is_reduced = attrs->reduction != WF_REDUCTION_NONE,
        .divisor = attrs->reduction == WF_REDUCTION_MEAN ? (double)WF_MAX(rows, 1) : 1,
        .fault = run->fault,
    };
    if (is_weighted)
        WF_TRY(read_weights(run, batch));
    return is_sparse(attrs) ? read_classes(run, &batch->loss) : read_labels(run, &batch->loss);
}

static wf_error *run_loss(wf_run *run) {
    loss_batch batch;
    WF_TRY(read_batch(run, run->node->input_count, &batch));
    WF_TRY(wf_run_alloc(run, 0, &batch.shapes.output));
    float *output = run->outputs[0].data;
    if (batch.loss.is_reduced)
        return WF_COMPUTE_IN(&run->scratch->data, run, reduced_loss, &batch.loss, output);
    WF_COMPUTE(run, loss, &batch.loss, WF_LOSS_VALUE, output);
    return NULL;
}

// ---- Gradients. Their inputs are the loss's, then the upstream gradient.

static wf_error *compute_weight_gradient(wf_run *run, loss_batch *batch, float *gradient) {
    WF_TRY(wf_buffer_reserve(&run->scratch->data, batch->loss.rows, sizeof(float)));
    float *losses = run->scratch->data.data;
    batch->loss.weights = NULL;
    WF_COMPUTE(run, loss, &batch->loss, WF_LOSS_VALUE, losses);
    return wf_run_sum_to(run, (wf_operand){losses, &batch->shapes.each}, gradient,
                         &batch->shapes.weight, &run->scratch->extra);
}

static wf_error *run_loss_gradient(wf_run *run) {
    const loss_attrs *attrs = run->node->attrs;
    loss_batch batch;
    WF_TRY(read_batch(run, run->node->input_count - 1, &batch));
    batch.loss.upstream = run->inputs[run->node->input_count - 1]->data;
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, attrs->by)));
    float *gradient = run->outputs[0].data;
    if (attrs->by == WEIGHT)
        return compute_weight_gradient(run, &batch, gradient);
    WF_COMPUTE(run, loss, &batch.loss,
               attrs->by == LABEL ? WF_LOSS_BY_LABEL : WF_LOSS_BY_PREDICTION, gradient);
    return NULL;
}

static wf_error *infer_loss_gradient(wf_node *node, wf_arena *arena) {
    (void)arena;
    const loss_attrs *attrs = node->attrs;
    node->outputs[0].type = *wf_input_type(node, attrs->by);
    return NULL;
}

static const wf_op loss_gradient_op = {
    .name = "loss_gradient",
    .inputs = WF_INPUTS({"inputs", WF_TAKES_NUMBER | WF_TAKES_ID, WF_ONE_OR_MORE}),
    .attrs_size = sizeof(loss_attrs),
    .infer = infer_loss_gradient,
    .run = run_loss_gradient,
    .gpu = &wf_gpu_may_fault,
};

static wf_port loss_gradient(wf_builder *builder, const wf_node *node, size_t input,
                             wf_port upstream) {
    loss_attrs attrs = *(const loss_attrs *)node->attrs;
    attrs.by = (unsigned)input;
    wf_port inputs[WEIGHT + 2];
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i];
    inputs[node->input_count] = upstream;
    return wf_emit(builder, &loss_gradient_op, &attrs, inputs, node->input_count + 1);
}

// ---- The ops

static wf_pooling pooling_of(const wf_node *node) {
    return wf_reduction_pooling(((const loss_attrs *)node->attrs)->reduction);
}

#define LOSS_OP(op_name, prediction, label_takes, fields, op_doc)                                  \
    {                                                                                              \
        .name = (op_name), .family = "Losses", .doc = (op_doc),                                    \
        .inputs =                                                                                  \
            WF_INPUTS({(prediction), WF_TAKES_FLOAT, WF_ONE}, {"label", (label_takes), WF_ONE},    \
                      {"weight", WF_TAKES_NUMBER, WF_OPTIONAL}),                                   \
        .attrs = (fields), .attrs_size = sizeof(loss_attrs), .infer = infer_loss,                  \
        .pooling = pooling_of, .gradient = loss_gradient, .run = run_loss,                         \
        .gpu = &wf_gpu_may_fault                                                                   \
    }

static const wf_op loss_ops[] = {
    [WF_SIGMOID_CROSS_ENTROPY] = LOSS_OP(
        "sigmoid_cross_entropy", "logits", WF_TAKES_NUMBER, loss_fields,
        "The log loss of sigmoid(logits), finite and accurate at any logit. The label has the "
        "logits' shape and lies in [0, 1], and the weight broadcasts to that shape. Both may be "
        "integers."),
    [WF_SOFTMAX_CROSS_ENTROPY] = LOSS_OP(
        "softmax_cross_entropy", "logits", WF_TAKES_NUMBER, loss_fields,
        "The cross entropy of softmax(logits) along the last axis, with one loss for each row. The "
        "label is a distribution in the logits' shape. For logits [B, C] the losses are [B], and "
        "the weight is [B], [B, 1] or one number."),
    [WF_SPARSE_SOFTMAX_CROSS_ENTROPY] = LOSS_OP(
        "sparse_softmax_cross_entropy", "logits", WF_TAKES_IDS, loss_fields,
        "`softmax_cross_entropy` where the label is the number of the right class, from 0. For "
        "logits [B, C] it is [B] or [B, 1]. A label outside the classes is an error."),
    [WF_LOG_LOSS] = LOSS_OP(
        "log_loss", "probability", WF_TAKES_NUMBER, log_loss_fields,
        "-label log(p + epsilon) - (1 - label) log(1 - p + epsilon), with a label and weight as in "
        "`sigmoid_cross_entropy`. Prefer that op where the logits are at hand."),
    [WF_SQUARED_ERROR] = LOSS_OP(
        "mean_squared_error", "prediction", WF_TAKES_NUMBER, loss_fields,
        "The square of prediction - label. The label has the prediction's shape, and the weight "
        "broadcasts to it. Both may be integers."),
};

wf_port wf_emit_sparse_softmax_loss(wf_builder *builder, wf_port logits, wf_port label,
                                    wf_reduction reduction) {
    return wf_emit_own(builder, &loss_ops[WF_SPARSE_SOFTMAX_CROSS_ENTROPY],
                       &(loss_attrs){.reduction = reduction}, WF_PORTS(logits, label));
}

const wf_op *const wf_loss_ops[] = {&loss_ops[WF_SIGMOID_CROSS_ENTROPY],
                                    &loss_ops[WF_SOFTMAX_CROSS_ENTROPY],
                                    &loss_ops[WF_SPARSE_SOFTMAX_CROSS_ENTROPY],
                                    &loss_ops[WF_LOG_LOSS],
                                    &loss_ops[WF_SQUARED_ERROR],
                                    NULL};
