// Values that the graph file or the caller gives.
#include <string.h>

#include "base/value_json.h"
#include "ops/registry.h"
#include "runtime/run.h"

// ---- constant and sparse_constant

typedef struct {
    const wf_json *values, *weights, *positions;
    wf_dtype dtype;
    wf_shape shape;
    wf_value value;
    wf_storage storage;
} constant_attrs;

static wf_error *repeat_scalar(constant_attrs *attrs) {
    size_t size = wf_dtype_size(attrs->dtype);
    size_t count = wf_shape_count(&attrs->shape);
    WF_TRY(wf_buffer_extend(&attrs->storage.data, count, size));
    char *data = attrs->value.data = attrs->storage.data.data;
    for (size_t i = 1; i < count; i++)
        memcpy(data + i * size, data, size);
    return NULL;
}

static wf_error *apply_shape(constant_attrs *attrs) {
    wf_shape *given = &attrs->value.type.shape;
    WF_TRY(wf_shape_check_size(&attrs->shape));
    if (wf_shape_compatible(given, &attrs->shape))
        return NULL;
    bool is_static = wf_shape_is_static(&attrs->shape);
    if (is_static && given->rank == 0)
        WF_TRY(repeat_scalar(attrs));
    else if (!is_static || given->rank > 1 ||
             wf_shape_count(given) != wf_shape_count(&attrs->shape))
        return wf_fail(WF_BAD_GRAPH, "the value has shape %s, which does not fit \"shape\" %s",
                       wf_shape_text(given).text, wf_shape_text(&attrs->shape).text);
    *given = attrs->shape;
    return NULL;
}

static wf_error *infer_constant(wf_node *node, wf_arena *arena) {
    (void)arena;
    constant_attrs *attrs = node->attrs;
    WF_TRY(wf_error_wrap(
        wf_dense_from_json(attrs->values, attrs->dtype, &attrs->value, &attrs->storage),
        "\"value\""));
    if (attrs->shape.rank != WF_ABSENT_RANK)
        WF_TRY(apply_shape(attrs));
    node->outputs[0].type = attrs->value.type;
    return NULL;
}

static wf_error *infer_sparse_constant(wf_node *node, wf_arena *arena) {
    (void)arena;
    constant_attrs *attrs = node->attrs;
    WF_TRY(wf_sparse_from_json(attrs->values, attrs->weights, attrs->positions, attrs->dtype, 0,
                               &attrs->value, &attrs->storage));
    node->outputs[0].type = attrs->value.type;
    return NULL;
}

static void release_constant(wf_node *node) {
    constant_attrs *attrs = node->attrs;
    wf_storage_free(&attrs->storage);
}

static wf_error *run_constant(wf_run *run) {
    const constant_attrs *attrs = run->node->attrs;
    wf_device device = run->outputs[0].device;
    run->outputs[0] = attrs->value;
    run->outputs[0].device = device;
    return NULL;
}

static const wf_op constant_op = {
    .name = "constant",
    .family = "Inputs",
    .doc = "A tensor written in the graph file.",
    .attrs =
        (const wf_field[]){
            WF_FIELD_AS("value", constant_attrs, values, JSON,
                        "One element, or nested lists of them.", .required = true),
            WF_FIELD(constant_attrs, dtype, CHOICE, "The elements' type.",
                     .fallback = "\"float32\"", .choices = wf_dtype_names),
            WF_FIELD(
                constant_attrs, shape, SHAPE,
                "A shape to fill with one element or a flat list. The default is the value's own."),
            {0},
        },
    .attrs_size = sizeof(constant_attrs),
    .infer = infer_constant,
    .release = release_constant,
    .run = run_constant,
};

static const wf_op sparse_constant_op = {
    .name = "sparse_constant",
    .family = "Inputs",
    .doc = "Bags written in the graph file.",
    .attrs =
        (const wf_field[]){
            WF_FIELD(constant_attrs, values, JSON, "A list of B bags, or B lists of F bags.",
                     .required = true),
            WF_FIELD(constant_attrs, weights, JSON,
                     "The entries' weights, nested like `values`. The default is 1."),
            WF_FIELD(constant_attrs, positions, JSON,
                     "The entries' positions, nested like `values`. The default is 0, 1, 2..."),
            WF_FIELD(constant_attrs, dtype, CHOICE, "The values' type.", .fallback = "\"id\"",
                     .choices = wf_dtype_names),
            {0},
        },
    .attrs_size = sizeof(constant_attrs),
    .infer = infer_sparse_constant,
    .release = release_constant,
    .run = run_constant,
};

// ---- placeholder

typedef struct {
    wf_dtype dtype;
    wf_shape shape;
    bool sparse;
} placeholder_attrs;

static wf_error *infer_placeholder(wf_node *node, wf_arena *arena) {
    (void)arena;
    const placeholder_attrs *attrs = node->attrs;
    node->outputs[0].type =
        (wf_type){attrs->sparse ? WF_SPARSE : WF_DENSE, attrs->dtype, attrs->shape};
    return wf_type_check_declared(&node->outputs[0].type);
}

static const wf_op placeholder_op = {
    .name = "placeholder",
    .family = "Inputs",
    .doc = "A value that the caller feeds to each run that needs it.",
    .attrs =
        (const wf_field[]){
            WF_FIELD(placeholder_attrs, shape, SHAPE,
                     "The shape, with -1 for what is known only at run time.", .required = true),
            WF_FIELD(placeholder_attrs, dtype, CHOICE, "The elements' type.",
                     .fallback = "\"float32\"", .choices = wf_dtype_names),
            WF_FIELD(placeholder_attrs, sparse, BOOL, "Whether it is an array of bags.",
                     .fallback = "false"),
            {0},
        },
    .attrs_size = sizeof(placeholder_attrs),
    .flags = WF_OP_NEEDS_FEED,
    .infer = infer_placeholder,
};

const wf_op *const wf_constant_ops[] = {&constant_op, &sparse_constant_op, &placeholder_op, NULL};
