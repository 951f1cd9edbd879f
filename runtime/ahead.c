#include "runtime/ahead.h"

#include "base/float_mode.h"
#include "runtime/gpu/frame_gpus.h"

typedef struct wf_ahead_slot {
    wf_task task; // first, so that its address is the slot's
    wf_pool *pool;
    wf_frame frame;
    atomic_size_t pending;
    wf_error *error;
    size_t done;       // of the stage's steps
    bool is_suspended; // the next has started, and waits for its GPU
    bool is_sent;      // its joint steps have been taken
} slot;

size_t wf_ahead_most_batches(size_t threads) {
    enum { MOST = 32 };
    return threads == 1 ? 1 : WF_MIN(threads + 2, MOST);
}

static void wake_slot(void *context, wf_error *error) {
    slot *s = context;
    s->error = error;
    wf_pool_submit_background(s->pool, &s->task);
}

// Once it is suspended, the slot belongs to whichever thread takes it up again.
static wf_error *run_steps(slot *s, bool *suspended) {
    wf_frame *frame = &s->frame;
    const wf_step_list *steps = &frame->plan->stages[WF_STAGE_AHEAD];
    if (s->is_suspended)
        WF_TRY(wf_frame_resume_step(frame, steps->items[s->done++], s->error));
    for (; s->done < steps->count; s->done++) {
        const wf_run *run = &frame->runs[steps->items[s->done]];
        if (frame->plan->steps[steps->items[s->done]].is_joint)
            continue;
        WF_TRY(wf_frame_start_step(frame, steps->items[s->done]));
        if (!wf_run_waits_for_gpu(run))
            continue;
        s->is_suspended = true;
        WF_TRY(wf_frame_notify(frame, steps->items[s->done], wake_slot, s));
        *suspended = true;
        break;
    }
    return NULL;
}

static void run_slot(wf_task *task) {
    slot *s = (slot *)task;
    bool suspended = false;
    wf_error *error = run_steps(s, &suspended);
    if (suspended)
        return;
    s->error = error;
    wf_pool_finish(s->pool, &s->pending, 1);
}

wf_error *wf_ahead_init(wf_ahead *ahead, wf_pool *pool, wf_frame *frame, wf_stream **streams,
                        const wf_environment *env, bool skips_bad_rows) {
    *ahead = (wf_ahead){.pool = pool, .frame = frame, .streams = streams, .env = *env, .depth = 1};
    ahead->env.workers = NULL; // Batches are worked on side by side instead.
    size_t count = wf_ahead_most_batches(wf_pool_threads(pool));
    WF_TRY(WF_NEW(&ahead->slots, count));
    ahead->slot_count = count;
    for (size_t i = 0; i < count; i++) {
        ahead->slots[i].task.run = run_slot;
        ahead->slots[i].pool = pool;
        WF_TRY(
            wf_frame_init(&ahead->slots[i].frame, frame->plan, &ahead->env, frame->states, NULL));
        ahead->slots[i].frame.bad_rows.allowed = skips_bad_rows;
    }
    return NULL;
}

void wf_ahead_free(wf_ahead *ahead) {
    wf_ahead_discard(ahead);
    for (size_t i = 0; i < ahead->slot_count; i++)
        wf_frame_free(&ahead->slots[i].frame);
    wf_free(ahead->slots);
    *ahead = (wf_ahead){0};
}

static slot *slot_at(const wf_ahead *ahead, size_t distance) {
    return &ahead->slots[(ahead->first + distance) % ahead->slot_count];
}

// Returns false if a source's batch has not arrived.
static bool queue_one(wf_ahead *ahead) {
    const wf_plan *plan = ahead->frame->plan;
    const wf_step_list *sources = &plan->stages[WF_STAGE_SOURCE];
    slot *s = slot_at(ahead, ahead->queued);
    for (size_t i = 0; i < sources->count; i++) {
        const wf_batch *batch = wf_stream_peek(ahead->streams[i], ahead->queued);
        if (!batch)
            return false;
        s->frame.values[plan->steps[sources->items[i]].first_value] = batch->value;
    }
    wf_frame_borrow(&s->frame, ahead->frame, WF_STAGE_FOLDED);
    wf_frame_set_log(&s->frame, ahead->frame->log ? ahead->pool : NULL);
    s->frame.bad_rows.count = 0;
    wf_text_free(&s->frame.bad_rows.messages);
    s->done = 0;
    s->is_suspended = s->is_sent = false;
    atomic_store(&s->pending, 1);
    wf_pool_submit_background(ahead->pool, &s->task);
    ahead->queued++;
    return true;
}

