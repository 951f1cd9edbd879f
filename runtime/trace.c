#include "runtime/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "runtime/thread.h"
#include "runtime/trace_events.h"
#include "runtime/trace_file.h"

// What a run's arrows need to know of one of its plan's steps.
typedef struct {
    wf_slice slice;     // where its outputs were made
    size_t last_reader; // one more than the latest step to which an arrow went
} maker;

struct wf_trace {
    wf_trace_file file;
    wf_events events;
    wf_phrase path; // quoted
    size_t steps, most_steps;
    bool is_cut;
    wf_error *error;
    uint64_t last_end; // of the latest run
    wf_slice writing;  // in which that run was written
    maker *makers;
    size_t maker_capacity;
};

// ---- Tracks

static size_t caller_track(wf_events *events, uint32_t caller) {
    wf_track_key key = {WF_TRACK_CALLER, {caller}};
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

// Even those that get no work have a track, since that is worth seeing.
static void add_workers(wf_events *events, const wf_seating *seating) {
    for (size_t thread = 1; thread < wf_seating_threads(seating); thread++) {
        wf_phrase name;
        (void)snprintf(name.text, sizeof name.text, "worker %zu on cpu:%d", thread,
                       seating->homes.nodes[wf_seating_home_of_thread(seating, thread)]);
        wf_events_add_track(events, (wf_track_key){WF_TRACK_WORKER, {thread}}, name.text);
    }
}

static size_t span_track(wf_events *events, const wf_timed_span *span) {
    return span->thread
               ? wf_events_find_track(events, (wf_track_key){WF_TRACK_WORKER, {span->thread}})
               : caller_track(events, span->caller);
}

// Each context reads a source on a thread of its own.
static size_t source_track(wf_events *events, const wf_node *origin, const wf_stream *stream) {
    wf_track_key key = {WF_TRACK_SOURCE, {(uintptr_t)stream, origin->index}};
    size_t track = wf_events_find_track(events, key);
    if (track)
        return track;
    wf_phrase name;
    (void)snprintf(name.text, sizeof name.text, "source %s", origin->name);
    return wf_events_add_track(events, key, name.text);
}

// ---- Slices

// Returns false for work from before the trace began, and then there is nothing to close.
static bool open_slice(wf_trace *trace, wf_slice slice, const char *name, const char *phase) {
    if (slice.time.begin < trace->events.origin)
        return false;
    wf_events_open_slice(&trace->events, slice, name, phase);
    wf_text_format(&trace->events.text, "\"step\":%zu", trace->steps + 1);
    return true;
}

static void write_text_arg(wf_text *text, const char *key, const char *value) {
    wf_text_append(text, ",\"");
    wf_text_append(text, key);
    wf_text_append(text, "\":");
    wf_json_write_string(text, value, strlen(value));
}

static void write_type(wf_text *text, const wf_value *value, bool is_first) {
    wf_phrase type = wf_type_text(&value->type);
    wf_text_append(text, is_first ? "" : ",");
    wf_json_write_string(text, type.text, strlen(type.text));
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
    if (kind == WF_SPAN_COMMIT || step->node->op->flags & WF_OP_UPDATES)
        return "update";
    return step->node->is_backward ? "backward" : "forward";
}

static void add_span(wf_trace *trace, const wf_frame *frame, const wf_timed_span *span) {
    static const char *const parts[] = {
        [WF_SPAN_RUN] = "run", [WF_SPAN_COMMIT] = "commit", [WF_SPAN_HELP] = "help"};
    const wf_step *step = &frame->plan->steps[span->step];
    const wf_node *origin = step->node->origin;
    wf_text *text = &trace->events.text;
    wf_slice slice = {span_track(&trace->events, span), {span->begin, span->end}};
    if (!open_slice(trace, slice, origin->name, phase_of(step, span->kind)))
        return;
    write_text_arg(text, "op", origin->op->name);
    write_text_arg(text, "kernel", step->node->op->name);
    write_text_arg(text, "part", parts[span->kind]);
    if (span->kind == WF_SPAN_RUN) {
        write_sizes(text, frame, span->step);
        trace->makers[span->step].slice = slice;
    }
    wf_events_close_slice(&trace->events);
}

static void add_spans(wf_trace *trace, const wf_frame *frame) {
    const wf_span_log *log = frame ? frame->log : NULL;
    for (size_t i = 0; log && i < WF_MIN(log->count, log->capacity); i++)
        add_span(trace, frame, &log->spans[i]);
}

static void add_source(wf_trace *trace, const wf_run_record *record, size_t source) {
    const wf_plan *plan = record->frame->plan;
    size_t step = plan->stages[WF_STAGE_SOURCE].items[source];
    const wf_node *origin = plan->steps[step].node->origin;
    wf_stream *stream = record->streams[source];
    const wf_batch *batch = wf_stream_peek(stream, 0);
    wf_events *events = &trace->events;
    wf_events_counter(events, record->whole.end, origin->name, "batches queued",
                      wf_stream_queued(stream) - 1);
    wf_slice slice = {source_track(events, origin, stream), batch->making};
    if (!open_slice(trace, slice, origin->name, "read"))
        return;
    write_text_arg(&events->text, "op", origin->op->name);
    wf_text_format(&events->text, ",\"rows\":%zu,\"output_bytes\":%zu", batch->rows, batch->bytes);
    wf_events_close_slice(events);
    trace->makers[step].slice = slice;
}

static void add_plain_slice(wf_trace *trace, wf_slice slice, const char *name, const char *phase) {
    if (open_slice(trace, slice, name, phase))
        wf_events_close_slice(&trace->events);
}

// No node's name has brackets.
static void add_callers_slices(wf_trace *trace, const wf_run_record *record, size_t track) {
    add_plain_slice(trace, trace->writing, "(writing the trace)", "trace");
    add_plain_slice(trace, (wf_slice){track, record->source_wait}, "(waiting for input)", "wait");
    if (open_slice(trace, (wf_slice){track, record->whole}, "(step)", "step")) {
        wf_text_format(&trace->events.text, ",\"rows\":%zu", record->rows);
        wf_events_close_slice(&trace->events);
    }
    add_plain_slice(trace, (wf_slice){track, record->ahead_wait}, "(preparing input)", "wait");
}

// ---- Arrows and counters

static void add_arrows(wf_trace *trace, const wf_plan *plan) {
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

static void count_resident_memory(wf_events *events, uint64_t time) {
    enum { MOST_BYTES = 1024 };
    char *pages = NULL;
    size_t size = 0;
    wf_error_free(wf_file_read("/proc/self/statm", MOST_BYTES, &pages, &size));
    const char *resident = pages ? strchr(pages, ' ') : NULL;
    if (resident)
        wf_events_counter(events, time, "(process)", "resident bytes",
                          strtoull(resident, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE));
    wf_free(pages);
}

static void add_counters(wf_trace *trace, const wf_run_record *record) {
    uint64_t end = record->whole.end;
    // Runs of several callers may be reported out of order.
    uint64_t since =
        trace->steps ? WF_MIN(trace->last_end, record->whole.begin) : record->whole.begin;
    if (record->rows && end > since)
        wf_events_counter(&trace->events, end, "(step)", "rows a second",
                          (uint64_t)((double)record->rows * 1e9 / (double)(end - since)));
    trace->last_end = end;
    count_resident_memory(&trace->events, end);
}

// ---- The file

static wf_error *flush(wf_trace *trace) {
    wf_phrase ending;
    (void)snprintf(ending.text, sizeof ending.text,
                   "\n],\"otherData\":{\"steps\":%zu,\"cut\":%s}}\n", trace->steps,
                   trace->is_cut ? "true" : "false");
    return wf_trace_file_append(&trace->file, &trace->events.text, ending);
}

static wf_error *add_run(wf_trace *trace, const wf_run_record *record) {
    const wf_plan *plan = record->frame->plan;
    uint64_t began = wf_clock_nanoseconds();
    WF_TRY(WF_GROW(&trace->makers, &trace->maker_capacity, plan->program.node_count + 1));
    memset(trace->makers, 0, plan->program.node_count * sizeof *trace->makers);
    size_t caller = caller_track(&trace->events, wf_thread_number());
    if (trace->steps == 0)
        add_workers(&trace->events, wf_pool_seating(record->frame->pool));
    add_callers_slices(trace, record, caller);
    for (size_t i = 0; i < plan->stages[WF_STAGE_SOURCE].count; i++)
        add_source(trace, record, i);
    add_spans(trace, record->ahead);
    add_spans(trace, record->frame);
    add_arrows(trace, plan);
    add_counters(trace, record);
    trace->steps++;
    WF_TRY(flush(trace));
    trace->writing = (wf_slice){caller, {began, wf_clock_nanoseconds()}};
    return NULL;
}

static wf_error *cut(wf_trace *trace) {
    wf_phrase note;
    (void)snprintf(note.text, sizeof note.text, "the trace is cut here, after %zu step%s",
                   trace->steps, trace->steps == 1 ? "" : "s");
    wf_events_mark(&trace->events, trace->writing.time.end, note.text);
    trace->is_cut = true;
    return flush(trace);
}

void wf_trace_add(wf_trace *trace, const wf_run_record *record) {
    if (!trace->error && !trace->is_cut)
        trace->error = trace->steps < trace->most_steps ? add_run(trace, record) : cut(trace);
}

wf_error *wf_trace_open(const char *path, size_t most_steps, wf_trace **trace) {
    wf_trace *self = *trace = NULL;
    WF_TRY(WF_NEW(&self, 1));
    self->path = wf_quote(path);
    self->most_steps = most_steps ? most_steps : WF_DEFAULT_TRACE_STEPS;
    self->error = wf_trace_file_open(path, &self->file);
    wf_events_start(&self->events);
    if (!self->error)
        self->error = flush(self);
    if (self->error)
        return wf_trace_close(self);
    *trace = self;
    return NULL;
}

wf_error *wf_trace_close(wf_trace *trace) {
    if (!trace)
        return NULL;
    wf_error *error = trace->file.descriptor < 0 ? NULL : wf_trace_file_close(&trace->file);
    if (trace->error) {
        wf_error_free(error);
        error = trace->error;
    }
    error = wf_error_wrap(error, "the trace %s", trace->path.text);
    wf_events_free(&trace->events);
    wf_free(trace->makers);
    wf_free(trace);
    return error;
}
