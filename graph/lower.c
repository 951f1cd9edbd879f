// From a user's graph to the nodes that one set of feeds and fetches needs.
#include "graph/program.h"

static wf_error *infer_feed(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = *(const wf_type *)node->attrs;
    return NULL;
}

const wf_op wf_feed_op = {
    .name = "feed",
    .attrs_size = sizeof(wf_type),
    .flags = WF_OP_VARIES,
    .infer = infer_feed,
};

static wf_port *outputs_of(wf_builder *builder, const wf_node *node) {
    wf_port **outputs = &builder->lowered[node->index];
    if (!*outputs)
        *outputs = wf_builder_alloc(builder, node->output_count, sizeof(wf_port));
    return *outputs;
}

static wf_port add_feed(wf_builder *builder, wf_port fed) {
    const wf_type *type = wf_port_type(fed);
    builder->origin = fed.node;
    if (type->kind != WF_DENSE && type->kind != WF_SPARSE)
        wf_builder_fail(builder,
                        wf_fail(WF_INVALID_ARGUMENT, "%s cannot be fed", wf_type_text(type).text));
    if (wf_builder_lowered(builder, fed).node)
        wf_builder_fail(builder, wf_fail(WF_INVALID_ARGUMENT, "one output is fed twice"));
    wf_port feed = wf_emit_own(builder, &wf_feed_op, type, NULL, 0);
    wf_port *outputs = outputs_of(builder, fed.node);
    if (outputs)
        outputs[fed.index] = feed;
    return feed;
}

// Before any node is lowered, only fed outputs have ports.
static void require(const wf_builder *builder, wf_port port, bool *needed) {
    if (!wf_builder_lowered(builder, port).node)
        needed[port.node->index] = true;
}

static void mark_needed(const wf_builder *builder, const wf_port *fetches, size_t count,
                        bool *needed) {
    const wf_graph *graph = builder->graph;
    for (size_t i = 0; i < count; i++)
        require(builder, fetches[i], needed);
    for (size_t index = graph->node_count; index-- > 0;)
        for (size_t i = 0; needed[index] && i < wf_node_planned_inputs(graph->nodes[index]); i++)
            require(builder, graph->nodes[index]->inputs[i], needed);
}

static void lower_node(wf_builder *builder, const wf_node *node) {
    builder->origin = node;
    wf_port *outputs = outputs_of(builder, node);
    wf_port *built = wf_builder_alloc(builder, node->output_count, sizeof *built);
    wf_port *inputs = wf_builder_alloc(builder, node->input_count, sizeof *inputs);
    if (!outputs || !built || !inputs)
        return;
    for (size_t i = 0; i < wf_node_planned_inputs(node); i++)
        inputs[i] = wf_builder_lowered(builder, node->inputs[i]);
    wf_node *copy = node->op->lower ? NULL : wf_builder_copy(builder, node, inputs).node;
    for (size_t i = 0; i < node->output_count; i++)
        built[i] = copy ? wf_node_port(copy, i) : outputs[i];
    if (node->op->lower)
        node->op->lower(builder, node, inputs, built);
    for (size_t i = 0; i < node->output_count; i++)
        if (!outputs[i].node)
            outputs[i] = built[i];
}

static wf_port add_fetch(wf_builder *builder, wf_port fetched) {
    builder->origin = fetched.node;
    if (wf_port_type(fetched)->kind == WF_TABLE || wf_port_type(fetched)->kind == WF_LOOKUP)
        wf_builder_fail(builder, wf_fail(WF_INVALID_ARGUMENT,
                                         "a table cannot be fetched whole; look its entries up"));
    return wf_builder_lowered(builder, fetched);
}

void wf_lower(wf_builder *builder, const wf_port *feeds, size_t feed_count, const wf_port *fetches,
              size_t fetch_count) {
    wf_program *program = builder->program;
    const wf_graph *graph = builder->graph;
    program->feeds = wf_builder_alloc(builder, feed_count, sizeof(wf_port));
    program->fetches = wf_builder_alloc(builder, fetch_count, sizeof(wf_port));
    bool *needed = wf_builder_alloc(builder, graph->node_count, sizeof *needed);
    for (size_t i = 0; i < feed_count && !builder->error; i++)
        program->feeds[program->feed_count++] = add_feed(builder, feeds[i]);
    if (!builder->error)
        mark_needed(builder, fetches, fetch_count, needed);
    for (size_t i = 0; i < graph->node_count && !builder->error; i++)
        if (needed[i])
            lower_node(builder, graph->nodes[i]);
    for (size_t i = 0; i < fetch_count && !builder->error; i++)
        program->fetches[program->fetch_count++] = add_fetch(builder, fetches[i]);
}
