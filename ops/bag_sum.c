// Reading a table: each bag's rows are summed from where they lie.
#include "ops/bag_sum.h"

#include "backends/cpu/bags.h"
#include "ops/bags.h"
#include "ops/max_norm.h"
#include "ops/table.h"
#include "ops/table_gradient.h"
#include "runtime/compute.h"
#include "runtime/ranks/exchange.h"

// Rows that came from other ranks are a matrix, which is then both the TABLE and the ROWS.
enum { TABLE, BAGS, INDEX, ROWS, UPSTREAM };

typedef struct {
    bool joined;
    bool shrunken; // the rows are not the table's own, but max_norm's copies
} sum_attrs;

wf_error *wf_bag_sum_shape(wf_shape *shape, int64_t dim, bool joined) {
    WF_TRY(wf_shape_append(shape, dim));
    if (joined) {
        shape->dims[--shape->rank] = 0;
        shape->dims[shape->rank - 1] *= dim;
    }
    return NULL;
}

static wf_bag_sum describe_sum(const wf_run *run) {
    const wf_value *rows = run->inputs[ROWS];
    return (wf_bag_sum){.dim = (size_t)wf_run_shape(run, TABLE)->dims[1],
                        .rows = rows->type.dtype == WF_POINTER ? rows->data : NULL,
                        .matrix = rows->type.dtype == WF_POINTER ? NULL : rows->data,
                        .index = run->inputs[INDEX]->data,
                        .offsets = run->inputs[BAGS]->offsets,
                        .weights = run->inputs[BAGS]->weights,
                        .out = run->outputs[0].data};
}

static size_t lookup_cost(const wf_run *run) {
    return wf_value_count(run->inputs[INDEX]) * (size_t)wf_run_shape(run, TABLE)->dims[1];
}

// Every entry's row is read. The ids themselves are not, since the index stands for them.
static wf_work lookup_work(const wf_node_sizes *sizes) {
    double floats =
        (double)sizes->inputs[INDEX]->entries * (double)sizes->inputs[TABLE]->shape.dims[1];
    double bytes = wf_work_move(sizes).bytes - (double)sizes->inputs[BAGS]->bytes;
    return (wf_work){.flops = 2 * floats, .bytes = bytes + floats * sizeof(float)};
}

#define LOWERED_INPUTS                                                                             \
    {"table", WF_TAKES_TABLE | WF_TAKES_FLOAT, WF_ONE},                                            \
        {"bags", WF_TAKES_ANY_IDS | WF_TAKES_SPARSE, WF_ONE}, {"index", WF_TAKES_INTEGER, WF_ONE}, \
    {                                                                                              \
        "rows", WF_TAKES_OTHER | WF_TAKES_FLOAT, WF_ONE                                            \
    }

static wf_error *infer_weights_gradient(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_FLOAT32, *wf_input_shape(node, INDEX));
    return NULL;
}

static wf_error *run_weights_gradient(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, INDEX)));
    wf_bag_sum sum = describe_sum(run);
    size_t bags = wf_value_count(run->inputs[BAGS]);
    const float *upstream = run->inputs[UPSTREAM]->data;
    if (run->queue)
        wf_run_sparse(run)->sums->weights_gradient(run->queue, &sum, bags,
                                                   wf_value_count(run->inputs[INDEX]), upstream);
    else
        wf_bag_weights_gradient(&sum, bags, upstream);
    return NULL;
}

static const wf_op weights_gradient_op = {
    .name = "bag_weights_gradient",
    .inputs = WF_INPUTS(LOWERED_INPUTS, {"upstream", WF_TAKES_FLOAT, WF_ONE}),
    .infer = infer_weights_gradient,
    .cost = lookup_cost,
    .work = lookup_work,
    .run = run_weights_gradient,
    .gpu = &wf_gpu_plain,
    .shape_inputs = WF_BIT(TABLE),
};

static wf_error *infer_sum(wf_node *node, wf_arena *arena) {
    (void)arena;
    const sum_attrs *attrs = node->attrs;
    node->outputs[0].type = wf_dense_type(WF_FLOAT32, *wf_input_shape(node, BAGS));
    return wf_bag_sum_shape(&node->outputs[0].type.shape, wf_table_dim(node->inputs[TABLE]),
                            attrs->joined);
}

