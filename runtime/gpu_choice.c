#include "runtime/gpu_choice.h"

#include "runtime/state.h"

static bool is_copyable(const wf_type *type) {
    return type->dtype != WF_STRING && type->kind != WF_LOOKUP && type->kind != WF_RECORDS;
}

static bool has_kernel(const wf_node *node) {
    const wf_gpu_def *def = node->op->gpu;
    if (!def || (def->accepts && !def->accepts(node)))
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (!is_copyable(wf_input_type(node, i)) && !wf_has_bit(node->op->shape_inputs, i))
            return false;
    for (size_t i = 0; i < node->output_count; i++)
        if (!is_copyable(&node->outputs[i].type))
            return false;
    return true;
}

static int wished_gpu(const wf_node *node, const wf_request *request) {
    wf_device wish =
        request->device.kind == WF_DEVICE_AUTO ? node->origin->device : request->device;
    return wish.kind == WF_DEVICE_CUDA && has_kernel(node) ? wf_device_gpu(wish) : WF_HOST;
}

// Whether the node works on that input's state in place.
static bool is_tied(const wf_node *node, size_t input) {
    bool reads_table =
        wf_input_type(node, input)->kind == WF_TABLE && !wf_has_bit(node->op->shape_inputs, input);
    return node->inputs[input].node->op->state && (reads_table || wf_node_changes(node, input));
}

static bool reads_pointers(const wf_node *node, size_t input) {
    return wf_input_type(node, input)->dtype == WF_POINTER;
}

static bool has_ties_apart(const wf_node *node) {
    const wf_node *first = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!is_tied(node, i))
            continue;
        first = first ? first : node->inputs[i].node;
        if (wf_node_gpu(first) != wf_node_gpu(node->inputs[i].node))
            return true;
    }
    return false;
}

// What cannot leave the host keeps there all that it cannot be parted from.
static void hold_back(const wf_program *program, bool *held) {
    for (size_t index = program->node_count; index-- > 0;) {
        wf_node *node = program->nodes[index];
        held[index] |= !has_kernel(node) || has_ties_apart(node);
        if (!held[index])
            continue;
        wf_node_place(node, WF_HOST);
        for (size_t i = 0; i < node->input_count; i++)
            held[node->inputs[i].node->index] |= is_tied(node, i) || reads_pointers(node, i);
    }
}

static void follow_inputs(wf_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        int gpu = wf_node_gpu(node->inputs[i].node);
        if (is_tied(node, i) || (reads_pointers(node, i) && gpu != WF_HOST))
            wf_node_place(node, gpu);
    }
}

wf_error *wf_choose_gpus(wf_program *program, const wf_request *request) {
    bool *held = NULL;
    WF_TRY(WF_NEW(&held, program->node_count));
    for (size_t i = 0; i < program->node_count; i++)
        wf_node_place(program->nodes[i], wished_gpu(program->nodes[i], request));
    hold_back(program, held);
    for (size_t i = 0; i < program->node_count; i++)
        follow_inputs(program->nodes[i]);
    wf_free(held);
    return NULL;
}
