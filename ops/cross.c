// cross.
#include <inttypes.h>

#include "base/hash.h"
#include "ops/dense_rules.h"
#include "ops/entries.h"
#include "ops/registry.h"

typedef struct {
    int64_t buckets;
    const char *namespace;
    uint64_t seed;
} cross_attrs;

static wf_error *merge_rows(int64_t *rows, const wf_shape *shape, size_t input) {
    if (wf_dim_merge(rows, shape->dims[0]))
        return NULL;
    return wf_fail(WF_BAD_DATA, "input %zu has %" PRId64 " rows, but those before have %" PRId64,
                   input + 1, shape->dims[0], *rows);
}

static wf_error *infer_cross(wf_node *node, wf_arena *arena) {
    (void)arena;
    cross_attrs *attrs = node->attrs;
    int64_t rows = WF_RUNTIME_DIM;
    for (size_t i = 0; i < node->input_count; i++) {
        WF_TRY(wf_check_not_id128(node, i));
        WF_TRY(wf_check_least_rank("each input", wf_input_shape(node, i), 1));
        WF_TRY(merge_rows(&rows, wf_input_shape(node, i), i));
    }
    attrs->seed = wf_hash_text(attrs->namespace ? attrs->namespace : node->name, 0);
    node->outputs[0].type = (wf_type){WF_SPARSE, WF_ID, WF_SHAPE(rows)};
    return NULL;
}

// Stops counting just past what a batch can hold.
static size_t product_size(const wf_run *run, size_t row) {
    const size_t too_many = (size_t)INT32_MAX + 1;
    size_t product = 1;
    for (size_t i = 0; i < run->node->input_count; i++) {
        size_t size = wf_row_start(run->inputs[i], row + 1) - wf_row_start(run->inputs[i], row);
        product = WF_MIN(product * WF_MIN(size, too_many), too_many);
    }
    return product;
}

static const float *weights_of(const wf_value *x) {
    return x->type.kind == WF_SPARSE ? x->weights : NULL;
}

// Replaces each of `count` partial crosses with one for each entry in the row of `x`. Going
// backwards, none is overwritten before it is read. Returns their new number.
static size_t extend(const wf_value *x, size_t row, size_t count, uint64_t *ids, float *weights) {
    size_t start = wf_row_start(x, row);
    size_t size = wf_row_start(x, row + 1) - start;
    const float *factors = weights_of(x);
    for (size_t partial = count; partial-- > 0;) {
        uint64_t id = ids[partial];
        float weight = weights ? weights[partial] : 1;
        for (size_t j = 0; j < size; j++) {
            wf_element entry = wf_element_at(x, start + j);
            uint64_t word = entry.bytes ? wf_hash_bytes(entry.bytes, entry.word, 0) : entry.word;
            ids[partial * size + j] = wf_random(id, word);
            if (weights)
                weights[partial * size + j] = factors ? weight * factors[start + j] : weight;
        }
    }
    return count * size;
}

static void cross_row(const wf_run *run, size_t row) {
    const cross_attrs *attrs = run->node->attrs;
    const wf_value *out = &run->outputs[0];
    uint64_t *ids = (uint64_t *)out->data + out->offsets[row];
    float *weights = out->weights ? out->weights + out->offsets[row] : NULL;
    size_t count = 1;
    ids[0] = attrs->seed;
    if (weights)
        weights[0] = 1;
    for (size_t i = 0; i < run->node->input_count; i++)
        count = extend(run->inputs[i], row, count, ids, weights);
    for (size_t e = 0; attrs->buckets && e < count; e++)
        ids[e] %= (uint64_t)attrs->buckets;
}

static wf_error *run_cross(wf_run *run) {
    int64_t rows = WF_RUNTIME_DIM;
    bool weighted = false;
    for (size_t i = 0; i < run->node->input_count; i++) {
        WF_TRY(merge_rows(&rows, wf_run_shape(run, i), i));
        weighted |= weights_of(run->inputs[i]) != NULL;
    }
    size_t entries = 0;
    for (size_t row = 0; row < (size_t)rows; row++) {
        entries += product_size(run, row);
        if (entries > INT32_MAX)
            return wf_error_set_row(
                wf_fail(WF_BAD_DATA, "the batch's crosses are past the limit of 2^31 - 1"),
                (wf_batch_row){row, (size_t)rows});
    }
    wf_value *out = &run->outputs[0];
    WF_TRY(wf_value_alloc_sparse(out, run->storage[0], &WF_SHAPE(rows), entries, weighted));
    out->offsets[0] = 0;
    for (size_t row = 0; row < (size_t)rows; row++) {
        size_t size = product_size(run, row);
        out->offsets[row + 1] = out->offsets[row] + (int32_t)size;
        if (size)
            cross_row(run, row);
    }
    return NULL;
}

static const wf_op cross_op = {
    .name = "cross",
    .family = "Features",
    .doc = "Sparse ids [B]: for each row, a hash of every way to take one entry from each input, "
           "weighted by the product of their weights. Inputs are dense or sparse ids, integers or "
           "strings.",
    .inputs = WF_INPUTS({"a", WF_TAKES_KEYS, WF_ONE}, {"b", WF_TAKES_KEYS, WF_ONE_OR_MORE}),
    .attrs =
        (const wf_field[]){
            WF_FIELD(cross_attrs, buckets, COUNT, "Takes the ids modulo this."),
            WF_FIELD(cross_attrs, namespace, STRING,
                     "Seeds the hash, so that crosses can share a table without sharing ids. The "
                     "default is the node's name."),
            {0},
        },
    .attrs_size = sizeof(cross_attrs),
    .infer = infer_cross,
    .work = wf_work_itemized,
    .run = run_cross,
};

const wf_op *const wf_cross_ops[] = {&cross_op, NULL};
