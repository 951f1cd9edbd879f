#include "ops/click_counts.h"

#include "backends/clicks.h"
#include "ops/dense_rules.h"
#include "ops/table_gradient.h"
#include "runtime/ranks/exchange.h"

enum { LABEL = 1, FIRST_BAGS }; // after the holders

static wf_error *count_bags(const wf_run *run, size_t holders, size_t *bags) {
    size_t rows = wf_value_count(run->inputs[holders + LABEL]);
    for (size_t i = holders + FIRST_BAGS; i < run->node->input_count; i++) {
        const wf_shape *shape = wf_run_shape(run, i);
        if (shape->rank == 0 || (size_t)shape->dims[0] != rows)
            return wf_fail(WF_BAD_DATA,
                           "there are %zu labels, so each lookup must have that many rows, but one "
                           "has shape %s",
                           rows, wf_shape_text(shape).text);
        *bags += wf_shape_count(shape);
    }
    return NULL;
}

// In the order in which `distinct` numbers the bags.
static void spread_labels(const wf_run *run, size_t holders, const float *labels, float *out) {
    size_t rows = wf_value_count(run->inputs[holders + LABEL]);
    for (size_t i = holders + FIRST_BAGS; rows > 0 && i < run->node->input_count; i++) {
        size_t bags = wf_shape_count(wf_run_shape(run, i));
        if (run->queue)
            wf_run_sparse(run)->clicks->label_bags(run->queue, labels, rows, bags / rows, out,
                                                   run->fault);
        else
            for (size_t bag = 0; bag < bags; bag++)
                out[bag] = labels[bag / (bags / rows)];
        out += bags;
    }
}

// On a GPU, spreading the labels checks them.
wf_error *wf_click_label_bags(wf_run *run, size_t holders) {
    const void *labels = NULL;
    WF_TRY(wf_run_input_as(run, holders + LABEL, WF_FLOAT32, &run->scratch->positions, &labels));
    if (!run->queue)
        WF_TRY(wf_check_binary_labels(labels, wf_run_shape(run, holders + LABEL)));
    size_t bags = 0;
    WF_TRY(count_bags(run, holders, &bags));
    WF_TRY(wf_buffer_reserve(&run->scratch->weights, bags, sizeof(float)));
    spread_labels(run, holders, labels, run->scratch->weights.data);
    return NULL;
}

void wf_click_count(const wf_run *run, size_t holders, wf_click_counts *counts) {
    const wf_value *held = run->inputs[holders];
    const float *bag_labels = run->scratch->weights.data;
    for (size_t u = 0; u < wf_value_count(held); u++) {
        counts[u] = (wf_click_counts){(float)(held->offsets[u + 1] - held->offsets[u]), 0};
        for (int32_t e = held->offsets[u]; e < held->offsets[u + 1]; e++)
            counts[u].clicks += bag_labels[((const int32_t *)held->data)[e]];
    }
}

// ---- In a group, each rank counts its own rows, and the counts travel as gradients do.

static wf_error *infer_counts(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_FLOAT32, WF_SHAPE(WF_RUNTIME_DIM, 2));
    return NULL;
}

static wf_error *run_counts(wf_run *run) {
    WF_TRY(wf_click_label_bags(run, 0));
    WF_TRY(wf_run_alloc(run, 0, &WF_SHAPE(wf_run_shape(run, 0)->dims[0], 2)));
    wf_click_count(run, 0, run->outputs[0].data);
    return NULL;
}

static const wf_op counts_op = {
    .name = "count_clicks",
    .inputs = WF_INPUTS({"batch", WF_TAKES_ANYTHING, WF_ONE_OR_MORE}),
    .infer = infer_counts,
    .run = run_counts,
};

// `asked` is the exchange by which a lookup's ids came.
static wf_port send_counts(wf_builder *builder, const wf_node *asked, wf_port label) {
    const wf_node *distinct = asked->inputs[WF_EXCHANGE_ROWS].node;
    wf_port counts =
        wf_emit(builder, &counts_op, NULL,
                WF_PORTS(wf_node_port(distinct, WF_DISTINCT_HOLDERS), label, distinct->inputs[0]));
    return wf_node_port(wf_emit_exchange(builder, counts, asked->inputs[WF_EXCHANGE_STARTS]),
                        WF_EXCHANGE_ROWS);
}

wf_port wf_emit_owners_counts(wf_builder *builder, const wf_node *distinct, wf_port label) {
    wf_port *received = wf_builder_alloc(builder, distinct->input_count, sizeof *received);
    for (size_t i = 0; received && i < distinct->input_count; i++)
        received[i] = send_counts(builder, distinct->inputs[i].node, label);
    return wf_emit_row_gradients(builder, distinct, 2, received);
}
