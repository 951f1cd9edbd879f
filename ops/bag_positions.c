// Laying bags' entries out by their positions.
#include <string.h>

#include "ops/bags.h"
#include "runtime/run.h"

enum { BAGS, UPSTREAM };

typedef struct {
    int64_t layout; // a wf_layout
    int64_t length;
} layout_attrs;

wf_error *wf_shape_append(wf_shape *shape, int64_t length) {
    if (shape->rank == WF_MAX_RANK)
        return wf_fail(WF_BAD_GRAPH, "the result would have more than %d axes", WF_MAX_RANK);
    shape->dims[shape->rank++] = length;
    return wf_shape_check_size(shape);
}

wf_error *wf_layout_type(const wf_type *bags, wf_layout layout, int64_t length, wf_type *type) {
    if (layout == WF_LAYOUT_LENGTHS) {
        *type = wf_dense_type(WF_INT32, bags->shape);
        return NULL;
    }
    bool holds_ids = layout == WF_LAYOUT_BAGS || layout == WF_LAYOUT_IDS;
    *type = (wf_type){layout == WF_LAYOUT_BAGS ? WF_SPARSE : WF_DENSE,
                      holds_ids ? bags->dtype : WF_FLOAT32, bags->shape};
    return wf_shape_append(&type->shape, length);
}

static wf_error *infer_layout(wf_node *node, wf_arena *arena) {
    (void)arena;
    const layout_attrs *attrs = node->attrs;
    return wf_layout_type(wf_input_type(node, BAGS), (wf_layout)attrs->layout, attrs->length,
                          &node->outputs[0].type);
}

// The entries stay in their order, and only the offsets change.
static wf_error *split_bags(wf_run *run, const wf_shape *shape, size_t length) {
    const wf_value *bags = run->inputs[BAGS];
    wf_value *out = &run->outputs[0];
    size_t entries = wf_value_entries(bags);
    WF_TRY(wf_value_alloc_sparse(out, run->storage[0], shape, entries, bags->weights != NULL));
    memcpy(out->data, bags->data, entries * wf_dtype_size(bags->type.dtype));
    if (bags->weights)
        memcpy(out->weights, bags->weights, entries * sizeof *out->weights);
    int32_t *offset = out->offsets;
    for (size_t bag = 0, count = wf_value_count(bags); bag < count; bag++) {
        size_t start = (size_t)bags->offsets[bag];
        size_t end = (size_t)bags->offsets[bag + 1];
        for (size_t position = 0, e = start; position < length; position++) {
            *offset++ = (int32_t)e;
            e += e < end && (size_t)wf_position_at(bags, start, e) == position;
        }
    }
    *offset = (int32_t)entries;
    return NULL;
}

static void measure_lengths(const wf_value *bags, int32_t *lengths) {
    for (size_t bag = 0, count = wf_value_count(bags); bag < count; bag++) {
        size_t start = (size_t)bags->offsets[bag];
        size_t end = (size_t)bags->offsets[bag + 1];
        lengths[bag] = start == end ? 0 : wf_position_at(bags, start, end - 1) + 1;
    }
}

// Entry e's place in [bags..., length].
static size_t place_of(const wf_value *bags, size_t bag, size_t e, size_t length) {
    return bag * length + (size_t)wf_position_at(bags, (size_t)bags->offsets[bag], e);
}

static void pad(const wf_value *bags, const layout_attrs *attrs, const wf_value *out) {
    size_t size = wf_dtype_size(out->type.dtype);
    memset(out->data, 0, wf_value_count(out) * size);
    for (size_t bag = 0, e = 0, count = wf_value_count(bags); bag < count; bag++) {
        for (; e < (size_t)bags->offsets[bag + 1]; e++) {
            size_t place = place_of(bags, bag, e, (size_t)attrs->length);
            if (attrs->layout == WF_LAYOUT_IDS)
                memcpy((char *)out->data + place * size, (const char *)bags->data + e * size, size);
            else
                ((float *)out->data)[place] =
                    attrs->layout == WF_LAYOUT_WEIGHTS ? wf_weight_at(bags, e) : 1;
        }
    }
}

static wf_error *run_layout(wf_run *run) {
    const layout_attrs *attrs = run->node->attrs;
    const wf_value *bags = run->inputs[BAGS];
    wf_type type;
    WF_TRY(wf_layout_type(&bags->type, (wf_layout)attrs->layout, attrs->length, &type));
    if (attrs->layout == WF_LAYOUT_BAGS)
        return split_bags(run, &type.shape, (size_t)attrs->length);
    WF_TRY(wf_run_alloc(run, 0, &type.shape));
    if (attrs->layout == WF_LAYOUT_LENGTHS)
        measure_lengths(bags, run->outputs[0].data);
    else
        pad(bags, attrs, &run->outputs[0]);
    return NULL;
}

static wf_error *infer_weights_gradient(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_FLOAT32, WF_SHAPE(WF_RUNTIME_DIM));
    return NULL;
}

static wf_error *run_weights_gradient(wf_run *run) {
    const layout_attrs *attrs = run->node->attrs;
    const wf_value *bags = run->inputs[BAGS];
    const float *upstream = run->inputs[UPSTREAM]->data;
    WF_TRY(wf_run_alloc(run, 0, &WF_SHAPE((int64_t)wf_value_entries(bags))));
    float *out = run->outputs[0].data;
    for (size_t bag = 0, e = 0, count = wf_value_count(bags); bag < count; bag++)
        for (; e < (size_t)bags->offsets[bag + 1]; e++)
            out[e] = upstream[place_of(bags, bag, e, (size_t)attrs->length)];
    return NULL;
}

static const wf_op weights_gradient_op = {
    .name = "padded_weights_gradient",
    .inputs = WF_INPUTS({"bags", WF_TAKES_ANY_IDS | WF_TAKES_SPARSE, WF_ONE},
                        {"upstream", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(layout_attrs),
    .infer = infer_weights_gradient,
    .run = run_weights_gradient,
};

static wf_port layout_gradient(wf_builder *builder, const wf_node *node, size_t input,
                               wf_port upstream) {
    const layout_attrs *attrs = node->attrs;
    if (attrs->layout != WF_LAYOUT_WEIGHTS)
        return attrs->layout == WF_LAYOUT_BAGS ? upstream : WF_NO_PORT;
    return wf_emit(builder, &weights_gradient_op, attrs, WF_PORTS(node->inputs[input], upstream));
}

static const wf_op layout_op = {
    .name = "lay_out_bags",
    .inputs = WF_INPUTS({"bags", WF_TAKES_ANY_IDS | WF_TAKES_SPARSE, WF_ONE}),
    .attrs_size = sizeof(layout_attrs),
    .infer = infer_layout,
    .gradient = layout_gradient,
    .run = run_layout,
};

// Bags are merged with their twins, so that tables share their `distinct`. The rest are outputs.
wf_port wf_emit_layout(wf_builder *builder, wf_port bags, wf_layout layout, int64_t length) {
    layout_attrs attrs = {layout, length};
    return layout == WF_LAYOUT_BAGS ? wf_emit(builder, &layout_op, &attrs, &bags, 1)
                                    : wf_emit_own(builder, &layout_op, &attrs, &bags, 1);
}
