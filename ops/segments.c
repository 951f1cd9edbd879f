// Bags made from tensors.
#include <inttypes.h>
#include <string.h>

#include "graph/builder.h"
#include "ops/registry.h"
#include "runtime/run.h"

enum { VALUES, ENDS, WEIGHTS };

static wf_error *check_weights(const wf_shape *values, const wf_shape *weights) {
    if (wf_shape_compatible(values, weights))
        return NULL;
    return wf_fail(WF_BAD_DATA, "the weights have shape %s, but the ids have %s",
                   wf_shape_text(weights).text, wf_shape_text(values).text);
}

static wf_error *infer_segments(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_type *values = wf_input_type(node, VALUES);
    const wf_shape *ends = wf_input_shape(node, ENDS);
    if (values->shape.rank != 1 || ends->rank != 1)
        return wf_fail(WF_BAD_GRAPH,
                       "the ids and the ends must be vectors, but have shapes %s and %s",
                       wf_shape_text(&values->shape).text, wf_shape_text(ends).text);
    node->outputs[0].type = (wf_type){WF_SPARSE, values->dtype, *ends};
    return node->input_count > WEIGHTS
               ? check_weights(&values->shape, wf_input_shape(node, WEIGHTS))
               : NULL;
}

static wf_error *copy_ends(const wf_value *ends, size_t entries, int32_t *offsets) {
    size_t bags = wf_value_count(ends);
    offsets[0] = 0;
    for (size_t bag = 0; bag < bags; bag++) {
        int64_t end = wf_integer_at(ends, bag);
        if (end < offsets[bag] || end > (int64_t)entries)
            return wf_fail(WF_BAD_DATA, "end %zu is %" PRId64 ", but must be from %d to %zu", bag,
                           end, offsets[bag], entries);
        offsets[bag + 1] = (int32_t)end;
    }
    if ((size_t)offsets[bags] != entries)
        return wf_fail(WF_BAD_DATA, "the bags end at %d, but there are %zu ids", offsets[bags],
                       entries);
    return NULL;
}

static void copy_weights(const wf_value *weights, size_t entries, float *out) {
    if (weights->type.dtype == WF_FLOAT32) {
        memcpy(out, weights->data, entries * sizeof *out);
        return;
    }
    for (size_t e = 0; e < entries; e++)
        out[e] = (float)wf_integer_at(weights, e);
}

static wf_error *run_segments(wf_run *run) {
    const wf_value *values = run->inputs[VALUES];
    wf_value *out = &run->outputs[0];
    size_t entries = wf_value_count(values);
    bool weighted = run->node->input_count > WEIGHTS;
    if (weighted)
        WF_TRY(check_weights(&values->type.shape, wf_run_shape(run, WEIGHTS)));
    WF_TRY(wf_value_alloc_sparse(out, run->storage[0], wf_run_shape(run, ENDS), entries, weighted));
    memcpy(out->data, values->data, entries * wf_dtype_size(values->type.dtype));
    if (weighted)
        copy_weights(run->inputs[WEIGHTS], entries, out->weights);
    return copy_ends(run->inputs[ENDS], entries, out->offsets);
}

static wf_port segments_gradient(wf_builder *builder, const wf_node *node, size_t input,
                                 wf_port upstream) {
    (void)builder, (void)node;
    return input == WEIGHTS ? upstream : WF_NO_PORT;
}

static const wf_op segments_op = {
    .name = "sparse_from_segments",
    .family = "Inputs",
    .doc =
        "Cuts `ids` [n] and their `weights` [n] into bags [B]: bag b ends before entry `ends[b]`.",
    .inputs = WF_INPUTS({"ids", WF_TAKES_DENSE, WF_ONE}, {"ends", WF_TAKES_INTEGER, WF_ONE},
                        {"weights", WF_TAKES_NUMBER, WF_OPTIONAL}),
    .infer = infer_segments,
    .gradient = segments_gradient,
    .run = run_segments,
};

const wf_op *const wf_segment_ops[] = {&segments_op, NULL};
