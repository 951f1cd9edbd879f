// Types rule out most ways of mixing rows: a sum or a transposition loses the first axis. The rest
// is a list of the ops that are known to be safe, so that a new one is not taken to be.
#include "ops/row_wise.h"

#include <string.h>

#include "graph/feed.h"
#include "graph/op.h"
#include "ops/variable.h"

static bool is_among(const char *name, const char *const *names) {
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

// Whether the first axis, and no other, is known only at run time.
static bool is_rows(const wf_type *type) {
    for (int axis = 1; axis < type->shape.rank; axis++)
        if (type->shape.dims[axis] == WF_RUNTIME_DIM)
            return false;
    return wf_type_has_rows(type);
}

static bool is_elementwise(const wf_node *node) {
    return strcmp(node->op->family, "Elementwise") == 0;
}

// Any other tensor of a fixed size might have to match the batch's.
static bool serves_every_row(const wf_node *node, size_t input) {
    const wf_type *type = wf_input_type(node, input);
    return type->kind == WF_TABLE || type->kind == WF_LOOKUP ||
           node->inputs[input].node->op == &wf_variable_op ||
           (wf_shape_is_static(&type->shape) && is_elementwise(node));
}

static bool types_keep_rows(const wf_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (!is_rows(wf_input_type(node, i)) && !serves_every_row(node, i))
            return false;
    for (size_t i = 0; i < node->output_count; i++)
        if (!is_rows(&node->outputs[i].type))
            return false;
    return true;
}

// Loading has made it count from 0.
static int64_t axis_of(const wf_node *node) {
    for (const wf_field *field = node->op->attrs; field->name; field++)
        if (strcmp(field->name, "axis") == 0)
            return *(const int64_t *)((const char *)node->attrs + field->offset);
    return 0;
}

static size_t row_size(const wf_shape *shape) {
    return wf_shape_span(shape, 1, shape->rank);
}

static bool op_keeps_rows(const wf_node *node) {
    const char *op = node->op->name;
    const wf_type *last = wf_input_type(node, node->input_count - 1);
    if (is_among(op, WF_NAMES("concat", "slice", "softmax", "masked_softmax", "l2_normalize")))
        return axis_of(node) > 0;
    if (strcmp(op, "reshape") == 0)
        return row_size(&last->shape) == row_size(&node->outputs[0].type.shape);
    if (strcmp(op, "gather") == 0) // Of bags it gives a row for each entry.
        return last->kind == WF_DENSE;
    if (strcmp(op, "matmul") == 0) // Otherwise it may sum over the rows.
        return !wf_type_has_rows(last) ||
               (last->shape.rank > 2 && last->shape.rank == wf_input_shape(node, 0)->rank);
    return is_elementwise(node) ||
           is_among(op,
                    WF_NAMES("embedding", "sequence_embedding", "padded_embedding", "pad_sparse",
                             "cvm", "lookup", "index_lookup", "hash_bucket", "bucketize",
                             "quantile_bucketize", "normalize", "cross", "by_field", "reduce_sum",
                             "reduce_mean", "reduce_max", "flatten", "transpose", "dense", "prelu",
                             "dice", "dropout", "batch_norm", "layer_norm", "mlp", "cross_layer",
                             "target_attention", "self_attention", "fm", "dot_interaction"));
}

bool wf_node_is_row_wise(const wf_node *node) {
    return node->input_count > 0 && types_keep_rows(node) && op_keeps_rows(node);
}

// A transposition that takes the rows from the first axis lets a product run across them.
static bool works_across_rows(const wf_node *node) {
    if (node->input_count == 0 || !wf_type_has_rows(wf_input_type(node, 0)))
        return false;
    if (strcmp(node->op->name, "transpose") == 0)
        return !wf_type_has_rows(&node->outputs[0].type);
    return is_among(node->op->name,
                    WF_NAMES("slice", "softmax", "masked_softmax", "l2_normalize")) &&
           axis_of(node) == 0;
}

wf_error *wf_node_check_divisible(const wf_node *node) {
    if (!works_across_rows(node))
        return NULL;
    return wf_node_blame(node, wf_fail(WF_BAD_GRAPH, "it works across the batch's rows, of which "
                                                     "each of several ranks has only some"));
}
