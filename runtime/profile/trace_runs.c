#include "runtime/profile/trace_runs.h"

#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "runtime/gpu/spans.h"
#include "runtime/gpu/transfer.h"
#include "runtime/plan/sizes.h"
#include "runtime/threads/thread.h"

// What a run's arrows need to know of one of its plan's steps.
typedef struct wf_trace_maker {
    wf_slice slice;     // where its outputs were made
    size_t last_reader; // one more than the latest step to which an arrow went
} maker;

// ---- Tracks

static size_t caller_track(wf_events *events, uint32_t caller) {
    wf_track_key key = {WF_MAIN_GROUP, WF_TRACK_CALLER, {caller}};
    size_t track = wf_events_find_track(events, key);
    if (track)
        return track;
    size_t callers = 0;
    for (size_t i = 0; i < events->track_count; i++)
        callers += events->tracks[i].kind == WF_TRACK_CALLER;
    wf_phrase name = {"caller"};
    if (callers)
        (void)snprintf(name.text, sizeof name.text, "caller %zu", callers + 1);
    return wf_events_add_track(events, key, name.text);
}

// Even a worker that gets no work has a track, since that is worth seeing. They come first, so
// that each has its thread's number.
static void add_devices(wf_events *events, const wf_seating *seating) {
    wf_phrase name;
    for (size_t home = 0; home < seating->homes.count; home++) {
        (void)snprintf(name.text, sizeof name.text, "cpu:%d", seating->homes.nodes[home]);
        wf_events_add_group(events, wf_group_of_home(home), name.text);
    }
    for (size_t thread = 1; thread < wf_seating_threads(seating); thread++) {
        size_t group = wf_group_of_home(wf_seating_home_of_thread(seating, thread));
        (void)snprintf(name.text, sizeof name.text, "worker %zu", thread);
        wf_events_add_track(events, (wf_track_key){group, WF_TRACK_WORKER, {thread}}, name.text);
    }
}

static size_t span_track(wf_events *events, const wf_timed_span *span) {
    return span->thread ? span->thread : caller_track(events, span->caller);
}

// Each context reads a source on a thread of its own.
static size_t source_track(wf_events *events, const wf_node *origin, const wf_stream *stream) {
    wf_track_key key = {WF_MAIN_GROUP, WF_TRACK_SOURCE, {(uintptr_t)stream, origin->index}};
    size_t track = wf_events_find_track(events, key);
    if (track)
        return track;
    wf_phrase name;
    (void)snprintf(name.text, sizeof name.text, "source %s", origin->name);
    return wf_events_add_track(events, key, name.text);
}

// A GPU works on several queues at once: each call has one, as has each batch that it reads ahead.
static size_t queue_track(wf_events *events, const wf_frame *frame, const wf_step *step) {
    int gpu = wf_node_gpu(step->node);
    bool is_ahead = step->stage == WF_STAGE_AHEAD;
    wf_track_key key = {wf_group_of_gpu(gpu),
                        is_ahead ? WF_TRACK_AHEAD_QUEUE : WF_TRACK_QUEUE,
                        {(uintptr_t)frame->queues[gpu], (uintptr_t)gpu}};
    size_t track = wf_events_find_track(events, key);
    if (track)
        return track;
    size_t in_group = 0, alike = 0;
    for (size_t i = 0; i < events->track_count; i++) {
        in_group += events->tracks[i].group == key.group;
        alike += events->tracks[i].group == key.group && events->tracks[i].kind == key.kind;
    }
    if (!in_group)
        wf_events_add_group(events, key.group, wf_device_text(step->node->placed).text);
    wf_phrase name;
    (void)snprintf(name.text, sizeof name.text, "%s %zu", is_ahead ? "ahead" : "queue", alike + 1);
    return wf_events_add_track(events, key, name.text);
}

// ---- Slices

