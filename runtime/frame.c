#include "runtime/frame.h"

#include <string.h>

#include "runtime/gpu/frame_gpus.h"
#include "runtime/gpu/spans.h"
#include "runtime/state.h"

static wf_error *bind_step(wf_frame *frame, const wf_step *step, wf_run *run) {
    const wf_plan *plan = frame->plan;
    const wf_node *node = step->node;
    run->node = node;
    run->bad_rows = &frame->bad_rows;
    run->outputs = &frame->values[step->first_value];
    run->wanted = &plan->wanted[step->first_value];
    run->scratch = &frame->storage[step->scratch];
    WF_TRY(WF_ARENA_NEW(&frame->arena, &run->inputs, node->input_count));
    WF_TRY(WF_ARENA_NEW(&frame->arena, &run->storage, node->output_count));
    for (size_t i = 0; i < node->input_count; i++)
        run->inputs[i] = &frame->values[wf_plan_value(plan, node->inputs[i])];
    for (size_t i = 0; i < node->output_count; i++) {
        const wf_type *type = &node->outputs[i].type;
        run->outputs[i] = (wf_value){.type = {.kind = type->kind, .dtype = type->dtype},
                                     .device = {WF_DEVICE_CPU, WF_ANY_UNIT}};
        run->storage[i] = &frame->storage[plan->storage_of[step->first_value + i]];
    }
    return NULL;
}

wf_error *wf_frame_init(wf_frame *frame, const wf_plan *plan, const wf_environment *env,
                        void *const *states, void *const *locals) {
    frame->plan = plan;
    frame->states = states;
    WF_TRY(WF_ARENA_NEW(&frame->arena, &frame->values, plan->value_count));
    WF_TRY(WF_ARENA_NEW(&frame->arena, &frame->storage, plan->storage_count));
    WF_TRY(WF_ARENA_NEW(&frame->arena, &frame->runs, plan->program.node_count));
    for (size_t i = 0; i < plan->program.node_count; i++) {
        size_t origin = plan->steps[i].node->origin->index;
        frame->runs[i] = (wf_run){.env = env,
                                  .state = states ? states[origin] : NULL,
                                  .local = locals ? locals[origin] : NULL};
        WF_TRY(bind_step(frame, &plan->steps[i], &frame->runs[i]));
    }
    return wf_frame_gpus_init(frame, env);
}

void wf_frame_free(wf_frame *frame) {
    wf_frame_gpus_drain(frame);
    for (size_t i = 0; frame->storage && i < frame->plan->storage_count; i++)
        wf_storage_free(&frame->storage[i]);
    wf_frame_gpus_free(frame);
    wf_span_log_free(frame->log);
    wf_text_free(&frame->bad_rows.messages);
    wf_arena_free(&frame->arena);
    *frame = (wf_frame){0};
}

bool wf_frame_owns(const wf_frame *frame, const void *pointer) {
    for (size_t i = 0; i < frame->plan->storage_count; i++)
        if ((uintptr_t)pointer - (uintptr_t)frame->storage[i].data.data <
            frame->storage[i].data.capacity)
            return true;
    return false;
}

void wf_frame_borrow(wf_frame *frame, const wf_frame *from, wf_stage stage) {
    const wf_step_list *steps = &frame->plan->stages[stage];
    for (size_t i = 0; i < steps->count; i++) {
        const wf_step *step = &frame->plan->steps[steps->items[i]];
        memcpy(&frame->values[step->first_value], &from->values[step->first_value],
               step->node->output_count * sizeof(wf_value));
    }
}

static wf_error *start_log(wf_frame *frame) {
    size_t steps = frame->plan->program.node_count;
    return frame->log
               ? wf_span_log_restart(frame->log, steps)
               : wf_span_log_create(steps, frame->plan->on_gpus.count, frame->plan->value_count,
                                    wf_pool_threads(frame->pool), &frame->log);
}

void wf_frame_set_log(wf_frame *frame, const wf_pool *pool) {
    frame->pool = pool;
    wf_error *error = pool ? start_log(frame) : NULL;
    if (frame->log && (error || !pool)) {
        wf_span_log_free(frame->log);
        frame->log = NULL;
    }
    wf_error_free(error);
}

static wf_error *commit(wf_run *run) {
    run->node->op->commit(run);
    return NULL;
}

// A GPU's lookups are counted once its work is done.
static void log_results(wf_span_log *log, const wf_step *step, const wf_run *run) {
    for (size_t i = 0; i < run->node->output_count; i++)
        if (run->wanted[i])
            log->sizes[step->first_value + i] = wf_value_size_of(&run->outputs[i]);
    if (run->node->op->lookups && !run->queue)
        log->traffic[run->node->index] = run->node->op->lookups(run);
}