static wf_error *run_sum(wf_run *run) {
    const sum_attrs *attrs = run->node->attrs;
    wf_shape shape = *wf_run_shape(run, BAGS);
    WF_TRY(wf_bag_sum_shape(&shape, wf_run_shape(run, TABLE)->dims[1], attrs->joined));
    WF_TRY(wf_run_alloc(run, 0, &shape));
    wf_bag_sum sum = describe_sum(run);
    size_t bags = wf_value_count(run->inputs[BAGS]);
    if (run->queue)
        wf_run_sparse(run)->sums->sum_bags(run->queue, &sum, bags);
    else
        wf_sum_all_bags(run->env->cpu, &sum, bags, run->env->workers);
    return NULL;
}

static wf_port sum_gradient(wf_builder *builder, const wf_node *node, size_t input,
                            wf_port upstream) {
    const wf_port *in = node->inputs;
    if (input != BAGS && wf_input_type(node, TABLE)->kind == WF_DENSE)
        return input == ROWS ? wf_emit_row_gradients(builder, in[INDEX].node,
                                                     wf_table_dim(in[TABLE]), &upstream)
                             : WF_NO_PORT;
    if (input == TABLE && ((const sum_attrs *)node->attrs)->shrunken)
        return wf_note_shrunken_lookup(builder, in[ROWS], in[BAGS], in[INDEX], upstream);
    if (input == TABLE)
        return wf_note_lookup(builder, in[BAGS], upstream);
    return wf_emit(builder, &weights_gradient_op, NULL,
                   WF_PORTS(in[TABLE], in[BAGS], in[INDEX], in[ROWS], upstream));
}

static const wf_op sum_op = {
    .name = "sum_bags",
    .inputs = WF_INPUTS(LOWERED_INPUTS),
    .attrs_size = sizeof(sum_attrs),
    .infer = infer_sum,
    .gradient = sum_gradient,
    .cost = lookup_cost,
    .work = lookup_work,
    .run = run_sum,
    .gpu = &wf_gpu_plain,
    .shape_inputs = WF_BIT(TABLE),
};

static wf_located locate(wf_builder *builder, const wf_sum_request *request) {
    if (wf_is_saved_hash_table(request->table) && !wf_builder_has_gpus(builder))
        return wf_emit_locate_saved(builder, request->table, request->bags);
    const wf_port *ids = request->written.node ? &request->written : &request->bags;
    const wf_node *distinct = wf_emit_distinct(builder, ids, 1, WF_BY_PARTITION);
    const wf_node *located = wf_emit_locate(builder, request->table, distinct);
    return (wf_located){wf_node_port(located, WF_LOCATE_ROWS),
                        wf_node_port(distinct, WF_DISTINCT_INDEX)};
}

static wf_port sum_own_rows(wf_builder *builder, const wf_sum_request *request) {
    wf_located located = locate(builder, request);
    wf_port rows = located.rows;
    if (request->max_norm > 0)
        wf_builder_fail(builder, wf_table_check_no_counts(request->table, "\"max_norm\""));
    sum_attrs attrs = {request->joined, request->max_norm > 0};
    if (attrs.shrunken)
        rows = wf_emit_shrunken_rows(builder, request->table, rows, request->max_norm);
    return wf_emit_own(builder, &sum_op, &attrs,
                       WF_PORTS(request->table, request->bags, located.index, rows));
}

// Each distinct id goes to its owner, who looks it up as a bag of one and sends its row back. The
// gradient takes the same way in reverse, and ends as that of the owner's lookup.
static wf_port sum_sharded_rows(wf_builder *builder, const wf_sum_request *request) {
    wf_ownership owners = wf_table_ownership(request->table.node, wf_builder_ranks(builder));
    const wf_node *distinct = wf_emit_distinct_by_owner(builder, request->bags, owners);
    const wf_node *asked = wf_emit_exchange(builder, wf_node_port(distinct, WF_DISTINCT_IDS),
                                            wf_node_port(distinct, WF_DISTINCT_STARTS));
    wf_sum_request served = {.table = request->table,
                             .bags = wf_node_port(asked, WF_EXCHANGE_ROWS),
                             .max_norm = request->max_norm};
    const wf_node *answer = wf_emit_exchange(builder, sum_own_rows(builder, &served),
                                             wf_node_port(asked, WF_EXCHANGE_STARTS));
    wf_port rows = wf_node_port(answer, WF_EXCHANGE_ROWS);
    return wf_emit_own(
        builder, &sum_op, &(sum_attrs){.joined = request->joined},
        WF_PORTS(rows, request->bags, wf_node_port(distinct, WF_DISTINCT_INDEX), rows));
}

wf_port wf_emit_bag_sum(wf_builder *builder, const wf_sum_request *request) {
    return (wf_builder_ranks(builder) > 1 ? sum_sharded_rows : sum_own_rows)(builder, request);
}
