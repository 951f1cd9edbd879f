#include "ops/standardize.h"

#include "backends/cpu/norm.h"
#include "ops/column_sums.h"
#include "ops/dense_rules.h"
#include "ops/variable.h"

// SUMS are those of all ranks (ops/column_sums.h). Only in a group do the op and its gradient have
// them.
enum { X, MEAN, VARIANCE, SUMS };
enum { RESULT, SCALE };

wf_error *wf_check_epsilon(float epsilon) {
    return epsilon > 0 ? NULL : wf_fail(WF_BAD_GRAPH, "\"epsilon\" must be above 0");
}

wf_error *wf_infer_standardize(wf_node *node, wf_arena *arena) {
    const wf_standardize_attrs *attrs = node->attrs;
    if (attrs->momentum < 0 || attrs->momentum > 1)
        return wf_fail(WF_BAD_GRAPH, "\"momentum\" must be from 0 to 1");
    WF_TRY(wf_check_epsilon(attrs->epsilon));
    return wf_infer_same_type(node, arena);
}

wf_error *wf_standardize_add_parts(wf_graph *graph, wf_node *owner, const char *prefix,
                                   int64_t width) {
    WF_TRY(wf_variable_add_vector(graph, owner, prefix, "mean", width, 0, WF_NOT_TRAINED));
    return wf_variable_add_vector(graph, owner, prefix, "variance", width, 1, WF_NOT_TRAINED);
}

static wf_extent extent_of(const wf_run *run) {
    const wf_shape *shape = wf_run_shape(run, 0);
    return (wf_extent){wf_shape_span(shape, 0, shape->rank - 1),
                       (size_t)shape->dims[shape->rank - 1]};
}

static bool is_alone(const wf_node *node) {
    return node->input_count <= SUMS;
}

static size_t batch_rows(const wf_run *run) {
    return is_alone(run->node) ? extent_of(run).rows : wf_column_rows(run->inputs[SUMS]);
}

// One row has no spread, and by its own moments would give 0 whatever it held.
static bool uses_batch_moments(const wf_run *run) {
    return run->env->training && batch_rows(run) > 1 && extent_of(run).columns > 0;
}

// ---- The gradient

enum { UPSTREAM, SAVED_RESULT, SAVED_SCALE };

static wf_error *differentiate_with_all(wf_run *run) {
    wf_extent extent = extent_of(run);
    WF_TRY(wf_buffer_reserve(&run->scratch->data, extent.columns, sizeof(wf_column_means)));
    wf_column_means *means = run->scratch->data.data;
    for (size_t c = 0; c < extent.columns; c++)
        means[c] = wf_column_means_at(run->inputs[SUMS], c);
    const float *dy = run->inputs[UPSTREAM]->data;
    const float *y = run->inputs[SAVED_RESULT]->data;
    const float *scale = run->inputs[SAVED_SCALE]->data;
    float *dx = run->outputs[0].data;
    for (size_t i = 0; i < extent.rows * extent.columns;)
        for (size_t c = 0; c < extent.columns; c++, i++)
            dx[i] = (float)(scale[c] * (dy[i] - means[c].of_a - y[i] * means[c].of_product));
    return NULL;
}

static wf_error *run_gradient(wf_run *run) {
    const wf_shape *shape = wf_run_shape(run, UPSTREAM);
    WF_TRY(wf_run_alloc(run, 0, shape));
    if (uses_batch_moments(run) && !is_alone(run->node))
        return differentiate_with_all(run);
    if (uses_batch_moments(run))
        return WF_COMPUTE_IN(&run->scratch->data, run, standardize_gradient, extent_of(run),
                             run->inputs[SAVED_RESULT]->data, run->inputs[SAVED_SCALE]->data,
                             run->inputs[UPSTREAM]->data, run->outputs[0].data);
    WF_COMPUTE(run, binary, WF_MUL, WF_FLOAT32, wf_run_operand(run, UPSTREAM),
               wf_run_operand(run, SAVED_SCALE), run->outputs[0].data, shape);
    return NULL;
}

static const wf_op gradient_op = {
    .name = "standardize_gradient",
    .inputs = WF_INPUTS({"upstream", WF_TAKES_FLOAT, WF_ONE}, {"result", WF_TAKES_FLOAT, WF_ONE},
                        {"scale", WF_TAKES_FLOAT, WF_ONE}, {"sums", WF_TAKES_ID, WF_OPTIONAL}),
    .flags = WF_OP_VARIES,
    .infer = wf_infer_same_type,
    .run = run_gradient,
    .gpu = &(const wf_gpu_def){.accepts = is_alone},
};

static wf_port standardize_gradient(wf_builder *builder, const wf_node *node, size_t input,
                                    wf_port upstream) {
    if (input != X)
        return WF_NO_PORT;
    wf_port inputs[SUMS + 1] = {upstream, wf_node_port(node, RESULT), wf_node_port(node, SCALE)};
    if (!is_alone(node))
        inputs[SUMS] = wf_emit_column_sums(builder, upstream, inputs[SAVED_RESULT]);
    return wf_emit(builder, &gradient_op, NULL, inputs, node->input_count);
}

// ---- The op

static wf_error *infer(wf_node *node, wf_arena *arena) {
    node->outputs[SCALE].type = *wf_input_type(node, VARIANCE);
    return wf_infer_same_type(node, arena);
}

