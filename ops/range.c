// range and from_tensor: sources whose records are numbered rather than read.
#include <string.h>

#include "base/value_json.h"
#include "ops/registry.h"
#include "ops/source.h"

typedef struct {
    wf_source_attrs source;
    int64_t start, stop, step; // range
    const wf_json *json;       // from_tensor
    wf_dtype dtype;
    wf_value value;
    wf_storage storage;
} numbered_attrs;

static wf_error *infer_rows(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = node->origin->outputs[0].type;
    return NULL;
}

static wf_error *run_rows(wf_run *run) {
    const numbered_attrs *attrs = run->node->origin->attrs;
    const wf_records *records = run->inputs[0]->data;
    wf_shape shape = run->node->outputs[0].type.shape;
    shape.dims[0] = (int64_t)records->count;
    WF_TRY(wf_run_alloc(run, 0, &shape));
    size_t size = wf_shape_span(&shape, 1, shape.rank) * wf_dtype_size(run->outputs[0].type.dtype);
    for (size_t i = 0; i < records->count; i++) {
        uint64_t number = 0;
        memcpy(&number, records->text + records->items[i].offset, sizeof number);
        uint64_t value = (uint64_t)attrs->start + number * (uint64_t)attrs->step;
        const void *row =
            attrs->json ? (const char *)attrs->value.data + number * size : (const void *)&value;
        memcpy((char *)run->outputs[0].data + i * size, row, size);
    }
    return NULL;
}

static const wf_op rows_op = {
    .name = "numbered_rows",
    .inputs = WF_INPUTS({"records", WF_TAKES_ANYTHING, WF_ONE}),
    .infer = infer_rows,
    .run = run_rows,
};

static void lower_numbered(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                           wf_port *outputs) {
    (void)node, (void)inputs;
    wf_port records = wf_emit_records(builder);
    outputs[0] = wf_emit_own(builder, &rows_op, NULL, &records, 1);
}

static wf_error *infer_range(wf_node *node, wf_arena *arena) {
    (void)arena;
    numbered_attrs *attrs = node->attrs;
    if (attrs->step == 0)
        return wf_fail(WF_BAD_GRAPH, "\"step\" cannot be 0");
    bool rises = attrs->step > 0;
    // Unsigned, because the distance between two int64 values may not be one.
    uint64_t distance = (uint64_t)attrs->stop - (uint64_t)attrs->start;
    if (rises ? attrs->stop > attrs->start : attrs->stop < attrs->start)
        attrs->source.count = rises ? wf_divide_up(distance, (uint64_t)attrs->step)
                                    : wf_divide_up(0 - distance, 0 - (uint64_t)attrs->step);
    node->outputs[0].type = wf_dense_type(WF_INT64, WF_SHAPE(WF_RUNTIME_DIM));
    return wf_source_infer(&attrs->source);
}

static const wf_op range_op = {
    .name = "range",
    .family = "Inputs",
    .doc = "A source of int64 numbers, in batches [B].",
    .attrs =
        (const wf_field[]){
            WF_FIELD(numbered_attrs, start, INT, "The first number.", .fallback = "0"),
            WF_FIELD(numbered_attrs, stop, INT, "The numbers end before this.", .required = true),
            WF_FIELD(numbered_attrs, step, INT, "From one number to the next.", .fallback = "1"),
            WF_SOURCE_FIELDS,
            {0},
        },
    .attrs_size = sizeof(numbered_attrs),
    .flags = WF_OP_BATCHES,
    .infer = infer_range,
    .lower = lower_numbered,
    .state = &wf_source_state,
};

static wf_error *infer_from_tensor(wf_node *node, wf_arena *arena) {
    (void)arena;
    numbered_attrs *attrs = node->attrs;
    WF_TRY(
        wf_error_wrap(wf_dense_from_json(attrs->json, attrs->dtype, &attrs->value, &attrs->storage),
                      "\"value\""));
    wf_type type = attrs->value.type;
    if (type.shape.rank == 0)
        return wf_error_wrap(wf_json_expected("a list of records", attrs->json), "\"value\"");
    attrs->source.count = (uint64_t)type.shape.dims[0];
    type.shape.dims[0] = WF_RUNTIME_DIM;
    node->outputs[0].type = type;
    return wf_source_infer(&attrs->source);
}

static void release_from_tensor(wf_node *node) {
    wf_storage_free(&((numbered_attrs *)node->attrs)->storage);
}

static const wf_op from_tensor_op = {
    .name = "from_tensor",
    .family = "Inputs",
    .doc = "A source whose records are a tensor's slices along axis 0.",
    .attrs =
        (const wf_field[]){
            WF_FIELD_AS("value", numbered_attrs, json, JSON, "The tensor, as nested lists.",
                        .required = true),
            WF_FIELD(numbered_attrs, dtype, CHOICE, "The elements' type.",
                     .fallback = "\"float32\"", .choices = wf_dtype_names),
            WF_SOURCE_FIELDS,
            {0},
        },
    .attrs_size = sizeof(numbered_attrs),
    .flags = WF_OP_BATCHES,
    .infer = infer_from_tensor,
    .release = release_from_tensor,
    .lower = lower_numbered,
    .state = &wf_source_state,
};

const wf_op *const wf_range_ops[] = {&range_op, &from_tensor_op, NULL};
