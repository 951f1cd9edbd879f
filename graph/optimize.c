// The passes that make a program cheaper without changing its results.
#include "graph/program.h"

static void count_uses(wf_program *program) {
    for (size_t i = 0; i < program->node_count; i++)
        program->nodes[i]->uses = 0;
    for (size_t i = 0; i < program->fetch_count; i++)
        program->fetches[i].node->uses++;
    for (size_t index = program->node_count; index-- > 0;) {
        const wf_node *node = program->nodes[index];
        for (size_t i = 0; node->uses && i < node->input_count; i++)
            node->inputs[i].node->uses++;
    }
}

void wf_program_prune(wf_program *program) {
    count_uses(program);
    size_t kept = 0;
    for (size_t i = 0; i < program->node_count; i++) {
        wf_node *node = program->nodes[i];
        if (node->uses) {
            node->index = kept;
            program->nodes[kept++] = node;
        }
    }
    program->node_count = kept;
}

static bool reads(const wf_node *node, const wf_node *producer) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].node == producer)
            return true;
    return false;
}

// The list has room.
static void list_fused(wf_node *node, const wf_node *user_node) {
    for (size_t i = 0; i < node->fused_count; i++)
        if (node->fused[i] == user_node)
            return;
    if (user_node != node->origin)
        node->fused[node->fused_count++] = user_node;
}

static void note_absorbed(wf_builder *builder, wf_node *node, const wf_node *producer) {
    const wf_node **list = wf_builder_alloc(builder, node->fused_count + producer->fused_count + 1,
                                            sizeof(const wf_node *));
    if (!list)
        return;
    for (size_t i = 0; i < node->fused_count; i++)
        list[i] = node->fused[i];
    node->fused = list;
    for (size_t i = 0; i < producer->fused_count; i++)
        list_fused(node, producer->fused[i]);
    list_fused(node, producer->origin);
}

// What the node alone read, and reads no longer, has become part of it.
static void fuse_node(wf_builder *builder, wf_node *node) {
    const wf_node before = *node;
    node->op->fuse(builder, node);
    for (size_t i = 0; node->inputs != before.inputs && i < before.input_count; i++) {
        const wf_node *producer = before.inputs[i].node;
        if (producer->uses == 1 && !reads(node, producer))
            note_absorbed(builder, node, producer);
    }
}

static void fuse(wf_builder *builder) {
    for (size_t i = 0; i < builder->program->node_count && !builder->error; i++) {
        wf_node *node = builder->program->nodes[i];
        builder->origin = node->origin;
        if (node->op->fuse)
            fuse_node(builder, node);
    }
}

size_t wf_readers(const wf_builder *builder, const wf_node *node, wf_node **readers, size_t most) {
    const wf_reader_list *list = &builder->readers[node->index];
    if (list->count != node->uses || list->count > most)
        return 0;
    for (size_t i = 0; i < list->count; i++)
        readers[i] = list->items[i];
    return list->count;
}

static void list_readers(wf_builder *builder) {
    const wf_program *program = builder->program;
    builder->readers = wf_builder_alloc(builder, program->node_count, sizeof *builder->readers);
    for (size_t index = 0; index < program->node_count && !builder->error; index++) {
        wf_node *node = program->nodes[index];
        builder->readers[index].items = wf_builder_alloc(builder, node->uses, sizeof(wf_node *));
        for (size_t i = 0; i < node->input_count; i++) {
            wf_reader_list *list = &builder->readers[node->inputs[i].node->index];
            list->items[list->count++] = node;
        }
    }
}

// Only the nodes before one that dissolves gain or lose readers, so the later ones' lists hold.
static void dissolve(wf_builder *builder) {
    list_readers(builder);
    for (size_t i = 0; i < builder->program->node_count && !builder->error; i++) {
        wf_node *node = builder->program->nodes[i];
        builder->origin = node->origin;
        if (node->op->dissolve)
            node->op->dissolve(builder, node);
    }
}

static bool is_constant(const wf_node *node) {
    bool constant = node->op != &wf_feed_op && wf_node_is_pure(node);
    for (size_t i = 0; i < node->input_count; i++)
        constant &= node->inputs[i].node->is_constant;
    return constant;
}

// The nodes that an op adds are its node's inputs, and so go before it. Those of node i are last in
// the program, from ends[i - 1] to ends[i].
static void order_added(wf_builder *builder, const size_t *ends, size_t old_count) {
    wf_program *program = builder->program;
    wf_node **ordered = wf_builder_alloc(builder, program->node_count, sizeof(wf_node *));
    if (builder->error)
        return;
    for (size_t i = 0, added = old_count, count = 0; i < old_count; i++) {
        while (added < ends[i])
            ordered[count++] = program->nodes[added++];
        ordered[count++] = program->nodes[i];
    }
    for (size_t i = 0; i < program->node_count; i++)
        program->nodes[i] = ordered[i];
}

static void specialize(wf_builder *builder) {
    wf_program *program = builder->program;
    size_t count = program->node_count;
    size_t *ends = wf_builder_alloc(builder, count, sizeof *ends);
    for (size_t i = 0; i < count && !builder->error; i++) {
        wf_node *node = program->nodes[i];
        builder->origin = node->origin;
        node->is_constant = is_constant(node);
        if (node->op->specialize && !node->is_constant && wf_node_gpu(node) == WF_HOST)
            node->op->specialize(builder, node);
        ends[i] = program->node_count;
    }
    order_added(builder, ends, count);
}

void wf_optimize(wf_builder *builder) {
    if (builder->error)
        return;
    wf_program_prune(builder->program);
    fuse(builder);
    wf_program_prune(builder->program);
    if (builder->has_gpus)
        return;
    dissolve(builder);
    wf_program_prune(builder->program);
}

void wf_specialize(wf_builder *builder) {
    if (builder->error || !builder->read_only)
        return;
    specialize(builder);
    wf_program_prune(builder->program);
}