// The batch's MEAN or VARIANCE, which waits in scratch for the commit.
static float *batch_moment(const wf_run *run, size_t which) {
    return (float *)run->scratch->extra.data + (which - MEAN) * extent_of(run).columns;
}

static wf_error *find_moments(wf_run *run, float *mean, float *variance) {
    if (is_alone(run->node))
        return WF_COMPUTE_IN(&run->scratch->data, run, moments, extent_of(run),
                             run->inputs[X]->data, mean, variance);
    for (size_t c = 0; c < extent_of(run).columns; c++) {
        wf_column_means means = wf_column_means_at(run->inputs[SUMS], c);
        double spread = means.of_product - means.of_a * means.of_a;
        mean[c] = (float)means.of_a;
        variance[c] = spread < 0 ? 0 : (float)spread;
    }
    return NULL;
}

static wf_error *run_standardize(wf_run *run) {
    const wf_standardize_attrs *attrs = run->node->attrs;
    wf_extent extent = extent_of(run);
    const float *x = run->inputs[X]->data;
    float *mean = run->inputs[MEAN]->data;
    float *variance = run->inputs[VARIANCE]->data;
    WF_TRY(wf_run_alloc(run, RESULT, wf_run_shape(run, X)));
    WF_TRY(wf_run_alloc(run, SCALE, wf_run_shape(run, VARIANCE)));
    if (uses_batch_moments(run)) {
        WF_TRY(wf_buffer_reserve(&run->scratch->extra, 2 * extent.columns, sizeof(float)));
        mean = batch_moment(run, MEAN);
        variance = batch_moment(run, VARIANCE);
        WF_TRY(find_moments(run, mean, variance));
    }
    WF_COMPUTE(run, standardize, extent, x, mean, variance, attrs->epsilon,
               run->outputs[RESULT].data, run->outputs[SCALE].data);
    return NULL;
}

// The moving variance estimates that of all the data, which a batch's own understates.
static void widen_variance(const wf_run *run) {
    wf_extent extent = extent_of(run);
    float *variance = batch_moment(run, VARIANCE);
    WF_COMPUTE(run, with_number, WF_MUL, variance,
               (float)batch_rows(run) / (float)(batch_rows(run) - 1), variance, extent.columns);
}

static wf_error *reserve_averages(wf_run *run) {
    if (!uses_batch_moments(run))
        return NULL;
    widen_variance(run);
    if (wf_all_finite(run->env->cpu, batch_moment(run, MEAN), 2 * extent_of(run).columns))
        return NULL;
    return wf_fail(WF_NOT_FINITE,
                   "the batch's mean or variance is not finite, so nothing was updated");
}

// A GPU does that along with the run, which is when faults are looked for.
static wf_error *run_and_reserve(wf_run *run) {
    WF_TRY(run_standardize(run));
    if (!uses_batch_moments(run))
        return NULL;
    widen_variance(run);
    WF_ON_GPU(run, check_finite, batch_moment(run, MEAN), 2 * extent_of(run).columns, run->fault);
    return NULL;
}

static wf_error *reserve_nothing(wf_run *run) {
    (void)run;
    return NULL;
}

// It starts from the average as it now is, so that nodes which share one each move it in turn.
static void move_average(const wf_run *run, size_t which) {
    if (run->node->inputs[which].node->op != &wf_variable_op)
        return; // It is fed, and the memory is the caller's.
    const wf_standardize_attrs *attrs = run->node->attrs;
    WF_COMPUTE(run, move_average, attrs->momentum, batch_moment(run, which),
               run->inputs[which]->data, wf_value_count(run->inputs[which]));
}

// Without WF_OP_UPDATES, since the op must not make a run train. A run that does holds the
// session's lock for writing during every commit.
static void commit_averages(wf_run *run) {
    if (!uses_batch_moments(run))
        return;
    move_average(run, MEAN);
    move_average(run, VARIANCE);
}

static const wf_op standardize_op = {
    .name = "standardize",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}, {"mean", WF_TAKES_FLOAT, WF_ONE},
                        {"variance", WF_TAKES_FLOAT, WF_ONE}, {"sums", WF_TAKES_ID, WF_OPTIONAL}),
    .outputs = WF_NAMES("result", "scale"),
    .attrs_size = sizeof(wf_standardize_attrs),
    .flags = WF_OP_VARIES,
    .infer = infer,
    .gradient = standardize_gradient,
    .run = run_standardize,
    .reserve = reserve_averages,
    .commit = commit_averages,
    .gpu = &(const wf_gpu_def){.accepts = is_alone,
                               .may_fault = true,
                               .run = run_and_reserve,
                               .reserve = reserve_nothing},
    .changed_inputs = WF_BIT(MEAN) | WF_BIT(VARIANCE),
};

wf_port wf_emit_standardize(wf_builder *builder, const wf_standardize_attrs *attrs, wf_port x,
                            const wf_port *averages) {
    wf_port inputs[SUMS + 1] = {x, averages[0], averages[1]};
    if (wf_builder_ranks(builder) > 1)
        inputs[SUMS] = wf_emit_column_sums(builder, x, x);
    return wf_emit(builder, &standardize_op, attrs, inputs, SUMS + (inputs[SUMS].node != NULL));
}