// Returns false for work from before the trace began, and then there is nothing to close.
static bool open_slice(wf_trace_runs *trace, wf_slice slice, const char *name, const char *phase) {
    if (slice.time.begin < trace->events.origin)
        return false;
    wf_events_open_slice(&trace->events, slice, name, phase);
    wf_text_format(&trace->events.text, "\"step\":%zu", trace->count + 1);
    return true;
}

static void write_text_arg(wf_text *text, const char *key, const char *value) {
    wf_text_append(text, ",\"");
    wf_text_append(text, key);
    wf_text_append(text, "\":");
    wf_json_write_text(text, value);
}

static void write_type(wf_text *text, const wf_value *value, bool is_first) {
    wf_text_append(text, is_first ? "" : ",");
    wf_json_write_text(text, wf_type_text(&value->type).text);
}

static void write_sizes(wf_text *text, const wf_frame *frame, size_t step) {
    enum { MOST_LISTED = 8 };
    const wf_run *run = &frame->runs[step];
    wf_text_append(text, ",\"inputs\":[");
    for (size_t i = 0; i < WF_MIN(run->node->input_count, MOST_LISTED); i++)
        write_type(text, run->inputs[i], i == 0);
    wf_text_append(text, "],\"outputs\":[");
    size_t bytes = 0;
    for (size_t i = 0, listed = 0; i < run->node->output_count; i++) {
        if (!run->wanted[i])
            continue;
        if (listed++ < MOST_LISTED)
            write_type(text, &run->outputs[i], listed == 1);
        bytes += frame->log->sizes[frame->plan->steps[step].first_value + i].bytes;
    }
    wf_text_format(text, "],\"output_bytes\":%zu", bytes);
}

static const char *phase_of(const wf_step *step, wf_span_kind kind) {
    if (step->stage == WF_STAGE_AHEAD)
        return "ahead";
    return wf_phase_name(kind == WF_SPAN_COMMIT ? WF_PHASE_UPDATE : wf_node_phase(step->node));
}

static bool open_step_slice(wf_trace_runs *trace, wf_slice slice, const wf_step *step,
                            wf_span_kind kind) {
    static const char *const parts[] = {
        [WF_SPAN_RUN] = "run", [WF_SPAN_COMMIT] = "commit", [WF_SPAN_HELP] = "help"};
    const wf_node *origin = wf_node_credited(step->node);
    wf_text *text = &trace->events.text;
    if (!open_slice(trace, slice, origin->name, phase_of(step, kind)))
        return false;
    write_text_arg(text, "op", origin->op->name);
    write_text_arg(text, "kernel", step->node->op->name);
    write_text_arg(text, "part", parts[kind]);
    return true;
}

static void add_span(wf_trace_runs *trace, const wf_frame *frame, const wf_timed_span *span) {
    wf_slice slice = {span_track(&trace->events, span), {span->begin, span->end}};
    if (!open_step_slice(trace, slice, &frame->plan->steps[span->step], span->kind))
        return;
    if (span->kind == WF_SPAN_RUN) {
        write_sizes(&trace->events.text, frame, span->step);
        trace->makers[span->step].slice = slice;
    }
    wf_events_close_slice(&trace->events);
}

static void add_gpu_span(wf_trace_runs *trace, const wf_frame *frame, const wf_gpu_span *span) {
    const wf_step *step = &frame->plan->steps[span->step];
    wf_slice slice = {queue_track(&trace->events, frame, step), span->when};
    if (!open_step_slice(trace, slice, step, span->kind))
        return;
    if (span->kind == WF_SPAN_RUN)
        write_sizes(&trace->events.text, frame, span->step);
    if (wf_is_transfer(step->node)) {
        wf_port port = step->node->inputs[0];
        double bytes =
            wf_crossing_bytes(port.node, port.index, &frame->log->sizes[step->first_value]);
        wf_text_format(&trace->events.text, ",\"copied_bytes\":%zu", (size_t)bytes);
    }
    wf_events_close_slice(&trace->events);
}