static wf_error *run_in_order(wf_frame *frame, bool joint) {
    const wf_step_list *steps = &frame->plan->stages[WF_STAGE_AHEAD];
    for (size_t i = 0; i < steps->count; i++)
        if (frame->plan->steps[steps->items[i]].is_joint == joint)
            WF_TRY(wf_frame_run_step(frame, steps->items[i]));
    return NULL;
}

// A rank may have thrown away what it had sent, and then all send again.
static wf_error *catch_up(wf_frame *frame, wf_group *group, bool is_sent) {
    uint64_t behind = !is_sent;
    if (!frame->plan->has_joint_steps)
        return NULL;
    WF_TRY(wf_group_count(group, "catching up", &behind));
    return behind ? run_in_order(frame, true) : NULL;
}

wf_error *wf_ahead_sit_out(wf_frame *frame, wf_group *group) {
    WF_TRY(run_in_order(frame, false));
    return catch_up(frame, group, false);
}

// A rank whose next batch starts an epoch may have to sit out first.
static bool is_next_ready(const wf_ahead *ahead) {
    return ahead && ahead->queued > 1 && !atomic_load(&slot_at(ahead, 1)->pending) &&
           !slot_at(ahead, 1)->error &&
           wf_stream_peek(ahead->streams[0], 1)->epoch ==
               wf_stream_peek(ahead->streams[0], 0)->epoch;
}

wf_error *wf_ahead_send(wf_ahead *ahead, wf_group *group) {
    uint64_t unready = !is_next_ready(ahead);
    WF_TRY(wf_group_count(group, "sending ahead", &unready));
    if (unready || !ahead)
        return NULL;
    WF_TRY(run_in_order(&slot_at(ahead, 1)->frame, true));
    slot_at(ahead, 1)->is_sent = true;
    ahead->sent_early++;
    return NULL;
}

wf_error *wf_ahead_take(wf_ahead *ahead, wf_bad_rows **skipped) {
    while (ahead->queued < ahead->depth && queue_one(ahead)) {
    }
    slot *s = slot_at(ahead, 0);
    ahead->idle = wf_pool_wait(ahead->pool, &s->pending, WF_HELP_ALL);
    *skipped = &s->frame.bad_rows;
    if (s->error)
        return wf_error_copy(s->error);
    WF_TRY(catch_up(&s->frame, ahead->env.group, s->is_sent));
    wf_frame_borrow(ahead->frame, &s->frame, WF_STAGE_SOURCE);
    wf_frame_borrow(ahead->frame, &s->frame, WF_STAGE_AHEAD);
    return wf_frame_gpus_follow(ahead->frame, &s->frame);
}

const wf_frame *wf_ahead_taken(const wf_ahead *ahead) {
    return ahead->slot_count ? &slot_at(ahead, 0)->frame : NULL;
}

void wf_ahead_advance(wf_ahead *ahead) {
    for (size_t i = 0; i < ahead->frame->plan->stages[WF_STAGE_SOURCE].count; i++)
        wf_stream_advance(ahead->streams[i]);
    ahead->first = (ahead->first + 1) % ahead->slot_count;
    ahead->queued--;
    ahead->depth = WF_MIN(ahead->depth * 2, ahead->slot_count);
}

// The thread may help other calls meanwhile, whose bits must not depend on who computes them.
static void let_finish(slot *s) {
    wf_float_mode mode = wf_float_mode_enter();
    wf_pool_wait(s->pool, &s->pending, WF_HELP_ALL);
    wf_float_mode_restore(mode);
}

// A slot that may wait for a GPU can be queued again at any time, so it is left to finish.
static void abandon(slot *s) {
    if (s->frame.accelerator)
        let_finish(s);
    else if (!wf_task_retract(&s->task))
        wf_pool_wait(s->pool, &s->pending, WF_HELP_NONE);
    wf_error_free(s->error);
    s->error = NULL;
    wf_frame_gpus_drain(&s->frame); // Its pinned memory is about to be written again.
}

void wf_ahead_discard(wf_ahead *ahead) {
    for (; ahead->queued; ahead->queued--)
        abandon(slot_at(ahead, ahead->queued - 1));
    ahead->depth = 1;
}
