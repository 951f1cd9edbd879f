#include "runtime/repeat.h"

#include <string.h>

#include "base/value_copy.h"
#include "runtime/compute.h"

enum { BATCH, FIRST_PART };

static wf_error *infer_repeat(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_type *type = &node->outputs[0].type;
    *type = *wf_input_type(node, FIRST_PART);
    for (size_t i = FIRST_PART + 1; i < node->input_count; i++)
        type->shape.dims[1] += wf_input_shape(node, i)->dims[1];
    return NULL;
}

// The elements or bags that a part gives to one row.
typedef struct {
    size_t first, count;
} stretch;

static stretch row_of(const wf_value *part, size_t row) {
    const wf_shape *shape = &part->type.shape;
    size_t width = wf_shape_span(shape, 1, shape->rank);
    return (stretch){shape->dims[0] == 1 ? 0 : row * width, width};
}

static wf_error *repeat_dense(wf_run *run, const wf_shape *shape) {
    WF_TRY(wf_run_alloc(run, 0, shape));
    size_t size = wf_dtype_size(run->outputs[0].type.dtype);
    size_t count = run->node->input_count - FIRST_PART;
    WF_TRY(wf_buffer_reserve(&run->scratch->data, count, sizeof(wf_strip)));
    wf_strip *strips = run->scratch->data.data;
    for (size_t i = 0; i < count; i++) {
        const wf_value *part = run->inputs[FIRST_PART + i];
        stretch second = row_of(part, 1);
        strips[i] = (wf_strip){part->data, second.count * size, second.first * size};
    }
    WF_COMPUTE(run, join, strips, count, (size_t)shape->dims[0], run->outputs[0].data);
    return NULL;
}

static wf_error *alloc_sparse(wf_run *run, const wf_shape *shape) {
    size_t entries = 0;
    bool weighted = false;
    for (size_t i = FIRST_PART; i < run->node->input_count; i++) {
        const wf_value *part = run->inputs[i];
        size_t copies = wf_value_rows(part) == 1 ? (size_t)shape->dims[0] : 1;
        entries += wf_value_entries(part) * WF_MIN(copies, (size_t)INT32_MAX + 1);
        weighted |= part->weights != NULL;
    }
    WF_TRY(wf_value_alloc_sparse(&run->outputs[0], run->storage[0], shape, entries, weighted));
    if (!run->inputs[FIRST_PART]->positions) // Only a sole part has any.
        return NULL;
    WF_TRY(wf_buffer_reserve(&run->storage[0]->positions, entries, sizeof(int32_t)));
    run->outputs[0].positions = run->storage[0]->positions.data;
    return NULL;
}

// Copies bags to `out`, where they start at `bag`.
static void append_bags(wf_value *out, size_t bag, const wf_value *part, stretch bags) {
    const int32_t *offsets = part->offsets + bags.first;
    size_t from = (size_t)offsets[0];
    size_t to = (size_t)out->offsets[bag];
    size_t count = (size_t)offsets[bags.count] - from;
    size_t size = wf_dtype_size(out->type.dtype);
    for (size_t i = 1; i <= bags.count; i++)
        out->offsets[bag + i] = (int32_t)to + (offsets[i] - offsets[0]);
    memcpy((char *)out->data + to * size, (const char *)part->data + from * size, count * size);
    if (part->weights)
        memcpy(out->weights + to, part->weights + from, count * sizeof(float));
    else if (out->weights)
        wf_fill_floats(out->weights + to, count, 1);
    if (out->positions)
        memcpy(out->positions + to, part->positions + from, count * sizeof(int32_t));
}

static wf_error *repeat_sparse(wf_run *run, const wf_shape *shape) {
    WF_TRY(alloc_sparse(run, shape));
    run->outputs[0].offsets[0] = 0;
    for (size_t row = 0, bag = 0; row < (size_t)shape->dims[0]; row++) {
        for (size_t i = FIRST_PART; i < run->node->input_count; i++) {
            stretch bags = row_of(run->inputs[i], row);
            append_bags(&run->outputs[0], bag, run->inputs[i], bags);
            bag += bags.count;
        }
    }
    return NULL;
}

static wf_error *run_repeat(wf_run *run) {
    wf_value *out = &run->outputs[0];
    wf_shape shape = *wf_run_shape(run, FIRST_PART);
    shape.dims[0] = wf_run_shape(run, BATCH)->dims[0];
    for (size_t i = FIRST_PART + 1; i < run->node->input_count; i++)
        shape.dims[1] += wf_run_shape(run, i)->dims[1];
    WF_TRY(out->type.kind == WF_SPARSE ? repeat_sparse(run, &shape) : repeat_dense(run, &shape));
    return out->type.dtype == WF_STRING
               ? wf_copy_string_bytes(out->data, wf_value_entries(out), &run->storage[0]->extra)
               : NULL;
}

static bool is_dense(const wf_node *node) {
    return node->outputs[0].type.kind == WF_DENSE;
}

static const wf_op repeat_op = {
    .name = "repeat_rows",
    .inputs = WF_INPUTS({"batch", WF_TAKES_ANYTHING, WF_ONE},
                        {"parts", WF_TAKES_ANYTHING, WF_ONE_OR_MORE}),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_repeat,
    .run = run_repeat,
    .gpu = &(const wf_gpu_def){.accepts = is_dense, .stages = true},
    .shape_inputs = WF_BIT(BATCH),
};

wf_port wf_emit_repeat(wf_builder *builder, wf_port batch, const wf_port *parts, size_t count) {
    wf_port *inputs = wf_builder_alloc(builder, FIRST_PART + count, sizeof *inputs);
    if (!inputs)
        return parts[0];
    inputs[BATCH] = batch;
    memcpy(inputs + FIRST_PART, parts, count * sizeof *parts);
    return wf_emit(builder, &repeat_op, NULL, inputs, FIRST_PART + count);
}
