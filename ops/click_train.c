// click_adagrad: counting a click table's shows and clicks, and training its weights.
#include <math.h>

#include "graph/graph.h"
#include "ops/click_table.h"
#include "ops/dense_rules.h"
#include "ops/gradient.h"
#include "ops/optimizer_targets.h"
#include "ops/registry.h"
#include "ops/update.h"

typedef struct {
    float learning_rate, initial_accumulator, bound;
} click_rule;

// ---- One table's update

enum { TABLE, GRADIENT, IDS, HOLDERS, LABEL, FIRST_BAGS };

// In scratch->data, for each distinct id.
typedef struct {
    float shows, clicks;
} counts;

// Lists the label of every bag, in the order in which `distinct` numbers them.
static wf_error *label_bags(wf_run *run, const float *labels) {
    size_t rows = wf_value_count(run->inputs[LABEL]);
    size_t filled = 0;
    for (size_t i = FIRST_BAGS; i < run->node->input_count; i++) {
        const wf_shape *shape = wf_run_shape(run, i);
        size_t bags = wf_shape_count(shape);
        if (shape->rank == 0 || (size_t)shape->dims[0] != rows)
            return wf_fail(WF_BAD_DATA,
                           "there are %zu labels, so each lookup must have that many rows, but one "
                           "has shape %s",
                           rows, wf_shape_text(shape).text);
        WF_TRY(wf_buffer_extend(&run->scratch->weights, filled + bags, sizeof(float)));
        for (size_t bag = 0; bag < bags; bag++)
            ((float *)run->scratch->weights.data)[filled++] = labels[bag / (bags / rows)];
    }
    return NULL;
}

static wf_error *run_update(wf_run *run) {
    const wf_value *holders = run->inputs[HOLDERS];
    const void *labels = NULL;
    WF_TRY(wf_update_check(run));
    WF_TRY(wf_run_input_as(run, LABEL, WF_FLOAT32, &run->scratch->positions, &labels));
    WF_TRY(wf_check_binary_labels(labels, wf_run_shape(run, LABEL)));
    WF_TRY(label_bags(run, labels));
    WF_TRY(wf_buffer_reserve(&run->scratch->data, wf_value_count(holders), sizeof(counts)));
    const float *bag_labels = run->scratch->weights.data;
    counts *batch = run->scratch->data.data;
    for (size_t u = 0; u < wf_value_count(holders); u++) {
        batch[u] = (counts){(float)(holders->offsets[u + 1] - holders->offsets[u]), 0};
        for (int32_t e = holders->offsets[u]; e < holders->offsets[u + 1]; e++)
            batch[u].clicks += bag_labels[((const int32_t *)holders->data)[e]];
    }
    return NULL;
}

// Leaves each id's head in scratch->offsets and its vector in scratch->extra, or NULL. Room is
// reserved for a vector for every id without one, since any of them may earn it.
static wf_error *reserve_update(wf_run *run) {
    wf_embedding_table *table = run->inputs[TABLE]->data;
    const uint64_t *ids = run->inputs[IDS]->data;
    size_t count = wf_value_count(run->inputs[IDS]);
    wf_rows *const stores[] = {&table->rows, &table->clicks->vectors};
    wf_buffer *const found[] = {&run->scratch->offsets, &run->scratch->extra};
    for (size_t i = 0; i < WF_COUNT(stores); i++) {
        WF_TRY(wf_buffer_reserve(found[i], count, sizeof(float *)));
        wf_rows_find(stores[i], ids, 0, count, found[i]->data);
        WF_TRY(wf_rows_reserve_missing(stores[i], ids, count, found[i]->data, run->env->workers));
    }
    return wf_table_reserve_upkeep(table, count);
}

// `w` has `dim` weights, and then their one sum of squares.
static void step(const click_rule *rule, float *w, const float *gradient, size_t dim, float shows) {
    float rate = rule->learning_rate *
                 sqrtf(rule->initial_accumulator / (rule->initial_accumulator + w[dim]));
    float squares = 0;
    for (size_t d = 0; d < dim; d++) {
        float g = gradient[d] / shows;
        w[d] = fminf(fmaxf(w[d] - rate * g, -rule->bound), rule->bound);
        squares += g * g;
    }
    w[dim] += squares / (float)dim;
}

