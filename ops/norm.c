// batch_norm, layer_norm and l2_normalize.
#include "backends/cpu/norm.h"

#include "ops/arithmetic.h"
#include "ops/dense_rules.h"
#include "ops/registry.h"
#include "ops/standardize.h"
#include "ops/variable.h"

// ---- Normalizing each line along one axis

typedef struct {
    int64_t axis;
    wf_line_norm norm;
    float epsilon;
} line_attrs;

enum { RESULT, LINE_SCALE };

static wf_norm_lines lines_of(const wf_run *run) {
    const line_attrs *attrs = run->node->attrs;
    const wf_shape *shape = wf_run_shape(run, 0);
    int axis = (int)attrs->axis;
    return (wf_norm_lines){attrs->norm, attrs->epsilon, wf_shape_span(shape, 0, axis),
                           (size_t)shape->dims[axis], wf_shape_span(shape, axis + 1, shape->rank)};
}

static wf_error *run_lines_gradient(wf_run *run) {
    enum { UPSTREAM, SAVED_RESULT, SAVED_SCALE };
    wf_norm_lines lines = lines_of(run);
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, UPSTREAM)));
    WF_COMPUTE(run, normalize_lines_gradient, &lines, run->inputs[SAVED_RESULT]->data,
               run->inputs[SAVED_SCALE]->data, run->inputs[UPSTREAM]->data, run->outputs[0].data);
    return NULL;
}

