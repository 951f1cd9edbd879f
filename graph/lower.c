// From a user's graph to the nodes that one set of feeds and fetches needs.
#include "graph/program.h"

const wf_op wf_feed_op = {
    .name = "feed",
    .attrs_size = sizeof(wf_type),
    .flags = WF_OP_VARIES,
    .infer = wf_infer_given_type,
};

static wf_port *outputs_of(wf_builder *builder, const wf_node *node) {
    wf_port **outputs = &builder->lowered[node->index];
    if (!*outputs)
        *outputs = wf_builder_alloc(builder, node->output_count, sizeof(wf_port));
    return *outputs;
}

// ---- Feeds

static wf_error *check_feed(const wf_feed *feed, const wf_type *type, const wf_port_set *fed) {
    if (type->kind != WF_DENSE && type->kind != WF_SPARSE)
        return wf_fail(WF_INVALID_ARGUMENT, "%s cannot be fed", wf_type_text(type).text);
    if (!feed->field && wf_port_set_has(fed, feed->port))
        return wf_fail(WF_INVALID_ARGUMENT, "one output is fed twice");
    if (feed->shared && !wf_type_has_rows(type))
        return wf_fail(WF_INVALID_ARGUMENT,
                       "%s cannot be shared: its first axis must be -1, for the batch's rows",
                       wf_type_text(type).text);
    return NULL;
}

static void add_feed(wf_builder *builder, const wf_feed *given, wf_port_set *fed) {
    wf_program *program = builder->program;
    wf_feed *feed = &program->declared[program->feed_count];
    const wf_type type = wf_feed_type(given);
    *feed = *given;
    builder->origin = feed->port.node;
    wf_builder_fail(builder, wf_feed_label(feed, &program->arena));
    wf_builder_fail(builder, check_feed(feed, &type, fed));
    wf_port value = wf_emit_own(builder, &wf_feed_op, &type, NULL, 0);
    program->feeds[program->feed_count++] = value;
    if (!builder->batch.node && !feed->shared && wf_type_has_rows(&type))
        builder->batch = value;
    wf_port *outputs = feed->field ? NULL : outputs_of(builder, feed->port.node);
    if (!outputs)
        return;
    outputs[feed->port.index] = value;
    wf_port_set_add(fed, feed->port);
    if (feed->shared)
        wf_builder_share(builder, feed->port);
}

wf_fed_field *wf_builder_fields(wf_builder *builder, const wf_node *reader, size_t field_count) {
    const wf_program *program = builder->program;
    wf_fed_field *fields = NULL;
    for (size_t i = 0; i < program->feed_count; i++) {
        const wf_feed *feed = &program->declared[i];
        if (!feed->field || feed->port.node != reader)
            continue;
        fields = fields ? fields : wf_builder_alloc(builder, field_count, sizeof *fields);
        if (!fields)
            return NULL;
        if (fields[feed->field_index].value.node)
            wf_builder_fail(builder, wf_fail(WF_INVALID_ARGUMENT, "the field %s is fed twice",
                                             wf_quote(feed->field).text));
        fields[feed->field_index] = (wf_fed_field){program->feeds[i], feed->shared};
    }
    return fields;
}

bool wf_builder_needs(const wf_builder *builder, wf_port user_port) {
    return wf_port_set_has(&builder->needed, user_port);
}

// ---- Shared feeds. What depends on them alone stays at one row for as long as it can.

void wf_builder_share(wf_builder *builder, wf_port user_port) {
    wf_port_set_add(&builder->one_row, user_port);
}

wf_port wf_builder_batch(const wf_builder *builder) {
    return builder->batch;
}

static const wf_feed *find_shared_feed(const wf_lowering *lowering) {
    for (size_t i = 0; i < lowering->feed_count; i++)
        if (lowering->feeds[i].shared)
            return &lowering->feeds[i];
    return NULL;
}

// Returns whether any work may be done at one row. Under a gradient none may, since each row has
// its own.
static bool check_sharing(wf_builder *builder, const wf_feed *shared) {
    builder->origin = shared->port.node;
    if (!builder->batch.node)
        wf_builder_fail(builder, wf_fail(WF_INVALID_ARGUMENT,
                                         "%s needs a feed that is not shared, to give the rows",
                                         wf_quote(wf_feed_name(shared).text).text));
    bool differentiates = false;
    for (size_t i = 0; i < builder->graph->node_count; i++) {
        const wf_node *node = builder->origin = builder->graph->nodes[i];
        if (!wf_port_set_has_node(&builder->needed, node))
            continue;
        differentiates |= (node->op->flags & WF_OP_DIFFERENTIATES) != 0;
        if (wf_node_is_update(node))
            wf_builder_fail(builder, wf_fail(WF_INVALID_ARGUMENT,
                                             "a run that updates takes no shared feed, such as %s",
                                             wf_quote(wf_feed_name(shared).text).text));
    }
    return !differentiates;
}

static bool stays_at_one_row(const wf_builder *builder, const wf_node *node) {
    bool any_shared = false;
    for (size_t i = 0; i < wf_node_planned_inputs(node); i++) {
        bool shared = wf_port_set_has(&builder->one_row, node->inputs[i]);
        if (!shared && wf_type_has_rows(wf_input_type(node, i)))
            return false;
        any_shared |= shared;
    }
    return any_shared && builder->lowering->is_row_wise(node);
}

