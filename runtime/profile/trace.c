#include "runtime/profile/trace.h"

#include <stdio.h>

#include "runtime/profile/trace_counters.h"
#include "runtime/profile/trace_file.h"
#include "runtime/profile/trace_runs.h"

struct weft_trace {
    wf_session *session;
    wf_phrase path; // quoted

    // The session's watch guards these until the stop.
    bool is_open, is_cut;
    wf_trace_options left; // the steps yet to skip, and to write
    wf_trace_file file;
    wf_trace_runs runs;
    wf_trace_counters counters;
    wf_error *error;

    pthread_mutex_t mutex; // is held to stop, and is taken first
    bool stopped;
};

static wf_error *flush(wf_trace *trace) {
    wf_phrase ending;
    (void)snprintf(ending.text, sizeof ending.text,
                   "\n],\"otherData\":{\"steps\":%zu,\"cut\":%s}}\n", trace->runs.count,
                   trace->is_cut ? "true" : "false");
    return wf_trace_file_append(&trace->file, &trace->runs.events.text, ending);
}

static wf_error *write_run(wf_trace *trace, const wf_run_record *record) {
    trace->left.steps--;
    WF_TRY(wf_trace_runs_add(&trace->runs, record));
    wf_trace_counters_add(&trace->counters, record, &trace->runs.events);
    WF_TRY(flush(trace));
    trace->runs.writing.time.end = wf_clock_nanoseconds();
    return NULL;
}

static wf_error *cut(wf_trace *trace) {
    wf_phrase note;
    (void)snprintf(note.text, sizeof note.text, "the trace is cut here, after %zu step%s",
                   trace->runs.count, trace->runs.count == 1 ? "" : "s");
    wf_events_mark(&trace->runs.events, trace->runs.writing.time.end, note.text);
    trace->is_cut = true;
    return flush(trace);
}

// A pass that fits a vocabulary would use up the steps before the first one that the user asked
// for.
static void hear_of_run(void *context, const wf_run_record *record) {
    wf_trace *trace = context;
    if (!trace->is_open || record->whole.begin < trace->runs.events.origin)
        return;
    if (record->is_fitting || trace->left.skip_steps) {
        trace->left.skip_steps -= !record->is_fitting;
        trace->counters = wf_trace_counters_read(trace->session->pool);
        return;
    }
    trace->error = trace->left.steps ? write_run(trace, record) : cut(trace);
    if (trace->error || trace->is_cut)
        wf_watch_retire(&trace->session->watch, WF_WATCH_TRACE);
}

// Opening a pipe waits for its reader, which runs must not, so that is done outside the watch's
// lock.
static wf_error *open_file(wf_trace *trace, const char *path) {
    wf_session *session = trace->session;
    WF_TRY(wf_trace_file_open(path, &trace->file));
    WF_TRY(wf_trace_runs_start(&trace->runs, wf_pool_seating(session->pool)));
    WF_TRY(flush(trace));
    trace->counters = wf_trace_counters_read(session->pool);
    pthread_mutex_lock(&session->watch.mutex);
    trace->is_open = true;
    pthread_mutex_unlock(&session->watch.mutex);
    return NULL;
}

static wf_error *blame_file(const wf_trace *trace, wf_error *error) {
    return wf_error_wrap(error, "the trace %s", trace->path.text);
}

// The role is taken first, so that a second trace cannot empty the file of the one under way.
wf_error *wf_trace_start(wf_session *session, const char *path, const wf_trace_options *options,
                         wf_trace **trace) {
    wf_trace *self = NULL;
    WF_TRY(WF_NEW(&self, 1));
    *self = (wf_trace){
        .session = wf_session_retain(session),
        .path = wf_quote(path),
        .left = {options->skip_steps, options->steps ? options->steps : WF_DEFAULT_TRACE_STEPS},
        .file.descriptor = -1,
        .mutex = PTHREAD_MUTEX_INITIALIZER};
    wf_error *error = wf_watch_start(&session->watch, WF_WATCH_TRACE, hear_of_run, self);
    if (error)
        self->stopped = true; // The role is another's.
    else
        error = blame_file(self, open_file(self, path));
    if (error)
        wf_trace_free(self);
    else
        *trace = self;
    return error;
}

static void stop(wf_trace *trace) {
    if (trace->stopped)
        return;
    trace->stopped = true;
    wf_watch_stop(&trace->session->watch, WF_WATCH_TRACE);
    wf_error *error = trace->file.descriptor < 0 ? NULL : wf_trace_file_close(&trace->file);
    if (trace->error)
        wf_error_free(error);
    else
        trace->error = error;
}

wf_error *wf_trace_stop(wf_trace *trace) {
    pthread_mutex_lock(&trace->mutex);
    stop(trace);
    pthread_mutex_unlock(&trace->mutex);
    return trace->error ? blame_file(trace, wf_error_copy(trace->error)) : NULL;
}

void wf_trace_free(wf_trace *trace) {
    if (!trace)
        return;
    stop(trace);
    wf_error_free(trace->error);
    wf_trace_runs_free(&trace->runs);
    wf_session_release(trace->session);
    wf_free(trace);
}
