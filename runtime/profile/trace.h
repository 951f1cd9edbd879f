// A trace: a watcher of a session, which streams its runs to a file. docs/tracing.md has the
// events.
#ifndef WF_RUNTIME_PROFILE_TRACE_H
#define WF_RUNTIME_PROFILE_TRACE_H

#include "runtime/session.h"

enum { WF_DEFAULT_TRACE_STEPS = 100 };

typedef struct weft_trace wf_trace;

typedef struct {
    uint64_t skip_steps;
    uint64_t steps; // 0 for the default
} wf_trace_options;

wf_error *wf_trace_start(wf_session *session, const char *path, const wf_trace_options *options,
                         wf_trace **trace);
// After a failure to write, the file keeps the runs before it, and each call of this tells why.
wf_error *wf_trace_stop(wf_trace *trace);
void wf_trace_free(wf_trace *trace);

#endif
