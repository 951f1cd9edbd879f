#include "runtime/gpu/frame_gpus.h"

#include <string.h>

#include "runtime/gpu/fault.h"
#include "runtime/gpu/mirrors.h"
#include "runtime/gpu/spans.h"
#include "runtime/gpu/transfer.h"
#include "runtime/state.h"

static wf_error *bind_step(wf_frame *frame, size_t step) {
    wf_run *run = &frame->runs[step];
    const wf_node *node = run->node;
    const wf_gpu_def *def = node->op->gpu;
    int gpu = wf_node_gpu(node);
    if (!frame->queues[gpu])
        WF_TRY(frame->accelerator->queue_create(gpu, run->env->gpus->tf32, &frame->queues[gpu]));
    run->queue = frame->queues[gpu];
    wf_allocator *pooled = frame->accelerator->pooled(run->queue);
    wf_allocator *pinned = frame->accelerator->pinned(gpu);
    wf_storage_set_allocator(run->scratch, def->stages ? pinned : pooled);
    for (size_t i = 0; i < node->output_count; i++) {
        bool on_host = wf_has_bit(def->host_outputs, i);
        wf_storage_set_allocator(run->storage[i], on_host ? pinned : pooled);
        if (!on_host)
            run->outputs[i].device = node->placed;
    }
    run->fault = (int32_t *)frame->faults.data + step;
    bool is_mirrored = node->op->state && node->op->state->mirror;
    return is_mirrored ? wf_mirrors_get(run->env->mirrors, node->origin, gpu, &run->mirror) : NULL;
}

wf_error *wf_frame_gpus_init(wf_frame *frame, const wf_environment *env) {
    const wf_step_list *steps = &frame->plan->on_gpus;
    if (steps->count == 0)
        return NULL;
    if (!env->gpus->accelerator)
        return wf_fail(WF_UNAVAILABLE,
                       "a GPU that is only described can be planned for, not run on");
    frame->accelerator = env->gpus->accelerator;
    frame->faults.allocator =
        frame->accelerator->pinned(wf_node_gpu(frame->runs[steps->items[0]].node));
    WF_TRY(wf_buffer_reserve(&frame->faults, frame->plan->program.node_count, sizeof(int32_t)));
    memset(frame->faults.data, 0, frame->faults.capacity);
    for (size_t i = 0; i < steps->count; i++)
        WF_TRY(wf_node_blame(frame->runs[steps->items[i]].node, bind_step(frame, steps->items[i])));
    return NULL;
}

void wf_frame_gpus_drain(wf_frame *frame) {
    wf_error_free(wf_frame_gpus_finish(frame));
}

void wf_frame_gpus_free(wf_frame *frame) {
    for (int gpu = 0; gpu < WF_MOST_GPUS; gpu++)
        if (frame->queues[gpu])
            frame->accelerator->queue_free(frame->queues[gpu]);
    wf_buffer_free(&frame->faults);
}

// ---- Steps

static wf_error *call_hook(wf_run *run, wf_step_part part) {
    const wf_op *op = run->node->op;
    switch (part) {
    case WF_STEP_RUN:
        return (op->gpu->run ? op->gpu->run : op->run)(run);
    case WF_STEP_RESUME:
        return op->gpu->resume(run);
    case WF_STEP_RESERVE:
        return (op->gpu->reserve ? op->gpu->reserve : op->reserve)(run);
    default:
        (op->gpu->commit ? op->gpu->commit : op->commit)(run);
        return NULL;
    }
}

wf_error *wf_gpu_step_do(wf_frame *frame, size_t step, wf_step_part part) {
    wf_run *run = &frame->runs[step];
    frame->accelerator->begin_turn(run->queue);
    wf_gpu_span *span =
        part == WF_STEP_RESUME ? NULL : wf_gpu_span_begin(frame, step, wf_span_kind_of(part));
    wf_error *error = call_hook(run, part);
    wf_gpu_span_end(frame, span);
    return wf_error_first(error, frame->accelerator->end_turn(run->queue));
}

// ---- Waiting

wf_error *wf_frame_gpus_follow(wf_frame *frame, const wf_frame *other) {
    for (int gpu = 0; frame->accelerator && gpu < WF_MOST_GPUS; gpu++) {
        if (!frame->queues[gpu])
            continue;
        frame->accelerator->begin_turn(frame->queues[gpu]);
        frame->accelerator->follow(frame->queues[gpu], other->queues[gpu]);
        WF_TRY(frame->accelerator->end_turn(frame->queues[gpu]));
    }
    return NULL;
}

wf_error *wf_frame_gpus_finish(wf_frame *frame) {
    wf_error *error = NULL;
    for (int gpu = 0; frame->accelerator && gpu < WF_MOST_GPUS; gpu++)
        if (frame->queues[gpu])
            error = wf_error_first(error, wf_frame_finish_queue(frame, gpu));
    return error;
}

wf_error *wf_frame_gpus_settle(wf_frame *frame, wf_error *error) {
    if (!frame->accelerator)
        return error;
    wf_error *failure = wf_frame_gpus_finish(frame);
    return failure ? wf_error_first(error, failure) : wf_error_first(wf_fault_take(frame), error);
}

wf_error *wf_frame_read_value(wf_frame *frame, wf_port port, wf_storage *storage, wf_value *copy) {
    const wf_value *value = &frame->values[wf_plan_value(frame->plan, port)];
    *copy = *value;
    if (wf_port_gpu(port) == WF_HOST || value->type.kind > WF_SPARSE)
        return NULL;
    wf_queue *queue = frame->queues[wf_port_gpu(port)];
    frame->accelerator->begin_turn(queue);
    wf_error *error = wf_queue_download(frame->accelerator, queue, value, storage, copy);
    error = wf_error_first(error, frame->accelerator->end_turn(queue));
    return wf_error_first(error, wf_frame_finish_queue(frame, wf_port_gpu(port)));
}
