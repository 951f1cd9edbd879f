#include "runtime/profile/timeline.h"

#include "runtime/gpu/spans.h"

static const char *phase_of(const wf_step *step) {
    if (wf_step_reads(step))
        return "read";
    return step->stage == WF_STAGE_AHEAD ? "ahead" : wf_phase_name(wf_node_phase(step->node));
}

static wf_error *append(wf_activities *list, wf_activity activity) {
    WF_TRY(WF_GROW(&list->items, &list->capacity, list->count + 1));
    list->items[list->count++] = activity;
    return NULL;
}

static wf_error *add_overlap(wf_timeline *timeline, wf_activity activity) {
    activity.when.begin = WF_MAX(activity.when.begin, timeline->when.begin);
    activity.when.end = WF_MIN(activity.when.end, timeline->when.end);
    return activity.when.begin < activity.when.end ? append(&timeline->spans, activity) : NULL;
}

static wf_error *add_spans(wf_timeline *timeline, const wf_frame *frame) {
    for (size_t i = 0, count = wf_frame_span_count(frame); i < count; i++) {
        const wf_timed_span *span = &frame->log->spans[i];
        const wf_step *step = &frame->plan->steps[span->step];
        if (span->begin < timeline->when.end)
            WF_TRY(add_overlap(timeline,
                               (wf_activity){wf_node_credited(step->node), phase_of(step),
                                             span->thread, .when = {span->begin, span->end}}));
    }
    for (size_t i = 0, count = wf_frame_gpu_span_count(frame); i < count; i++) {
        const wf_gpu_span *span = &frame->log->gpu_spans[i];
        const wf_step *step = &frame->plan->steps[span->step];
        WF_TRY(add_overlap(timeline, (wf_activity){wf_node_credited(step->node), phase_of(step), 0,
                                                   span->when, step->node->placed}));
    }
    return NULL;
}

static wf_error *add_batches(wf_timeline *timeline, const wf_run_record *record) {
    const wf_plan *plan = record->frame->plan;
    const wf_step_list *sources = &plan->stages[WF_STAGE_SOURCE];
    for (size_t i = 0; i < sources->count; i++)
        WF_TRY(add_overlap(timeline,
                           (wf_activity){plan->steps[sources->items[i]].node->origin, "read",
                                         WF_SOURCE_THREAD,
                                         .when = wf_stream_peek(record->streams[i], 0)->making}));
    return add_spans(timeline, record->ahead);
}

static wf_error *add_to_path(wf_activities *path, const wf_step *step, uint64_t length) {
    wf_activity *last = path->count ? &path->items[path->count - 1] : NULL;
    const wf_node *node = wf_node_credited(step->node);
    if (!last || last->node != node || last->phase != phase_of(step))
        return append(path, (wf_activity){node, phase_of(step), .when.end = length});
    last->when.end += length;
    return NULL;
}

static wf_error *keep_path(wf_activities *path, const wf_run_facts *facts) {
    const wf_plan *plan = facts->plan;
    path->count = 0;
    for (size_t at = facts->last; at != WF_NO_STEP; at = facts->steps[at].before)
        WF_TRY(add_to_path(path, &plan->steps[at], facts->steps[at].running));
    for (size_t i = 0; i < path->count / 2; i++) {
        wf_activity early = path->items[i];
        path->items[i] = path->items[path->count - 1 - i];
        path->items[path->count - 1 - i] = early;
    }
    for (size_t i = 0; i < plan->commits.count; i++) {
        size_t at = plan->commits.items[i];
        WF_TRY(add_to_path(path, &plan->steps[at], facts->steps[at].committing));
    }
    return NULL;
}

static uint64_t distance(uint64_t a, uint64_t b) {
    return a > b ? a - b : b - a;
}

// `length` has been counted.
static bool is_more_typical(wf_timeline *timeline, uint64_t length) {
    enum { STEPS_BETWEEN_MEDIANS = 64 };
    uint64_t steps = timeline->lengths.count;
    if (steps < STEPS_BETWEEN_MEDIANS || steps % STEPS_BETWEEN_MEDIANS == 0)
        timeline->median = wf_histogram_quantile(&timeline->lengths, 0.5);
    return steps == 1 || distance(length, timeline->median) <
                             distance(wf_interval_length(timeline->when), timeline->median);
}

wf_error *wf_timeline_add(wf_timeline *timeline, const wf_run_record *record,
                          const wf_run_facts *facts, const wf_node *awaited) {
    wf_interval when = wf_run_extent(record);
    WF_TRY(wf_histogram_add(&timeline->lengths, wf_interval_length(when), &timeline->arena));
    if (is_more_typical(timeline, wf_interval_length(when))) {
        timeline->step = timeline->lengths.count;
        timeline->when = when;
        timeline->spans.count = 0;
        WF_TRY(
            add_overlap(timeline, (wf_activity){awaited, "wait", 0, .when = record->source_wait}));
        WF_TRY(add_spans(timeline, record->frame));
        WF_TRY(keep_path(&timeline->path, facts));
    }
    return add_batches(timeline, record);
}

void wf_timeline_free(wf_timeline *timeline) {
    wf_free(timeline->spans.items);
    wf_free(timeline->path.items);
    wf_arena_free(&timeline->arena);
    *timeline = (wf_timeline){0};
}
