#include "runtime/gpu/copies.h"

#include "runtime/gpu/transfer.h"

// A copy is work for the node whose value it carries, so that is where its time is counted.
static wf_port emit_transfer(wf_builder *builder, const wf_op *op, wf_port port, int gpu) {
    builder->origin = port.node->origin;
    builder->backward = port.node->is_backward;
    wf_port copy = wf_emit(builder, op, &gpu, WF_PORTS(port));
    if (builder->error)
        return copy;
    wf_node_place(copy.node, gpu);
    copy.node->credited = port.node->credited;
    return copy;
}

static wf_port bring(wf_builder *builder, wf_port port, int to) {
    int from = wf_port_gpu(port);
    if (from == to || wf_port_type(port)->kind > WF_SPARSE)
        return port;
    if (from != WF_HOST)
        port = emit_transfer(builder, &wf_download_op, port, from);
    return to == WF_HOST ? port : emit_transfer(builder, &wf_upload_op, port, to);
}

static void bring_inputs(wf_builder *builder, wf_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (!wf_has_bit(node->op->shape_inputs, i))
            node->inputs[i] = bring(builder, node->inputs[i], wf_input_gpu(node, i));
}

void wf_insert_copies(wf_builder *builder) {
    wf_program *program = builder->program;
    wf_node **nodes = program->nodes;
    size_t count = program->node_count;
    program->nodes = NULL;
    program->node_count = program->node_capacity = 0;
    for (size_t i = 0; i < count && !builder->error; i++) {
        bring_inputs(builder, nodes[i]);
        wf_builder_fail(builder, wf_program_append(program, nodes[i]));
    }
    for (size_t i = 0; i < program->fetch_count && !builder->error; i++)
        program->fetches[i] = bring(builder, program->fetches[i], WF_HOST);
    wf_free(nodes);
    if (!builder->error)
        wf_program_prune(program);
}