static void add_spans(wf_trace_runs *trace, const wf_frame *frame) {
    for (size_t i = 0; i < wf_frame_span_count(frame); i++)
        add_span(trace, frame, &frame->log->spans[i]);
    for (size_t i = 0; i < wf_frame_gpu_span_count(frame); i++)
        add_gpu_span(trace, frame, &frame->log->gpu_spans[i]);
}

static void add_source(wf_trace_runs *trace, const wf_run_record *record, size_t source) {
    const wf_plan *plan = record->frame->plan;
    size_t step = plan->stages[WF_STAGE_SOURCE].items[source];
    const wf_node *origin = plan->steps[step].node->origin;
    wf_stream *stream = record->streams[source];
    const wf_batch *batch = wf_stream_peek(stream, 0);
    wf_events *events = &trace->events;
    wf_events_counter(events, WF_MAIN_GROUP, record->whole.end, origin->name, "batches queued",
                      wf_stream_queued(stream) - 1);
    wf_slice slice = {source_track(events, origin, stream), batch->making};
    if (!open_slice(trace, slice, origin->name, "read"))
        return;
    write_text_arg(&events->text, "op", origin->op->name);
    wf_text_format(&events->text, ",\"rows\":%zu,\"output_bytes\":%zu", batch->rows, batch->bytes);
    wf_events_close_slice(events);
    trace->makers[step].slice = slice;
}

static void add_plain_slice(wf_trace_runs *trace, wf_slice slice, const char *name,
                            const char *phase) {
    if (open_slice(trace, slice, name, phase))
        wf_events_close_slice(&trace->events);
}

// No node's name has brackets.
static void add_callers_slices(wf_trace_runs *trace, const wf_run_record *record, size_t track) {
    add_plain_slice(trace, trace->writing, "(writing the trace)", "trace");
    add_plain_slice(trace, (wf_slice){track, record->source_wait}, "(waiting for input)", "wait");
    if (open_slice(trace, (wf_slice){track, record->whole}, "(step)", "step")) {
        wf_text_format(&trace->events.text, ",\"rows\":%zu", record->rows);
        wf_events_close_slice(&trace->events);
    }
    add_plain_slice(trace, (wf_slice){track, record->ahead_wait}, "(preparing input)", "wait");
}

// ---- Whole runs

static void add_arrows(wf_trace_runs *trace, const wf_plan *plan) {
    for (size_t step = 0; step < plan->program.node_count; step++) {
        const wf_node *node = plan->steps[step].node;
        wf_slice reader = trace->makers[step].slice;
        for (size_t i = 0; reader.track && i < node->input_count; i++) {
            maker *input = &trace->makers[node->inputs[i].node->index];
            if (input->slice.track && input->last_reader != step + 1)
                wf_events_arrow(&trace->events, input->slice, reader);
            input->last_reader = step + 1;
        }
    }
}

wf_error *wf_trace_runs_start(wf_trace_runs *trace, const wf_seating *seating) {
    wf_events_start(&trace->events);
    add_devices(&trace->events, seating);
    return trace->events.text.error ? wf_error_copy(trace->events.text.error) : NULL;
}

void wf_trace_runs_free(wf_trace_runs *trace) {
    wf_events_free(&trace->events);
    wf_free(trace->makers);
}

wf_error *wf_trace_runs_add(wf_trace_runs *trace, const wf_run_record *record) {
    const wf_plan *plan = record->frame->plan;
    uint64_t began = wf_clock_nanoseconds();
    WF_TRY(WF_GROW(&trace->makers, &trace->maker_capacity, plan->program.node_count + 1));
    memset(trace->makers, 0, plan->program.node_count * sizeof *trace->makers);
    size_t caller = caller_track(&trace->events, wf_thread_number());
    add_callers_slices(trace, record, caller);
    for (size_t i = 0; i < plan->stages[WF_STAGE_SOURCE].count; i++)
        add_source(trace, record, i);
    add_spans(trace, record->ahead);
    add_spans(trace, record->frame);
    add_arrows(trace, plan);
    trace->writing = (wf_slice){caller, {began, began}};
    trace->count++;
    return NULL;
}