// What stands for a user's output, with all of the batch's rows.
static wf_port in_full(wf_builder *builder, wf_port user_port) {
    wf_port port = wf_builder_lowered(builder, user_port);
    return wf_port_set_has(&builder->one_row, user_port)
               ? builder->lowering->repeat(builder, builder->batch, &port, 1)
               : port;
}

// ---- Several ranks

static wf_port of_all_ranks(wf_builder *builder, wf_port port) {
    return wf_builder_ranks(builder) > 1 ? builder->lowering->all_rows(builder, port) : port;
}

// Every rank's copy of a metric or a lookup table stays the same by seeing all of the rows.
static bool keeps_replicated_state(const wf_node *node) {
    return node->op->metric || (node->op->flags & WF_OP_UPKEEP);
}

static wf_port pool_ranks(wf_builder *builder, const wf_node *node, wf_port own,
                          const wf_port *inputs) {
    bool may_pool = wf_builder_ranks(builder) > 1 && node->op->pooling &&
                    wf_type_has_rows(wf_input_type(node, 0));
    wf_pooling how = may_pool ? node->op->pooling(node) : WF_POOLS_NOTHING;
    return how == WF_POOLS_NOTHING ? own : builder->lowering->pooled(builder, how, own, inputs[0]);
}

// ---- Nodes

static void lower_node(wf_builder *builder, const wf_node *node, bool at_one_row) {
    builder->origin = node;
    wf_port *outputs = outputs_of(builder, node);
    wf_port *built = wf_builder_alloc(builder, node->output_count, sizeof *built);
    wf_port *inputs = wf_builder_alloc(builder, node->input_count, sizeof *inputs);
    if (!outputs || !built || !inputs)
        return;
    for (size_t i = 0; i < wf_node_planned_inputs(node); i++)
        inputs[i] = at_one_row ? wf_builder_lowered(builder, node->inputs[i])
                               : in_full(builder, node->inputs[i]);
    for (size_t i = 0; keeps_replicated_state(node) && i < node->input_count; i++)
        inputs[i] = of_all_ranks(builder, inputs[i]);
    wf_node *copy = wf_lower_wide(builder, node, inputs);
    if (!copy && !node->op->lower)
        copy = wf_builder_copy(builder, node, inputs).node;
    for (size_t i = 0; i < node->output_count; i++)
        built[i] = copy ? wf_node_port(copy, i) : in_full(builder, wf_node_port(node, i));
    if (node->op->lower)
        node->op->lower(builder, node, inputs, built);
    built[0] = pool_ranks(builder, node, built[0], inputs);
    for (size_t i = 0; i < node->output_count; i++) {
        if (outputs[i].node)
            continue;
        outputs[i] = built[i];
        if (at_one_row)
            wf_builder_share(builder, wf_node_port(node, i));
    }
}

static wf_port add_fetch(wf_builder *builder, wf_port fetched) {
    builder->origin = fetched.node;
    if (wf_port_type(fetched)->kind == WF_TABLE || wf_port_type(fetched)->kind == WF_LOOKUP)
        wf_builder_fail(builder, wf_fail(WF_INVALID_ARGUMENT,
                                         "a table cannot be fetched whole; look its entries up"));
    wf_port own = in_full(builder, fetched);
    return builder->program->fetch_count < builder->lowering->gathered_fetches
               ? of_all_ranks(builder, own)
               : own;
}

static wf_error *make_room(wf_builder *builder, wf_port_set *fed) {
    const wf_lowering *lowering = builder->lowering;
    wf_program *program = builder->program;
    wf_arena *arena = &program->arena;
    WF_TRY(WF_ARENA_NEW(arena, &program->declared, lowering->feed_count));
    WF_TRY(WF_ARENA_NEW(arena, &program->feeds, lowering->feed_count));
    WF_TRY(WF_ARENA_NEW(arena, &program->fetches, lowering->fetch_count));
    WF_TRY(wf_port_set_init(&builder->needed, builder->graph, arena));
    WF_TRY(wf_port_set_init(&builder->one_row, builder->graph, arena));
    return wf_port_set_init(fed, builder->graph, arena);
}

void wf_lower(wf_builder *builder, const wf_lowering *lowering) {
    wf_program *program = builder->program;
    const wf_graph *graph = builder->graph;
    wf_port_set fed = {0};
    builder->lowering = lowering;
    wf_error *no_room = make_room(builder, &fed);
    wf_builder_fail(builder, no_room);
    if (no_room)
        return;
    for (size_t i = 0; i < lowering->feed_count && !builder->error; i++)
        add_feed(builder, &lowering->feeds[i], &fed);
    if (builder->error)
        return;
    wf_port_set_add_needed(&builder->needed, graph, lowering->fetches, lowering->fetch_count, &fed);
    const wf_feed *shared = find_shared_feed(lowering);
    bool shares_work = shared && check_sharing(builder, shared);
    for (size_t i = 0; i < graph->node_count && !builder->error; i++) {
        const wf_node *node = graph->nodes[i];
        if (wf_port_set_has_node(&builder->needed, node))
            lower_node(builder, node, shares_work && stays_at_one_row(builder, node));
    }
    for (size_t i = 0; i < lowering->fetch_count && !builder->error; i++) {
        program->fetches[i] = add_fetch(builder, lowering->fetches[i]);
        program->fetch_count++;
    }
}
