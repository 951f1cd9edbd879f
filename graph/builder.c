#include "graph/builder.h"

#include <string.h>

#include "graph/program.h"

void wf_program_free(wf_program *program) {
    wf_free(program->nodes);
    wf_arena_free(&program->arena);
    *program = (wf_program){0};
}

void wf_builder_init(wf_builder *builder, const wf_graph *graph, wf_program *program) {
    *builder = (wf_builder){.graph = graph, .program = program};
    builder->dummy = (wf_node){.op = &wf_feed_op,
                               .outputs = builder->dummy_outputs,
                               .output_count = WF_COUNT(builder->dummy_outputs)};
    builder->error = WF_NEW(&builder->lowered, graph->node_count);
}

wf_error *wf_builder_finish(wf_builder *builder) {
    wf_free(builder->lowered);
    wf_map_free(&builder->shared);
    wf_map_free(&builder->first_readers);
    return builder->error;
}

void wf_builder_fail(wf_builder *builder, wf_error *error) {
    if (builder->error)
        wf_error_free(error);
    else
        builder->error = builder->origin ? wf_node_blame(builder->origin, error) : error;
}

void *wf_builder_alloc(wf_builder *builder, size_t count, size_t size) {
    void *memory = NULL;
    wf_builder_fail(builder, wf_arena_alloc(&builder->program->arena, &memory, count, size));
    return memory;
}

wf_port wf_builder_lowered(const wf_builder *builder, wf_port user_port) {
    const wf_port *outputs = builder->lowered[user_port.node->index];
    return outputs ? outputs[user_port.index] : WF_NO_PORT;
}

bool wf_builder_has_gpus(const wf_builder *builder) {
    return builder->has_gpus;
}

const wf_node *wf_first_reader(wf_builder *builder, const wf_node *node, size_t input) {
    struct {
        wf_port port;
        const wf_op *op;
    } *key = wf_builder_alloc(builder, 1, sizeof *key);
    if (!key || builder->error)
        return node;
    key->port = node->inputs[input];
    key->op = node->op;
    const wf_node *first = wf_map_get(&builder->first_readers, key, sizeof *key);
    if (first)
        return first;
    wf_builder_fail(builder, wf_map_put(&builder->first_readers, key, sizeof *key, (void *)node));
    return node;
}

// A node's op, inputs and attributes, side by side in one block: the node points into it, and two
// nodes are equal if their blocks are.
typedef struct {
    char *bytes;
    size_t size;
} signature;

static wf_error *sign(wf_arena *arena, wf_node *node, const wf_op *op, const void *attrs,
                      const wf_port *inputs, size_t input_count, signature *out) {
    size_t inputs_size = input_count * sizeof *inputs;
    size_t attrs_size = wf_round_up(op->attrs_size, sizeof(void *));
    out->size = attrs_size + inputs_size + sizeof(const wf_op *);
    WF_TRY(WF_ARENA_NEW(arena, &out->bytes, out->size));
    if (attrs)
        memcpy(out->bytes, attrs, op->attrs_size);
    if (input_count)
        memcpy(out->bytes + attrs_size, inputs, inputs_size);
    memcpy(out->bytes + attrs_size + inputs_size, &op, sizeof(const wf_op *));
    node->op = op;
    node->attrs = out->bytes;
    node->inputs = (wf_port *)(out->bytes + attrs_size);
    node->input_count = input_count;
    return NULL;
}

static wf_error *check_and_infer(wf_node *node, wf_arena *arena) {
    WF_TRY(wf_node_check_inputs(node));
    return wf_node_infer(node, arena);
}

wf_error *wf_program_append(wf_program *program, wf_node *node) {
    WF_TRY(WF_GROW(&program->nodes, &program->node_capacity, program->node_count + 1));
    node->index = program->node_count;
    program->nodes[program->node_count++] = node;
    return NULL;
}

static wf_error *add_node(wf_builder *builder, const wf_op *op, const void *attrs,
                          const wf_port *inputs, size_t input_count, bool shared, wf_node **added) {
    wf_arena *arena = &builder->program->arena;
    wf_node *node = NULL;
    signature key = {0};
    WF_TRY(WF_ARENA_NEW(arena, &node, 1));
    node->origin = builder->origin;
    node->is_backward = builder->backward;
    WF_TRY(sign(arena, node, op, attrs, inputs, input_count, &key));
    WF_TRY(check_and_infer(node, arena)); // This may complete the attributes, and so the key.
    shared = shared && !op->state && wf_node_is_pure(node);
    *added = shared ? wf_map_get(&builder->shared, key.bytes, key.size) : NULL;
    if (*added)
        return NULL;
    *added = node;
    if (shared)
        WF_TRY(wf_map_put(&builder->shared, key.bytes, key.size, node));
    return wf_program_append(builder->program, node);
}

static wf_port port_or_dummy(wf_builder *builder, wf_node *node) {
    builder->dummy.origin = builder->origin;
    return (wf_port){builder->error ? &builder->dummy : node, 0};
}

static wf_port emit(wf_builder *builder, const wf_op *op, const void *attrs, const wf_port *inputs,
                    size_t input_count, bool shared) {
    wf_node *node = NULL;
    if (!builder->error)
        wf_builder_fail(builder, add_node(builder, op, attrs, inputs, input_count, shared, &node));
    return port_or_dummy(builder, node);
}

wf_port wf_emit(wf_builder *builder, const wf_op *op, const void *attrs, const wf_port *inputs,
                size_t input_count) {
    return emit(builder, op, attrs, inputs, input_count, true);
}

wf_port wf_emit_own(wf_builder *builder, const wf_op *op, const void *attrs, const wf_port *inputs,
                    size_t input_count) {
    return emit(builder, op, attrs, inputs, input_count, false);
}

wf_port wf_builder_copy(wf_builder *builder, const wf_node *model, const wf_port *inputs) {
    wf_node *node = wf_builder_alloc(builder, 1, sizeof *node);
    if (node) {
        *node = (wf_node){.op = model->op,
                          .attrs = model->attrs,
                          .inputs = (wf_port *)inputs,
                          .input_count = wf_node_planned_inputs(model),
                          .outputs = model->outputs,
                          .output_count = model->output_count,
                          .origin = builder->origin,
                          .is_frozen = builder->read_only};
        wf_builder_fail(builder, wf_program_append(builder->program, node));
    }
    return port_or_dummy(builder, node);
}

void wf_rewrite(wf_builder *builder, wf_node *node, const wf_op *op, const void *attrs,
                const wf_port *inputs, size_t input_count) {
    if (builder->error)
        return;
    wf_arena *arena = &builder->program->arena;
    signature key = {0};
    wf_error *error = sign(arena, node, op, attrs, inputs, input_count, &key);
    wf_builder_fail(builder, error ? error : check_and_infer(node, arena));
}

bool wf_builder_is_read_only(const wf_builder *builder) {
    return builder->read_only;
}

size_t wf_builder_ranks(const wf_builder *builder) {
    return WF_MAX(builder->ranks, 1);
}