static void create_vector(wf_rows *vectors, const uint64_t *id, const wf_cpu_kernels *cpu) {
    float *row = wf_rows_create(vectors, id, 0, vectors->table.size++, vectors->blank);
    uint64_t key = wf_random(vectors->random_key, *id);
    if (vectors->init->kind == WF_INIT_RANDOM)
        cpu->random_rows(&vectors->init->distribution, &key, 1, vectors->dim, row);
}

static void commit_update(wf_run *run) {
    wf_embedding_table *table = run->inputs[TABLE]->data;
    wf_click_rows *clicks = table->clicks;
    const uint64_t *ids = run->inputs[IDS]->data;
    const counts *batch = run->scratch->data.data;
    float **heads = run->scratch->offsets.data;
    float **vectors = run->scratch->extra.data;
    size_t count = wf_value_count(run->inputs[IDS]);
    size_t dim = clicks->vectors.dim;
    for (size_t u = 0; u < count; u++) {
        const float *gradient =
            (const float *)run->inputs[GRADIENT]->data + u * (WF_CLICK_HEAD + dim);
        if (!heads[u])
            heads[u] =
                wf_rows_create(&table->rows, ids, u, table->rows.table.size++, table->rows.zeros);
        float *head = heads[u];
        head[WF_SHOWS] += batch[u].shows;
        head[WF_CLICKS] += batch[u].clicks;
        step(run->node->attrs, head + WF_CLICK_WEIGHT, gradient + WF_CLICK_WEIGHT, 1,
             batch[u].shows);
        if (vectors[u])
            step(run->node->attrs, vectors[u], gradient + WF_CLICK_HEAD, dim, batch[u].shows);
        else if (wf_click_score(clicks->attrs, head[WF_SHOWS], head[WF_CLICKS]) >=
                 clicks->attrs->vector_score)
            create_vector(&clicks->vectors, &ids[u], run->env->cpu);
    }
    wf_policy_stamp(&table->policy, heads, count);
    wf_table_end_step(table, run->env->workers);
}

static const wf_op update_op = {
    .name = "update_clicks",
    .inputs =
        WF_INPUTS({"table", WF_TAKES_TABLE, WF_ONE}, {"batch", WF_TAKES_ANYTHING, WF_ONE_OR_MORE}),
    .attrs_size = sizeof(click_rule),
    .flags = WF_OP_UPDATES,
    .infer = wf_infer_update,
    .work = wf_update_work,
    .run = run_update,
    .reserve = reserve_update,
    .commit = commit_update,
};

static wf_port emit_update(wf_builder *builder, const click_rule *rule, wf_port table, wf_port note,
                           wf_port label) {
    wf_table_gradient gradient =
        wf_emit_table_gradient(builder, note, wf_table_dim(table), WF_BY_PARTITION);
    const wf_node *distinct = gradient.distinct;
    size_t count = FIRST_BAGS + distinct->input_count;
    wf_port *inputs = wf_builder_alloc(builder, count, sizeof *inputs);
    const wf_port first[] = {table, gradient.rows, wf_node_port(distinct, WF_DISTINCT_IDS),
                             wf_node_port(distinct, WF_DISTINCT_HOLDERS), label};
    for (size_t i = 0; inputs && i < count; i++)
        inputs[i] = i < FIRST_BAGS ? first[i] : distinct->inputs[i - FIRST_BAGS];
    return wf_emit(builder, &update_op, rule, inputs, count);
}

// ---- The user's node

enum { LOSS, USER_LABEL };

typedef struct {
    click_rule rule;
    wf_targets targets;
} optimizer_attrs;

static wf_error *infer_optimizer(wf_node *node, wf_arena *arena) {
    optimizer_attrs *attrs = node->attrs;
    attrs->targets.clicks = true;
    if (attrs->rule.initial_accumulator == 0)
        return wf_fail(WF_BAD_GRAPH, "\"initial_accumulator\" must be above 0");
    return wf_infer_update(node, arena);
}

static wf_error *link_optimizer(wf_graph *graph, wf_node *node) {
    optimizer_attrs *attrs = node->attrs;
    WF_TRY(wf_targets_choose(&attrs->targets, graph, node->inputs[LOSS].node));
    return wf_click_check_trained(graph, node->inputs[LOSS].node);
}

