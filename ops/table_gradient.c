#include "ops/table_gradient.h"

#include <stdlib.h>
#include <string.h>

#include "backends/cpu/bags.h"
#include "backends/sparse.h"
#include "runtime/compute.h"

static wf_error *infer_note(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type.kind = WF_TABLE;
    return NULL;
}

// Its inputs are pairs of bags and upstream. Nothing reads it, so it never runs.
static const wf_op note_op = {
    .name = "lookups",
    .inputs = WF_INPUTS({"pairs", WF_TAKES_ANYTHING, WF_ONE_OR_MORE}),
    .infer = infer_note,
};

wf_port wf_note_lookup(wf_builder *builder, wf_port bags, wf_port upstream) {
    return wf_emit_own(builder, &note_op, NULL, WF_PORTS(bags, upstream));
}

static int compare_file_order(const void *a, const void *b) {
    const wf_node *x = ((const wf_port *)a)->node;
    const wf_node *y = ((const wf_port *)b)->node;
    if (x->origin->file_order != y->origin->file_order)
        return x->origin->file_order < y->origin->file_order ? -1 : 1;
    return (x->index > y->index) - (x->index < y->index);
}

wf_port wf_join_lookups(wf_builder *builder, wf_port *notes, size_t count) {
    qsort(notes, count, sizeof *notes, compare_file_order);
    wf_port *pairs = wf_builder_alloc(builder, count, 2 * sizeof *pairs);
    for (size_t i = 0; pairs && i < count; i++)
        memcpy(&pairs[2 * i], notes[i].node->inputs, 2 * sizeof *pairs);
    return wf_emit_own(builder, &note_op, NULL, pairs, 2 * count);
}

// ---- Every lookup's upstream in one matrix, with a row for each bag

static wf_error *infer_rows(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type =
        wf_dense_type(WF_FLOAT32, WF_SHAPE(WF_RUNTIME_DIM, *(const int64_t *)node->attrs));
    return NULL;
}

static wf_error *run_stack(wf_run *run) {
    int64_t dim = *(const int64_t *)run->node->attrs;
    size_t total = 0;
    for (size_t i = 0; i < run->node->input_count; i++)
        total += wf_value_count(run->inputs[i]);
    WF_TRY(wf_run_alloc(run, 0, &WF_SHAPE((int64_t)total / dim, dim)));
    float *next = run->outputs[0].data;
    for (size_t i = 0; i < run->node->input_count; i++) {
        size_t bytes = wf_value_count(run->inputs[i]) * sizeof *next;
        if (run->queue)
            wf_run_accelerator(run)->copy(run->queue, WF_WITHIN_GPU, next, run->inputs[i]->data,
                                          bytes);
        else
            memcpy(next, run->inputs[i]->data, bytes);
        next += wf_value_count(run->inputs[i]);
    }
    return NULL;
}

static void guess_stack(const wf_node_sizes *sizes, size_t output, wf_shape *shape) {
    (void)output;
    size_t total = 0;
    for (size_t i = 0; i < sizes->node->input_count; i++)
        total += sizes->inputs[i]->entries;
    shape->dims[0] = (int64_t)total / shape->dims[1];
}

static const wf_op stack_op = {
    .name = "stack_upstreams",
    .inputs = WF_INPUTS({"upstream", WF_TAKES_FLOAT, WF_ANY_NUMBER}),
    .attrs_size = sizeof(int64_t),
    .infer = infer_rows,
    .work = wf_work_move,
    .guess = guess_stack,
    .run = run_stack,
    .gpu = &wf_gpu_plain,
};

// ---- A row for each distinct id

enum { HOLDERS = WF_ROW_GRADIENTS_HOLDERS, UPSTREAM = WF_ROW_GRADIENTS_UPSTREAM };

wf_bag_sum wf_row_gradients_sum(const wf_value *holders, const wf_value *upstream, size_t dim) {
    return (wf_bag_sum){.dim = dim,
                        .matrix = upstream->data,
                        .index = holders->data,
                        .offsets = holders->offsets,
                        .weights = holders->weights};
}

static wf_error *run_rows(wf_run *run) {
    const wf_value *holders = run->inputs[HOLDERS];
    int64_t dim = *(const int64_t *)run->node->attrs;
    WF_TRY(wf_run_alloc(run, 0, &WF_SHAPE(holders->type.shape.dims[0], dim)));
    wf_bag_sum sum = wf_row_gradients_sum(holders, run->inputs[UPSTREAM], (size_t)dim);
    sum.out = run->outputs[0].data;
    if (run->queue)
        wf_run_sparse(run)->sums->sum_segments(run->queue, &sum, wf_value_count(holders),
                                               wf_value_entries(holders));
    else
        wf_sum_all_bags(run->env->cpu, &sum, wf_value_count(holders), run->env->workers);
    return NULL;
}

// Every entry reads its bag's row of the upstream.
static wf_work rows_work(const wf_node_sizes *sizes) {
    const wf_value_size *holders = sizes->inputs[HOLDERS];
    double floats = (double)holders->entries * (double)*(const int64_t *)sizes->node->attrs;
    double bytes = (double)(holders->bytes + sizes->outputs[0].bytes);
    return (wf_work){.flops = 2 * floats, .bytes = bytes + floats * sizeof(float)};
}

const wf_op wf_row_gradients_op = {
    .name = "row_gradients",
    .inputs = WF_INPUTS({"holders", WF_TAKES_INTEGER | WF_TAKES_SPARSE, WF_ONE},
                        {"upstream", WF_TAKES_FLOAT, WF_ONE}),
    .attrs_size = sizeof(int64_t),
    .infer = infer_rows,
    .work = rows_work,
    .run = run_rows,
    .gpu = &wf_gpu_plain,
};

wf_port wf_emit_row_gradients(wf_builder *builder, const wf_node *distinct, int64_t dim,
                              const wf_port *upstreams) {
    size_t count = upstreams ? distinct->input_count : 0; // The builder may have failed.
    wf_port upstream =
        count == 1 ? upstreams[0] : wf_emit(builder, &stack_op, &dim, upstreams, count);
    if (count != 1)
        upstream.node->is_backward = true;
    return wf_emit(builder, &wf_row_gradients_op, &dim,
                   WF_PORTS(wf_node_port(distinct, WF_DISTINCT_HOLDERS), upstream));
}

wf_table_gradient wf_emit_table_gradient(wf_builder *builder, wf_port note, int64_t dim,
                                         wf_id_order order) {
    size_t count = note.node ? note.node->input_count / 2 : 0;
    wf_port *bags = wf_builder_alloc(builder, count, sizeof *bags);
    wf_port *upstreams = wf_builder_alloc(builder, count, sizeof *upstreams);
    for (size_t i = 0; bags && upstreams && i < count; i++) {
        bags[i] = note.node->inputs[2 * i];
        upstreams[i] = note.node->inputs[2 * i + 1];
    }
    const wf_node *distinct = wf_emit_distinct(builder, bags, count, order);
    wf_port rows = wf_emit_row_gradients(builder, distinct, dim, upstreams);
    rows.node->is_backward = true;
    rows.node->credited = count ? note.node->origin : NULL;
    return (wf_table_gradient){distinct, rows};
}
