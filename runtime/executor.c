#include "runtime/executor.h"

#include <stdint.h>

// Below this cost, a node is done sooner than another thread could start on it.
enum { CHEAP_COST = 8192 };

typedef struct wf_step_task {
    wf_task task; // first, so that its address is the step task's
    wf_executor *executor;
    size_t step;
    // What a run needs of the plan is copied here, since a tiny node's time goes to cache misses.
    wf_step_list readers;
    size_t waits_for;
    int home;
    bool is_always_cheap;
    atomic_size_t waiting; // for this many inputs
    wf_error *error;
    bool is_suspended; // it has started, and waits for its GPU
    struct wf_step_task *next_cheap;
} step_task;

// The ready steps that a thread keeps for itself: all the cheap ones, and the most urgent other.
typedef struct {
    step_task *cheap, *costly;
} backlog;

static bool is_skipped(const step_task *task) {
    return task->step > atomic_load_explicit(&task->executor->first_failed, memory_order_relaxed);
}

static bool is_always_cheap(const wf_node *node) {
    size_t elements = 0;
    for (size_t i = 0; i < node->input_count && elements < CHEAP_COST; i++) {
        const wf_type *type = wf_input_type(node, i);
        if (type->kind <= WF_SPARSE)
            elements +=
                wf_shape_is_static(&type->shape) ? wf_shape_count(&type->shape) : CHEAP_COST;
    }
    return !node->op->cost && elements < CHEAP_COST;
}

static bool is_cheap(const step_task *task) {
    if (task->is_always_cheap || is_skipped(task)) // A skipped one's inputs may not exist.
        return true;
    const wf_run *run = &task->executor->frame->runs[task->step];
    if (run->queue && !run->node->op->gpu->stages)
        return true; // It only queues its work.
    if (run->node->op->cost)
        return run->node->op->cost(run) < CHEAP_COST;
    size_t elements = 0;
    for (size_t i = 0; i < run->node->input_count; i++)
        elements += run->inputs[i]->type.kind <= WF_SPARSE ? wf_value_count(run->inputs[i]) : 0;
    return elements < CHEAP_COST;
}

// Hands the step to its home's workers, unless the only seat there is the caller's.
static bool send_home(step_task *task) {
    wf_pool *pool = task->executor->pool;
    if (!wf_pool_workers_at(pool, (size_t)task->home))
        return false;
    wf_pool_submit_home(pool, (size_t)task->home, &task->task, 1);
    return true;
}

static void keep_most_urgent(step_task *task, backlog *own) {
    step_task *spare = task;
    if (!own->costly || task->task.urgency > own->costly->task.urgency) {
        spare = own->costly;
        own->costly = task;
    }
    if (spare && (spare->home == WF_NO_HOME || !send_home(spare)))
        wf_pool_submit(task->executor->pool, &spare->task, 1);
}

static void keep_cheap(step_task *task, backlog *own) {
    task->next_cheap = own->cheap;
    own->cheap = task;
}

static void place(step_task *task, backlog *own) {
    if (task->home != WF_NO_HOME && task->home != wf_pool_seat(task->executor->pool).home &&
        send_home(task))
        return;
    if (is_cheap(task))
        keep_cheap(task, own);
    else
        keep_most_urgent(task, own);
}

static inline void make_ready(step_task *task, backlog *own) {
    if (task->is_always_cheap && task->home == WF_NO_HOME)
        keep_cheap(task, own);
    else
        place(task, own);
}

static step_task *take_next(backlog *own) {
    step_task *task = own->cheap ? own->cheap : own->costly;
    if (own->cheap)
        own->cheap = task->next_cheap;
    else
        own->costly = NULL;
    return task;
}

static void wake_step(void *context, wf_error *error) {
    step_task *task = context;
    task->error = error;
    wf_pool_submit(task->executor->pool, &task->task, 1);
}

// Once it is suspended, the task belongs to whichever thread takes it up again.
static wf_error *start_step(step_task *task, bool *suspended) {
    wf_frame *frame = task->executor->frame;
    const wf_run *run = &frame->runs[task->step];
    WF_TRY(wf_cancel_check(frame->cancel));
    WF_TRY(wf_frame_start_step(frame, task->step));
    if (!wf_run_waits_for_gpu(run))
        return NULL;
    task->is_suspended = true;
    wf_error *error = wf_frame_notify(frame, task->step, wake_step, task);
    if (error)
        task->is_suspended = false;
    *suspended = !error;
    return error;
}