static void lower_optimizer(wf_builder *builder, const wf_node *node, const wf_port *inputs,
                            wf_port *outputs) {
    const optimizer_attrs *attrs = node->attrs;
    wf_port *tables = wf_builder_alloc(builder, attrs->targets.count, sizeof *tables);
    wf_port *parts = wf_builder_alloc(builder, attrs->targets.count + 1, sizeof *parts);
    if (!tables || !parts)
        return;
    size_t count = 0;
    for (size_t i = 0; i < attrs->targets.count; i++) {
        tables[count] =
            wf_builder_lowered(builder, wf_node_port(attrs->targets.items[i].parameter, 0));
        count += tables[count].node != NULL;
    }
    parts[0] = wf_emit_loss_check(builder, inputs[LOSS]);
    wf_port *notes = parts + 1; // Each is read before its place is taken by an update.
    wf_emit_gradients(builder, inputs[LOSS], WF_NO_PORT, tables, count, notes);
    size_t part_count = 1;
    for (size_t i = 0; i < count; i++)
        if (notes[i].node)
            parts[part_count++] =
                emit_update(builder, &attrs->rule, tables[i], notes[i], inputs[USER_LABEL]);
    outputs[0] = wf_emit_update_group(builder, parts, part_count);
}

static const wf_field optimizer_fields[] = {
    WF_FIELD_AS("learning_rate", optimizer_attrs, rule.learning_rate, NON_NEGATIVE, "η.",
                .fallback = "0.05"),
    WF_FIELD_AS("initial_accumulator", optimizer_attrs, rule.initial_accumulator, NON_NEGATIVE,
                "G₀.", .fallback = "3"),
    WF_FIELD_AS("bound", optimizer_attrs, rule.bound, NON_NEGATIVE,
                "Weights are kept within ± this.", .fallback = "10"),
    WF_FIELD_AS(
        "variables", optimizer_attrs, targets.variables, STRINGS,
        "The click tables to train, where `*` matches any text. The default is all that the "
        "loss depends on."),
    {0},
};

static const wf_op click_adagrad_op = {
    .name = "click_adagrad",
    .family = "Training",
    .doc = "Trains click tables, from a loss whose `reduction` is `sum`. Each occurrence of an id "
           "adds 1 to its shows and "
           "its row's label to its clicks. With g the id's gradient over its shows in the batch: "
           "w -= ηg·√(G₀ / (G₀ + G)), then G += mean(g²), with one G for the weight and one for "
           "the vector.",
    .inputs = WF_INPUTS({"loss", WF_TAKES_FLOAT, WF_ONE}, {"label", WF_TAKES_NUMBER, WF_ONE}),
    .attrs = optimizer_fields,
    .attrs_size = sizeof(optimizer_attrs),
    .infer = infer_optimizer,
    .link = link_optimizer,
    .lower = lower_optimizer,
};

const wf_op *const wf_click_optimizer_ops[] = {&click_adagrad_op, NULL};

// ---- Tables that nothing trains

// The optimizers may not have been linked yet, so this goes by their patterns.
static wf_error *cross_off_trained(const wf_graph *graph, const wf_node *optimizer, bool *nodes) {
    const optimizer_attrs *attrs = optimizer->attrs;
    bool *reached = NULL;
    WF_TRY(wf_gradient_reach(graph, optimizer->inputs[LOSS].node, &reached));
    for (size_t i = 0; i < graph->node_count; i++)
        if (reached[i] && wf_targets_select(&attrs->targets, graph->nodes[i]))
            nodes[i] = false;
    wf_free(reached);
    return NULL;
}

static wf_error *check_all_trained(const wf_graph *graph, bool *nodes) {
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i]->op == &click_adagrad_op)
            WF_TRY(cross_off_trained(graph, graph->nodes[i], nodes));
    for (size_t i = 0; i < graph->node_count; i++)
        if (nodes[i] && wf_targets_select(&(wf_targets){.clicks = true}, graph->nodes[i]))
            return wf_fail(WF_BAD_GRAPH,
                           "no click_adagrad trains the click table \"%s\", which the loss depends "
                           "on; have one train it, or give it \"trainable\": false",
                           graph->nodes[i]->name);
    return NULL;
}

wf_error *wf_click_check_trained(const wf_graph *graph, const wf_node *loss) {
    bool *reached = NULL;
    WF_TRY(wf_gradient_reach(graph, loss, &reached));
    wf_error *error = check_all_trained(graph, reached);
    wf_free(reached);
    return error;
}
