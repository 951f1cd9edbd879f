// in_batch_softmax: a product of queries and items, then a softmax loss whose labels are the
// diagonal.
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "backends/cpu/loss.h"
#include "graph/feed.h"
#include "ops/arithmetic.h"
#include "ops/dense_rules.h"
#include "ops/loss.h"
#include "ops/matmul.h"
#include "ops/registry.h"
#include "runtime/ranks/all_rows.h"
#include "runtime/ranks/exchange.h"

enum { QUERIES, ITEMS, IDS };
enum { TAKES_ITEM_IDS = WF_TAKES_ANY_IDS | WF_TAKES_SPARSE };

static wf_error *check_ids_shape(const wf_shape *ids, int64_t rows) {
    if (wf_shape_compatible(ids, &WF_SHAPE(rows)) || wf_shape_compatible(ids, &WF_SHAPE(rows, 1)))
        return NULL;
    return wf_fail(WF_BAD_DATA, "the item ids are %s, but must be %s or %s: one for each item",
                   wf_shape_text(ids).text, wf_shape_text(&WF_SHAPE(rows)).text,
                   wf_shape_text(&WF_SHAPE(rows, 1)).text);
}

static wf_error *check_bags_of_one(const wf_run *run, const wf_value *ids) {
    size_t rows = wf_value_count(ids);
    if (run->queue) {
        WF_ON_GPU(run, check_bags_of_one, ids->offsets, rows, run->fault);
        return NULL;
    }
    for (size_t row = 0; row < rows; row++) {
        int32_t count = ids->offsets[row + 1] - ids->offsets[row];
        if (count != 1)
            return wf_error_set_row(wf_fail(WF_BAD_DATA,
                                            "item %zu of the batch has %" PRId32
                                            " ids, but needs exactly one",
                                            row, count),
                                    (wf_batch_row){row, rows});
    }
    return NULL;
}

static wf_error *check_square(const wf_shape *scores) {
    if (scores->dims[0] == scores->dims[1])
        return NULL;
    return wf_fail(WF_BAD_DATA,
                   "each query needs its item, but the queries number %" PRId64
                   " and the items %" PRId64,
                   scores->dims[0], scores->dims[1]);
}

// ---- The labels: 0, 1, 2... for the rows of the scores

static wf_error *infer_labels(wf_node *node, wf_arena *arena) {
    (void)arena;
    wf_node_set_output(node, WF_INT64, &WF_SHAPE(wf_input_shape(node, 0)->dims[0]));
    return NULL;
}

static wf_error *run_labels(wf_run *run) {
    const wf_shape *scores = wf_run_shape(run, 0);
    WF_TRY(check_square(scores));
    WF_TRY(wf_run_alloc(run, 0, &WF_SHAPE(scores->dims[0])));
    WF_COMPUTE(run, count_up, run->outputs[0].data, (size_t)scores->dims[0]);
    return NULL;
}

static const wf_op labels_op = {
    .name = "diagonal_labels",
    .inputs = WF_INPUTS({"scores", WF_TAKES_FLOAT, WF_ONE}),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_labels,
    .cost = wf_cost_nothing,
    .work = wf_work_fill,
    .run = run_labels,
    .gpu = &wf_gpu_plain,
    .shape_inputs = WF_BIT(0),
};

// ---- Masking duplicates

static wf_error *run_mask_duplicates(wf_run *run) {
    const wf_shape *scores = wf_run_shape(run, 0);
    const wf_value *ids = run->inputs[1];
    WF_TRY(check_square(scores));
    WF_TRY(check_ids_shape(&ids->type.shape, scores->dims[0]));
    if (ids->type.kind == WF_SPARSE)
        WF_TRY(check_bags_of_one(run, ids));
    WF_TRY(wf_run_alloc(run, 0, scores));
    if (wf_value_entries(ids) < wf_value_count(ids))
        return NULL; // A GPU is about to raise its fault.
    WF_COMPUTE(run, mask_duplicates, run->inputs[0]->data, ids->data,
               wf_dtype_size(ids->type.dtype), (size_t)scores->dims[0], run->outputs[0].data);
    return NULL;
}

