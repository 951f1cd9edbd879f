// The ops on a table as a whole.
#include "ops/click_table.h"
#include "ops/registry.h"
#include "runtime/ranks/exchange.h"

// ---- shrink

static wf_error *infer_shrink(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_node *table = node->inputs[0].node;
    if (!wf_table_has_periods(node->inputs[0]))
        return wf_fail(WF_BAD_GRAPH,
                       "\"%s\" has no \"expire_periods\", so there is nothing to shrink",
                       table->name);
    node->outputs[0].type.kind = WF_UPDATE;
    return NULL;
}

static wf_error *run_shrink(wf_run *run) {
    (void)run;
    return NULL;
}

static wf_error *reserve_shrink(wf_run *run) {
    return wf_table_reserve_upkeep(run->inputs[0]->data, 0);
}

static void commit_shrink(wf_run *run) {
    wf_table_end_period(run->inputs[0]->data, run->env->workers);
}

static const wf_op shrink_op = {
    .name = "shrink",
    .family = "State",
    .doc = "Ends one of a table's periods, such as a day, when it is fetched: removes the rows "
           "past `expire_periods` "
           "and, in a click table, decays the counts and removes rows of low score.",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}),
    .flags = WF_OP_UPDATES | WF_OP_UPKEEP,
    .infer = infer_shrink,
    .run = run_shrink,
    .reserve = reserve_shrink,
    .commit = commit_shrink,
};

// ---- table_size

static wf_error *infer_size(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_INT64, WF_SCALAR);
    return NULL;
}

static wf_error *run_size(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, &WF_SCALAR));
    *(int64_t *)run->outputs[0].data = wf_run_shape(run, 0)->dims[0];
    return NULL;
}

static wf_error *run_total(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, &WF_SCALAR));
    int64_t *total = run->outputs[0].data;
    *total = 0;
    for (size_t r = 0; r < wf_value_count(run->inputs[0]); r++)
        *total += wf_integer_at(run->inputs[0], r);
    return NULL;
}

static const wf_op total_op = {
    .name = "total_size",
    .inputs = WF_INPUTS({"sizes", WF_TAKES_INTEGER, WF_ONE}),
    .infer = infer_size,
    .run = run_total,
};

static void lower_size(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                       wf_port *outputs) {
    outputs[0] = wf_emit_own(builder, node->op, NULL, inputs, 1);
    if (wf_builder_ranks(builder) == 1 || wf_input_type(node, 0)->kind != WF_TABLE)
        return;
    wf_port sizes = wf_node_port(wf_emit_exchange_with_all(builder, outputs[0]), WF_EXCHANGE_ROWS);
    outputs[0] = wf_emit_own(builder, &total_op, NULL, &sizes, 1);
}

static const wf_op table_size_op = {
    .name = "table_size",
    .family = "State",
    .doc = "The number of rows or entries that a table holds, as an int64 scalar. A vocabulary "
           "also counts the indices of its mask and unknown tokens.",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE | WF_TAKES_LOOKUP, WF_ONE}),
    .infer = infer_size,
    .lower = lower_size,
    .run = run_size,
    .shape_inputs = WF_BIT(0),
};

const wf_op *const wf_table_ops[] = {&wf_embedding_table_op, &wf_click_table_op, &shrink_op,
                                     &table_size_op, NULL};