// Returns whether the step is over.
static bool run_step(step_task *task) {
    wf_executor *executor = task->executor;
    bool suspended = false;
    wf_error *error = task->is_suspended
                          ? wf_frame_resume_step(executor->frame, task->step, task->error)
                      : is_skipped(task) ? NULL
                                         : start_step(task, &suspended);
    if (suspended)
        return false;
    task->is_suspended = false;
    task->error = error;
    size_t lowest = SIZE_MAX;
    while (error && task->step < lowest &&
           !atomic_compare_exchange_weak(&executor->first_failed, &lowest, task->step)) {
    }
    return true;
}

static void release_readers(const step_task *task, backlog *own) {
    for (size_t i = 0; i < task->readers.count; i++) {
        step_task *reader = &task->executor->tasks[task->readers.items[i]];
        size_t inputs = reader->waits_for;
        if (inputs > 1 && atomic_fetch_sub_explicit(&reader->waiting, 1, memory_order_acq_rel) > 1)
            continue;
        atomic_store_explicit(&reader->waiting, inputs, memory_order_relaxed); // for the next run
        make_ready(reader, own);
    }
}

static void work_through(wf_executor *executor, backlog *own) {
    size_t done = 0;
    for (step_task *task = take_next(own); task; task = take_next(own)) {
        if (!run_step(task))
            continue;
        release_readers(task, own);
        done++;
    }
    if (done)
        wf_pool_finish(executor->pool, &executor->unfinished, done);
}

static void run_stolen(wf_task *stolen) {
    step_task *task = (step_task *)stolen;
    work_through(task->executor, &(backlog){.costly = task});
}

static wf_error *list_roots(wf_executor *executor) {
    const wf_plan *plan = executor->frame->plan;
    const wf_step_list *steps = &plan->stages[WF_STAGE_RUN];
    wf_step_list *roots = &executor->roots;
    WF_TRY(WF_ARENA_NEW(&executor->frame->arena, &roots->items, steps->count));
    for (size_t i = 0; i < steps->count; i++)
        if (plan->steps[steps->items[i]].waits_for == 0)
            roots->items[roots->count++] = steps->items[i];
    return NULL;
}

wf_error *wf_executor_init(wf_executor *executor, wf_pool *pool, wf_frame *frame) {
    const wf_plan *plan = frame->plan;
    *executor = (wf_executor){.pool = pool, .frame = frame};
    WF_TRY(WF_ARENA_NEW(&frame->arena, &executor->tasks, plan->program.node_count));
    for (size_t i = 0; i < plan->program.node_count; i++)
        executor->tasks[i] =
            (step_task){.task = {.run = run_stolen, .urgency = plan->steps[i].urgency},
                        .readers = plan->steps[i].readers,
                        .waits_for = plan->steps[i].waits_for,
                        .home = plan->steps[i].home,
                        .is_always_cheap = is_always_cheap(plan->steps[i].node),
                        .executor = executor,
                        .step = i,
                        .waiting = plan->steps[i].waits_for};
    return list_roots(executor);
}

static wf_error *take_first_error(wf_executor *executor) {
    size_t first = atomic_load(&executor->first_failed);
    if (first == SIZE_MAX)
        return NULL;
    for (size_t i = first + 1; i < executor->frame->plan->program.node_count; i++)
        wf_error_free(executor->tasks[i].error);
    return executor->tasks[first].error;
}

wf_error *wf_executor_run(wf_executor *executor) {
    const wf_plan *plan = executor->frame->plan;
    const wf_step_list *steps = &plan->stages[WF_STAGE_RUN];
    if (wf_pool_threads(executor->pool) == 1 || steps->count == 0)
        return wf_frame_run_stage(executor->frame, WF_STAGE_RUN);
    atomic_store(&executor->unfinished, steps->count);
    atomic_store(&executor->first_failed, SIZE_MAX);
    backlog own = {0};
    for (size_t i = 0; i < executor->roots.count; i++)
        make_ready(&executor->tasks[executor->roots.items[i]], &own);
    work_through(executor, &own);
    executor->idle = wf_pool_wait(executor->pool, &executor->unfinished, WF_HELP_FOREGROUND);
    return take_first_error(executor);
}