// A step's hook, which on a GPU is called within a turn at its queue.
static wf_error *call_hook(wf_frame *frame, size_t step, wf_step_part part) {
    wf_run *run = &frame->runs[step];
    if (run->queue)
        return wf_gpu_step_do(frame, step, part);
    if (part == WF_STEP_COMMIT)
        return commit(run);
    return part == WF_STEP_RUN ? run->node->op->run(run) : run->node->op->reserve(run);
}

// A user's op may run another session, so the thread may already have a duty.
__attribute__((noinline)) static wf_error *do_on_duty(wf_frame *frame, size_t step,
                                                      wf_step_part part) {
    const wf_step *planned = &frame->plan->steps[step];
    const wf_duty *outer = wf_current_duty;
    wf_duty duty = {frame->pool, frame->log, step, planned->home};
    wf_run *run = &frame->runs[step];
    uint64_t began = wf_duty_begin(&duty);
    wf_error *error = call_hook(frame, step, part);
    wf_current_duty = &duty; // Helping that session's loops has cleared it.
    wf_duty_end(wf_span_kind_of(part), began);
    wf_current_duty = outer;
    bool has_results =
        part == WF_STEP_RESUME || (part == WF_STEP_RUN && !wf_run_waits_for_gpu(run));
    if (frame->log && !error && has_results)
        log_results(frame->log, planned, run);
    return error;
}

static wf_error *do_step(wf_frame *frame, size_t step, wf_step_part part) {
    bool is_plain = !frame->log && frame->plan->steps[step].home == WF_NO_HOME;
    return is_plain ? call_hook(frame, step, part) : do_on_duty(frame, step, part);
}

wf_error *wf_frame_start_step(wf_frame *frame, size_t step) {
    const wf_run *run = &frame->runs[step];
    wf_error *error = do_step(frame, step, WF_STEP_RUN);
    return error ? wf_node_blame_run(run->node, error) : NULL;
}

wf_error *wf_frame_notify(wf_frame *frame, size_t step, wf_queue_callback *callback,
                          void *context) {
    wf_error *error = frame->accelerator->notify(frame->runs[step].queue, callback, context);
    return error ? wf_node_blame_run(frame->runs[step].node, error) : NULL;
}

wf_error *wf_frame_resume_step(wf_frame *frame, size_t step, wf_error *queue_error) {
    wf_error *error = queue_error ? queue_error : do_step(frame, step, WF_STEP_RESUME);
    return error ? wf_node_blame_run(frame->runs[step].node, error) : NULL;
}

wf_error *wf_frame_run_step(wf_frame *frame, size_t step) {
    const wf_run *run = &frame->runs[step];
    WF_TRY(wf_frame_start_step(frame, step));
    return wf_run_waits_for_gpu(run)
               ? wf_frame_resume_step(frame, step,
                                      wf_frame_finish_queue(frame, wf_node_gpu(run->node)))
               : NULL;
}

wf_error *wf_frame_reserve_step(wf_frame *frame, size_t step) {
    const wf_run *run = &frame->runs[step];
    return run->node->op->reserve ? wf_node_blame(run->node, do_step(frame, step, WF_STEP_RESERVE))
                                  : NULL;
}

// All zeros unless the step is being recorded, and updates a table.
static wf_table_health health_of_target(const wf_frame *frame, size_t step) {
    const wf_node *node = frame->runs[step].node;
    const wf_node *target =
        frame->log && (node->op->flags & WF_OP_UPDATES) ? node->inputs[0].node->origin : NULL;
    const wf_state_def *def = target ? target->op->state : NULL;
    if (!def || !def->health)
        return (wf_table_health){0};
    const void *mirror = frame->runs[node->inputs[0].node->index].mirror;
    return mirror ? def->mirror->health(mirror) : def->health(frame->states[target->index]);
}

wf_error *wf_frame_commit_step(wf_frame *frame, size_t step) {
    wf_table_health before = health_of_target(frame, step);
    const wf_run *run = &frame->runs[step];
    WF_TRY(wf_node_blame(run->node, do_step(frame, step, WF_STEP_COMMIT)));
    if (!frame->log)
        return NULL;
    wf_table_health after = health_of_target(frame, step);
    wf_table_traffic *traffic = &frame->log->traffic[step];
    traffic->evictions = after.removed - before.removed;
    traffic->admissions = after.rows + traffic->evictions - before.rows;
    return NULL;
}

wf_error *wf_frame_run_stage(wf_frame *frame, wf_stage stage) {
    const wf_step_list *steps = &frame->plan->stages[stage];
    for (size_t i = 0; i < steps->count; i++) {
        WF_TRY(wf_cancel_check(frame->cancel));
        WF_TRY(wf_frame_run_step(frame, steps->items[i]));
    }
    // Other frames' queues may read what was folded.
    return stage == WF_STAGE_FOLDED ? wf_frame_gpus_finish(frame) : NULL;
}
