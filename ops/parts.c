// Taking bags and ids apart: sparse_parts and unique.
#include "backends/cpu/dictionary.h"
#include "backends/cpu/distinct.h"
#include "ops/bags.h"
#include "ops/entries.h"
#include "ops/registry.h"

// ---- sparse_parts. Each output is a node of its own, so that the weights can have a gradient.

typedef enum { VALUES, WEIGHTS, POSITIONS, ENDS, LENGTHS, PART_COUNT } part;

static wf_type part_type(const wf_type *bags, part which, int64_t entries) {
    wf_dtype dtype = which == VALUES ? bags->dtype : which == WEIGHTS ? WF_FLOAT32 : WF_INT32;
    return wf_dense_type(dtype, which >= ENDS ? bags->shape : WF_SHAPE(entries));
}

static wf_error *infer_part(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type =
        part_type(wf_input_type(node, 0), *(const part *)node->attrs, WF_RUNTIME_DIM);
    return NULL;
}

static void describe_bags(const wf_value *bags, part which, int32_t *out) {
    for (size_t bag = 0, count = wf_value_count(bags); bag < count; bag++) {
        int32_t start = bags->offsets[bag];
        int32_t end = bags->offsets[bag + 1];
        if (which != POSITIONS)
            out[bag] = which == ENDS ? end : end - start;
        for (int32_t e = start; which == POSITIONS && e < end; e++)
            out[e] = bags->positions ? bags->positions[e] : e - start;
    }
}

static wf_error *run_part(wf_run *run) {
    part which = *(const part *)run->node->attrs;
    const wf_value *bags = run->inputs[0];
    size_t entries = wf_value_entries(bags);
    wf_type type = part_type(&bags->type, which, (int64_t)entries);
    WF_TRY(wf_run_alloc(run, 0, &type.shape));
    void *out = run->outputs[0].data;
    if (which > WEIGHTS)
        describe_bags(bags, which, out);
    else if (which == WEIGHTS && !bags->weights)
        wf_fill_floats(out, entries, 1);
    else
        memcpy(out, which == VALUES ? bags->data : bags->weights,
               entries * wf_dtype_size(type.dtype));
    return NULL;
}

static wf_port part_gradient(wf_builder *builder, const wf_node *node, size_t input,
                             wf_port upstream) {
    (void)builder, (void)input;
    return *(const part *)node->attrs == WEIGHTS ? upstream : WF_NO_PORT;
}

static const wf_op part_op = {
    .name = "sparse_part",
    .inputs = WF_INPUTS({"bags", WF_TAKES_DENSE | WF_TAKES_SPARSE, WF_ONE}),
    .attrs_size = sizeof(part),
    .infer = infer_part,
    .gradient = part_gradient,
    .guess = wf_guess_entries,
    .run = run_part,
};

wf_port wf_emit_entry_values(wf_builder *builder, wf_port bags) {
    return wf_emit(builder, &part_op, &(part){VALUES}, &bags, 1);
}

static wf_error *infer_parts(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_type *bags = wf_input_type(node, 0);
    if (bags->kind != WF_SPARSE)
        return wf_fail(WF_BAD_GRAPH, "the input must be sparse, but it is %s",
                       wf_type_text(bags).text);
    for (part which = VALUES; which < PART_COUNT; which++)
        node->outputs[which].type = part_type(bags, which, WF_RUNTIME_DIM);
    return NULL;
}

static void lower_parts(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                        wf_port *outputs) {
    (void)node;
    for (part which = VALUES; which < PART_COUNT; which++)
        outputs[which] = wf_emit_own(builder, &part_op, &which, inputs, 1);
}

static const wf_op parts_op = {
    .name = "sparse_parts",
    .family = "Features",
    .doc = "A sparse value as tensors: `values`, `weights` and `positions` [n], and for each bag "
           "its `ends` and `lengths`; the last three are int32. It undoes `sparse_from_segments`.",
    .inputs = WF_INPUTS({"bags", WF_TAKES_DENSE | WF_TAKES_SPARSE, WF_ONE}),
    .outputs = WF_NAMES("values", "weights", "positions", "ends", "lengths"),
    .infer = infer_parts,
    .lower = lower_parts,
};

// ---- unique

enum { DISTINCT, INDEX, COUNTS };

static wf_error *infer_unique(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_type *x = wf_input_type(node, 0);
    node->outputs[DISTINCT].type = wf_dense_type(x->dtype, WF_SHAPE(WF_RUNTIME_DIM));
    node->outputs[INDEX].type = wf_dense_type(WF_INT32, x->shape);
    node->outputs[COUNTS].type = wf_dense_type(WF_INT32, WF_SHAPE(WF_RUNTIME_DIM));
    return wf_check_not_id128(node, 0);
}

static wf_error *run_unique(wf_run *run) {
    const wf_value *x = run->inputs[0];
    wf_value *distinct = &run->outputs[DISTINCT];
    size_t count = wf_value_count(x);
    if (count > INT32_MAX)
        return wf_fail(WF_BAD_DATA, "%zu elements are past the limit of 2^31 - 1", count);
    WF_TRY(wf_run_alloc(run, DISTINCT, &WF_SHAPE((int64_t)count)));
    WF_TRY(wf_run_alloc(run, INDEX, &x->type.shape));
    WF_TRY(wf_buffer_reserve(&run->scratch->data, wf_distinct_slot_count(count), sizeof(int32_t)));
    int32_t *index = run->outputs[INDEX].data;
    size_t found = wf_elements_distinct(x, run->scratch->data.data, distinct, index);
    distinct->type.shape = WF_SHAPE((int64_t)found);
    WF_TRY(wf_run_alloc(run, COUNTS, &distinct->type.shape));
    int32_t *counts = memset(run->outputs[COUNTS].data, 0, found * sizeof *counts);
    for (size_t e = 0; e < count; e++)
        counts[index[e]]++;
    return NULL;
}

static const wf_op unique_op = {
    .name = "unique",
    .family = "Features",
    .doc = "The distinct `values` among ids, integers or strings, in order of first appearance; "
           "the `index` of each element among them; and their `counts`. The last two are int32.",
    .inputs = WF_INPUTS({"x", WF_TAKES_IDS | WF_TAKES_OTHER, WF_ONE}),
    .outputs = WF_NAMES("values", "index", "counts"),
    .infer = infer_unique,
    .guess = wf_guess_entries,
    .run = run_unique,
};

const wf_op *const wf_parts_ops[] = {&parts_op, &unique_op, NULL};