static const wf_op lines_gradient_op = {
    .name = "normalize_lines_gradient",
    .inputs = WF_INPUTS({"upstream", WF_TAKES_FLOAT, WF_ONE}, {"result", WF_TAKES_FLOAT, WF_ONE},
                        {"scale", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(line_attrs),
    .infer = wf_infer_same_type,
    .run = run_lines_gradient,
    .gpu = &wf_gpu_plain,
};

static wf_port lines_gradient(wf_builder *builder, const wf_node *node, size_t input,
                              wf_port upstream) {
    (void)input;
    return wf_emit(builder, &lines_gradient_op, node->attrs,
                   WF_PORTS(upstream, wf_node_port(node, RESULT), wf_node_port(node, LINE_SCALE)));
}

static wf_shape one_for_each_line(const wf_node *node, const wf_shape *x) {
    const line_attrs *attrs = node->attrs;
    wf_shape shape = *x;
    if (shape.dims[attrs->axis] != 0)
        shape.dims[attrs->axis] = 1;
    return shape;
}

static wf_error *infer_lines(wf_node *node, wf_arena *arena) {
    node->outputs[LINE_SCALE].type =
        wf_dense_type(WF_FLOAT32, one_for_each_line(node, wf_input_shape(node, 0)));
    return wf_infer_same_type(node, arena);
}

static wf_error *run_lines(wf_run *run) {
    wf_norm_lines lines = lines_of(run);
    wf_shape scales = one_for_each_line(run->node, wf_run_shape(run, 0));
    WF_TRY(wf_run_alloc(run, RESULT, wf_run_shape(run, 0)));
    WF_TRY(wf_run_alloc(run, LINE_SCALE, &scales));
    WF_COMPUTE(run, normalize_lines, &lines, run->inputs[0]->data, run->outputs[RESULT].data,
               run->outputs[LINE_SCALE].data);
    return NULL;
}

static const wf_op lines_op = {
    .name = "normalize_lines",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .outputs = WF_NAMES("result", "scale"),
    .attrs_size = sizeof(line_attrs),
    .infer = infer_lines,
    .gradient = lines_gradient,
    .run = run_lines,
    .gpu = &wf_gpu_plain,
};

// ---- The scale and offset that follow a norm

enum { X, SCALE, OFFSET, AVERAGES };

static wf_error *add_scale_and_offset(wf_graph *graph, wf_node *node) {
    int64_t width = 0;
    WF_TRY(wf_layer_width("x", wf_input_shape(node, X), &width));
    WF_TRY(wf_variable_add_vector(graph, node, "", "scale", width, 1, WF_TRAINED));
    return wf_variable_add_vector(graph, node, "", "offset", width, 0, WF_TRAINED);
}

static wf_port emit_scale_and_offset(wf_builder *builder, wf_port standard, const wf_port *inputs) {
    wf_port scaled = wf_emit(builder, &wf_mul_op, NULL, WF_PORTS(standard, inputs[SCALE]));
    return wf_emit_own(builder, &wf_add_op, NULL, WF_PORTS(scaled, inputs[OFFSET]));
}

// ---- batch_norm

static wf_error *add_batch_norm_parts(wf_graph *graph, wf_node *node) {
    WF_TRY(add_scale_and_offset(graph, node));
    return wf_standardize_add_parts(graph, node, "", wf_input_shape(node, SCALE)->dims[0]);
}

static void lower_batch_norm(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                             wf_port *outputs) {
    wf_port standard = wf_emit_standardize(builder, node->attrs, inputs[X], inputs + AVERAGES);
    outputs[0] = emit_scale_and_offset(builder, standard, inputs);
}

static const wf_op batch_norm_op = {
    .name = "batch_norm",
    .family = "Layers",
    .doc = "scale (x - mean) / √(variance + epsilon) + offset, for each place on the last axis. A "
           "run that trains takes the mean and variance over the other axes, and moves the "
           "averages `NAME/mean` and `NAME/variance` toward them. Other runs, and batches of one "
           "row, use those averages. It also owns the variables `NAME/scale` and `NAME/offset`.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs = (const wf_field[]){WF_STANDARDIZE_FIELDS(0.9, 1e-5), {0}},
    .attrs_size = sizeof(wf_standardize_attrs),
    .infer = wf_infer_standardize,
    .parts = WF_NAMES("scale", "offset", "mean", "variance"),
    .add_parts = add_batch_norm_parts,
    .lower = lower_batch_norm,
};

// ---- layer_norm

static wf_error *infer_layer_norm(wf_node *node, wf_arena *arena) {
    line_attrs *attrs = node->attrs;
    attrs->norm = WF_UNIT_VARIANCE;
    attrs->axis = wf_input_shape(node, X)->rank - 1;
    WF_TRY(wf_check_epsilon(attrs->epsilon));
    return wf_infer_same_type(node, arena);
}

static void lower_layer_norm(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                             wf_port *outputs) {
    wf_port standard = wf_emit(builder, &lines_op, node->attrs, inputs, 1);
    outputs[0] = emit_scale_and_offset(builder, standard, inputs);
}

static const wf_op layer_norm_op = {
    .name = "layer_norm",
    .family = "Layers",
    .doc = "scale (x - mean) / √(variance + epsilon) + offset, where the mean and variance are "
           "taken along the last axis, in every run. It owns the variables `NAME/scale` and "
           "`NAME/offset`.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs =
        (const wf_field[]){
            WF_FIELD(line_attrs, epsilon, FLOAT, "Added to the variance.", .fallback = "1e-5"),
            {0},
        },
    .attrs_size = sizeof(line_attrs),
    .infer = infer_layer_norm,
    .parts = WF_NAMES("scale", "offset"),
    .add_parts = add_scale_and_offset,
    .lower = lower_layer_norm,
};

// ---- l2_normalize

static wf_error *infer_l2_normalize(wf_node *node, wf_arena *arena) {
    line_attrs *attrs = node->attrs;
    attrs->norm = WF_UNIT_LENGTH;
    attrs->epsilon = 1e-12F;
    WF_TRY(wf_axis_resolve(&attrs->axis, wf_input_shape(node, X)));
    return wf_infer_same_type(node, arena);
}

static void lower_l2_normalize(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                               wf_port *outputs) {
    outputs[0] = wf_emit_own(builder, &lines_op, node->attrs, inputs, 1);
}

static const wf_op l2_normalize_op = {
    .name = "l2_normalize",
    .family = "Layers",
    .doc = "Divides each vector along an axis by its length, or by 1e-12 if that is more. So a "
           "vector of zeros stays as it is.",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs =
        (const wf_field[]){
            WF_FIELD(line_attrs, axis, INT, "The axis along which the vectors lie.",
                     .fallback = "-1"),
            {0},
        },
    .attrs_size = sizeof(line_attrs),
    .infer = infer_l2_normalize,
    .lower = lower_l2_normalize,
};

const wf_op *const wf_norm_ops[] = {&batch_norm_op, &layer_norm_op, &l2_normalize_op, NULL};