// The loss's gradient is already 0 at the masked places.
static wf_port mask_duplicates_gradient(wf_builder *builder, const wf_node *node, size_t input,
                                        wf_port upstream) {
    (void)builder;
    (void)node;
    return input == 0 ? upstream : WF_NO_PORT;
}

static const wf_op mask_duplicates_op = {
    .name = "mask_duplicates",
    .inputs = WF_INPUTS({"scores", WF_TAKES_FLOAT, WF_ONE}, {"ids", TAKES_ITEM_IDS, WF_ONE}),
    .infer = wf_infer_same_type,
    .gradient = mask_duplicates_gradient,
    .run = run_mask_duplicates,
    .gpu = &wf_gpu_may_fault,
};

// ---- In a group, a rank scores its queries against all ranks' items, so its labels start further
// on.

enum { SCORES, STARTS, LABELS = STARTS };

static wf_error *run_own_labels(wf_run *run) {
    int64_t rows = wf_run_shape(run, SCORES)->dims[0];
    const int32_t *own =
        (const int32_t *)run->inputs[STARTS]->data + wf_group_rank(run->env->group);
    WF_TRY(check_square(&WF_SHAPE(rows, own[1] - own[0])));
    WF_TRY(wf_run_alloc(run, 0, &WF_SHAPE(rows)));
    for (int64_t row = 0; row < rows; row++)
        ((int64_t *)run->outputs[0].data)[row] = own[0] + row;
    return NULL;
}

static const wf_op own_labels_op = {
    .name = "own_labels",
    .inputs = WF_INPUTS({"scores", WF_TAKES_FLOAT, WF_ONE}, {"starts", WF_TAKES_INTEGER, WF_ONE}),
    .flags = WF_OP_STOPS_GRADIENT,
    .infer = infer_labels,
    .work = wf_work_fill,
    .run = run_own_labels,
    .shape_inputs = WF_BIT(SCORES),
};

// The size is a constant wherever this is inlined.
static inline void mask_row(float *row, size_t items, const char *ids, size_t label, size_t size) {
    for (size_t i = 0; i < items; i++)
        if (i != label && memcmp(ids + i * size, ids + label * size, size) == 0)
            row[i] = -FLT_MAX;
}

static wf_error *run_mask_among_all(wf_run *run) {
    const wf_shape *scores = wf_run_shape(run, SCORES);
    const int64_t *labels = run->inputs[LABELS]->data;
    const wf_value *ids = run->inputs[IDS];
    WF_TRY(check_ids_shape(&ids->type.shape, scores->dims[1]));
    if (ids->type.kind == WF_SPARSE)
        WF_TRY(check_bags_of_one(run, ids));
    WF_TRY(wf_run_alloc(run, 0, scores));
    size_t items = (size_t)scores->dims[1];
    size_t size = wf_dtype_size(ids->type.dtype);
    for (size_t q = 0; q < (size_t)scores->dims[0]; q++) {
        float *row = (float *)run->outputs[0].data + q * items;
        memcpy(row, (const float *)run->inputs[SCORES]->data + q * items, items * sizeof *row);
        if (size == sizeof(uint64_t))
            mask_row(row, items, ids->data, (size_t)labels[q], sizeof(uint64_t));
        else
            mask_row(row, items, ids->data, (size_t)labels[q], size);
    }
    return NULL;
}

static const wf_op mask_among_all_op = {
    .name = "mask_among_all",
    .inputs = WF_INPUTS({"scores", WF_TAKES_FLOAT, WF_ONE}, {"labels", WF_TAKES_INTEGER, WF_ONE},
                        {"ids", TAKES_ITEM_IDS, WF_ONE}),
    .infer = wf_infer_same_type,
    .gradient = mask_duplicates_gradient,
    .run = run_mask_among_all,
};

