// Reading a table: each bag's rows are summed from where they lie.
#include "backends/cpu/bags.h"
#include "ops/registry.h"
#include "ops/table.h"
#include "ops/table_gradient.h"

// A user's node has the first two; the internal ops add the rest.
enum { TABLE, BAGS, INDEX, ROWS, UPSTREAM };

static wf_shape with_dim(wf_shape bags, int64_t dim) {
    bags.dims[bags.rank++] = dim;
    return bags;
}

static wf_error *infer_lookup(wf_node *node, wf_arena *arena) {
    (void)arena;
    const wf_shape *bags = wf_input_shape(node, BAGS);
    if (bags->rank == WF_MAX_RANK)
        return wf_fail(WF_BAD_GRAPH, "the result would have more than %d axes", WF_MAX_RANK);
    node->outputs[0].type =
        wf_dense_type(WF_FLOAT32, with_dim(*bags, wf_table_dim(node->inputs[TABLE])));
    return NULL;
}

static wf_bag_sum describe_sum(const wf_run *run) {
    return (wf_bag_sum){.dim = (size_t)wf_run_shape(run, TABLE)->dims[1],
                        .rows = run->inputs[ROWS]->data,
                        .index = run->inputs[INDEX]->data,
                        .offsets = run->inputs[BAGS]->offsets,
                        .weights = run->inputs[BAGS]->weights,
                        .out = run->outputs[0].data};
}

static size_t lookup_cost(const wf_run *run) {
    return wf_value_count(run->inputs[INDEX]) * (size_t)wf_run_shape(run, TABLE)->dims[1];
}

#define LOWERED_INPUTS                                                                             \
    {"table", WF_TAKES_TABLE, WF_ONE}, {"bags", WF_TAKES_IDS | WF_TAKES_SPARSE, WF_ONE},           \
        {"index", WF_TAKES_INTEGER, WF_ONE}, {                                                     \
        "rows", WF_TAKES_OTHER, WF_ONE                                                             \
    }

static wf_error *infer_weights_gradient(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_FLOAT32, *wf_input_shape(node, INDEX));
    return NULL;
}

static wf_error *run_weights_gradient(wf_run *run) {
    WF_TRY(wf_run_alloc(run, 0, wf_run_shape(run, INDEX)));
    wf_bag_sum sum = describe_sum(run);
    wf_bag_weights_gradient(&sum, wf_value_count(run->inputs[BAGS]), run->inputs[UPSTREAM]->data);
    return NULL;
}

static const wf_op weights_gradient_op = {
    .name = "bag_weights_gradient",
    .inputs = WF_INPUTS(LOWERED_INPUTS, {"upstream", WF_TAKES_FLOAT, WF_ONE}),
    .infer = infer_weights_gradient,
    .cost = lookup_cost,
    .run = run_weights_gradient,
};

static wf_error *run_sum(wf_run *run) {
    wf_shape shape = with_dim(*wf_run_shape(run, BAGS), wf_run_shape(run, TABLE)->dims[1]);
    WF_TRY(wf_run_alloc(run, 0, &shape));
    wf_bag_sum sum = describe_sum(run);
    wf_sum_all_bags(run->env->cpu, &sum, wf_value_count(run->inputs[BAGS]), run->env->workers);
    return NULL;
}

static wf_port sum_gradient(wf_builder *builder, const wf_node *node, size_t input,
                            wf_port upstream) {
    const wf_port *in = node->inputs;
    if (input == TABLE)
        return wf_note_lookup(builder, in[BAGS], upstream);
    return wf_emit(builder, &weights_gradient_op, NULL,
                   WF_PORTS(in[TABLE], in[BAGS], in[INDEX], in[ROWS], upstream));
}

static const wf_op sum_op = {
    .name = "sum_bags",
    .inputs = WF_INPUTS(LOWERED_INPUTS),
    .infer = infer_lookup,
    .gradient = sum_gradient,
    .cost = lookup_cost,
    .run = run_sum,
};

static void lower_lookup(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                         wf_port *outputs) {
    (void)node;
    const wf_node *distinct = wf_emit_distinct(builder, &inputs[BAGS], 1, WF_BY_PARTITION);
    const wf_node *locate = wf_emit_locate(builder, inputs[TABLE], distinct);
    outputs[0] =
        wf_emit_own(builder, &sum_op, NULL,
                    WF_PORTS(inputs[TABLE], inputs[BAGS], wf_node_port(distinct, WF_DISTINCT_INDEX),
                             wf_node_port(locate, WF_LOCATE_ROWS)));
}

typedef struct {
    enum { COMBINE_SUM } combiner;
} embedding_attrs;

static const wf_op embedding_op = {
    .name = "embedding",
    .family = "Lookups",
    .doc = "Combines the rows of each bag's ids, giving the input's shape plus [dim]. Dense ids "
           "are bags "
           "of one, and an empty bag gives zeros. An id outside a table with `rows` is an error.",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE},
                        {"ids", WF_TAKES_IDS | WF_TAKES_SPARSE, WF_ONE}),
    .attrs =
        (const wf_field[]){
            WF_FIELD(embedding_attrs, combiner, CHOICE,
                     "`sum` adds up each entry's weight times its row.", .fallback = "\"sum\"",
                     .choices = WF_NAMES("sum")),
            {0},
        },
    .attrs_size = sizeof(embedding_attrs),
    .infer = infer_lookup,
    .lower = lower_lookup,
};

static const wf_op gather_op = {
    .name = "gather",
    .family = "Lookups",
    .doc = "The row of each id, giving the input's shape plus [dim].",
    .inputs = WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"ids", WF_TAKES_IDS, WF_ONE}),
    .infer = infer_lookup,
    .lower = lower_lookup,
};

const wf_op *const wf_embedding_ops[] = {&embedding_op, &gather_op, NULL};
