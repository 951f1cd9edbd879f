// dense: a fully connected layer.
#include "ops/dense_rules.h"
#include "ops/matmul.h"
#include "ops/parameter.h"
#include "ops/variable.h"

typedef struct {
    int64_t units;
    wf_unary activation;
    bool bias;
    const wf_json *init, *bias_init;
    bool trainable;
} dense_attrs;

static const wf_field dense_fields[] = {
    WF_FIELD(dense_attrs, units, COUNT, "The length of the result's last axis.", .required = true),
    WF_FIELD(dense_attrs, activation, CHOICE, "The function applied to the result.",
             .fallback = "\"none\"", .choices = WF_NAMES("none", "relu", "sigmoid", "tanh")),
    WF_FIELD(dense_attrs, bias, BOOL, "Whether to add a bias.", .fallback = "true"),
    WF_FIELD(dense_attrs, init, JSON, "The kernel's initializer. By default, `glorot_uniform`.",
             .form = &wf_init_form),
    WF_FIELD(dense_attrs, bias_init, JSON, "The bias's initializer. By default, 0.",
             .form = &wf_init_form),
    WF_FIELD(dense_attrs, trainable, BOOL, "Whether optimizers update the kernel and the bias.",
             .fallback = "true"),
    {0},
};

static wf_error *add_dense_parts(wf_graph *graph, wf_node *node) {
    const dense_attrs *attrs = node->attrs;
    int64_t width = 0;
    WF_TRY(wf_layer_width("x", wf_input_shape(node, 0), &width));
    if (!attrs->bias && attrs->bias_init)
        return wf_fail(WF_BAD_GRAPH, "\"bias_init\" is given, but \"bias\" is false");
    WF_TRY(wf_variable_add_part(graph, node, "kernel", &WF_SHAPE(width, attrs->units), attrs->init,
                                WF_START_GLOROT_UNIFORM));
    if (attrs->bias)
        WF_TRY(wf_variable_add_part(graph, node, "bias", &WF_SHAPE(attrs->units), attrs->bias_init,
                                    WF_START_AT_ZERO));
    for (size_t part = 1; part < node->input_count; part++)
        wf_node_parameter(node->inputs[part].node)->trainable = attrs->trainable;
    return NULL;
}

static void lower_dense(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                        wf_port *outputs) {
    const dense_attrs *attrs = node->attrs;
    outputs[0] = wf_emit_dense(builder, inputs[0], inputs[1], attrs->bias ? inputs[2] : WF_NO_PORT,
                               attrs->activation);
}

const wf_op wf_dense_op = {
    .name = "dense",
    .family = "Layers",
    .doc = "A fully connected layer on the last axis: activation(x kernel + bias). It owns the "
           "variables `NAME/kernel` [inputs, units] and `NAME/bias` [units].",
    .inputs = WF_INPUTS({"x", WF_TAKES_FLOAT, WF_ONE}),
    .attrs = dense_fields,
    .attrs_size = sizeof(dense_attrs),
    .infer = wf_infer_dense,
    .parts = WF_NAMES("kernel", "bias"),
    .add_parts = add_dense_parts,
    .lower = lower_dense,
};