// `ids` may be WF_NO_PORT.
static wf_port emit_loss_among_all(wf_builder *builder, wf_port queries, wf_port items, wf_port ids,
                                   wf_reduction reduction) {
    const wf_node *all = wf_emit_exchange_with_all(builder, items);
    wf_port scores =
        wf_emit_matmul(builder, queries, false, wf_node_port(all, WF_EXCHANGE_ROWS), true);
    wf_port labels = wf_emit(builder, &own_labels_op, NULL,
                             WF_PORTS(scores, wf_node_port(all, WF_EXCHANGE_STARTS)));
    if (ids.node)
        scores = wf_emit(builder, &mask_among_all_op, NULL,
                         WF_PORTS(scores, labels, wf_emit_all_rows(builder, ids)));
    return wf_emit_sparse_softmax_loss(builder, scores, labels, reduction);
}

// ---- in_batch_softmax

typedef struct {
    float temperature;
    wf_reduction reduction;
} in_batch_attrs;

static const wf_field in_batch_fields[] = {
    WF_FIELD(in_batch_attrs, temperature, FLOAT, "What the dot products are divided by.",
             .fallback = "1"),
    WF_REDUCTION_FIELD(in_batch_attrs),
    {0},
};

static wf_error *infer_in_batch(wf_node *node, wf_arena *arena) {
    (void)arena;
    const in_batch_attrs *attrs = node->attrs;
    if (attrs->temperature <= 0 || !isnormal(attrs->temperature))
        return wf_fail(WF_BAD_GRAPH, "\"temperature\" must be above 0");
    const wf_shape *queries = wf_input_shape(node, QUERIES);
    const wf_shape *items = wf_input_shape(node, ITEMS);
    if (queries->rank != 2 || !wf_shape_compatible(queries, items))
        return wf_fail(WF_BAD_GRAPH, "the queries are %s and the items %s, but both must be [B, D]",
                       wf_shape_text(queries).text, wf_shape_text(items).text);
    if (node->input_count > IDS)
        WF_TRY(check_ids_shape(wf_input_shape(node, IDS), queries->dims[0]));
    bool each = attrs->reduction == WF_REDUCTION_NONE;
    wf_node_set_output(node, WF_FLOAT32, each ? &WF_SHAPE(queries->dims[0]) : &WF_SCALAR);
    return NULL;
}

static void lower_in_batch(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                           wf_port *outputs) {
    const in_batch_attrs *attrs = node->attrs;
    wf_port queries = wf_emit_scaled(builder, inputs[QUERIES], 1 / attrs->temperature);
    if (wf_builder_ranks(builder) > 1 && wf_type_has_rows(wf_input_type(node, ITEMS))) {
        wf_port ids = node->input_count > IDS ? inputs[IDS] : WF_NO_PORT;
        outputs[0] = emit_loss_among_all(builder, queries, inputs[ITEMS], ids, attrs->reduction);
        return;
    }
    wf_port scores = wf_emit_matmul(builder, queries, false, inputs[ITEMS], true);
    if (node->input_count > IDS)
        scores = wf_emit(builder, &mask_duplicates_op, NULL, WF_PORTS(scores, inputs[IDS]));
    wf_port labels = wf_emit(builder, &labels_op, NULL, &scores, 1);
    outputs[0] = wf_emit_sparse_softmax_loss(builder, scores, labels, attrs->reduction);
}

static wf_pooling pooling_of(const wf_node *node) {
    return wf_reduction_pooling(((const in_batch_attrs *)node->attrs)->reduction);
}

static const wf_op in_batch_op = {
    .name = "in_batch_softmax",
    .family = "Losses",
    .doc =
        "The loss of a retrieval model, for queries and items that are both [B, D]. Each query's "
        "dot products with all the batch's items are its logits, and the item in its own row is "
        "the right class. With `item_ids`, which are [B] or [B, 1] and dense or bags of one, "
        "other rows that hold the same item do not count as wrong answers.",
    .inputs = WF_INPUTS({"queries", WF_TAKES_FLOAT, WF_ONE}, {"items", WF_TAKES_FLOAT, WF_ONE},
                        {"item_ids", TAKES_ITEM_IDS, WF_OPTIONAL}),
    .attrs = in_batch_fields,
    .attrs_size = sizeof(in_batch_attrs),
    .infer = infer_in_batch,
    .lower = lower_in_batch,
    .pooling = pooling_of,
};

const wf_op *const wf_in_batch_ops[] = {&in_batch_op, NULL};
