#include "runtime/gpu/fault.h"

#include "runtime/gpu/frame_gpus.h"

// A step's run with memory of its own on the host. Inputs come first, then outputs, then scratch.
typedef struct {
    wf_arena arena;
    wf_run run;
    wf_value *values;
    wf_storage *storage;
    size_t count;
} replay;

static wf_error *copy_inputs(replay *r, wf_frame *frame) {
    const wf_node *node = r->run.node;
    WF_TRY(WF_ARENA_NEW(&r->arena, &r->run.inputs, node->input_count));
    for (size_t i = 0; i < node->input_count; i++) {
        wf_port port = node->inputs[i];
        r->run.inputs[i] = &r->values[i];
        WF_TRY(wf_frame_read_value(frame, port, &r->storage[i], &r->values[i]));
        if (wf_port_type(port)->kind == WF_TABLE) // Its rows may be stale, but no error is theirs.
            r->values[i].data = frame->states[port.node->origin->index];
    }
    return NULL;
}

static wf_error *make_outputs(replay *r) {
    const wf_node *node = r->run.node;
    WF_TRY(WF_ARENA_NEW(&r->arena, &r->run.storage, node->output_count));
    r->run.outputs = &r->values[node->input_count];
    r->run.scratch = &r->storage[r->count - 1];
    for (size_t i = 0; i < node->output_count; i++) {
        const wf_type *type = &node->outputs[i].type;
        r->run.outputs[i] = (wf_value){.type = {.kind = type->kind, .dtype = type->dtype}};
        r->run.storage[i] = &r->storage[node->input_count + i];
    }
    return NULL;
}

static wf_error *run_on_host(replay *r, wf_frame *frame) {
    const wf_node *node = r->run.node;
    size_t count = node->input_count + node->output_count + 1;
    WF_TRY(WF_ARENA_NEW(&r->arena, &r->values, count));
    WF_TRY(WF_ARENA_NEW(&r->arena, &r->storage, count));
    r->count = count;
    WF_TRY(copy_inputs(r, frame));
    WF_TRY(make_outputs(r));
    WF_TRY(node->op->run(&r->run));
    if (node->op->reserve && !(node->op->flags & WF_OP_UPDATES))
        WF_TRY(node->op->reserve(&r->run));
    return wf_fail(WF_BAD_DATA, "%s refused its inputs, though the host takes them",
                   wf_device_text(node->placed).text);
}

static wf_error *explain(wf_frame *frame, size_t step) {
    replay r = {.run = frame->runs[step]};
    r.run.queue = NULL;
    wf_error *error = run_on_host(&r, frame);
    for (size_t i = 0; i < r.count; i++)
        wf_storage_free(&r.storage[i]);
    wf_arena_free(&r.arena);
    return wf_node_blame_run(r.run.node, error);
}

wf_error *wf_fault_take(wf_frame *frame) {
    const wf_step_list *steps = &frame->plan->on_gpus;
    wf_error *error = NULL;
    for (size_t i = 0; i < steps->count; i++) {
        int32_t *flag = frame->runs[steps->items[i]].fault;
        if (*flag && !error)
            error = explain(frame, steps->items[i]);
        *flag = 0;
    }
    return error;
}
