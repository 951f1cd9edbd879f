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

static void prune(wf_program *program) {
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

static void fuse(wf_builder *builder) {
    for (size_t i = 0; i < builder->program->node_count && !builder->error; i++) {
        wf_node *node = builder->program->nodes[i];
        builder->origin = node->origin;
        if (node->op->fuse)
            node->op->fuse(builder, node);
    }
}

void wf_optimize(wf_builder *builder) {
    if (builder->error)
        return;
    prune(builder->program);
    fuse(builder);
    prune(builder->program);
}
