// A timeline of a session's runs, streamed to a file as a Chrome trace. For one thread at a time.
#ifndef WF_RUNTIME_TRACE_H
#define WF_RUNTIME_TRACE_H

#include "runtime/watch.h"

enum { WF_DEFAULT_TRACE_STEPS = 100 };

typedef struct wf_trace wf_trace;

// The trace holds the first `most_steps` runs that it is given; 0 is the default number.
wf_error *wf_trace_open(const char *path, size_t most_steps, wf_trace **trace);
// After a failure to write, the file keeps the runs before it, and wf_trace_close tells why.
void wf_trace_add(wf_trace *trace, const wf_run_record *record);
// Frees it, whatever it returns. NULL is allowed.
wf_error *wf_trace_close(wf_trace *trace);

#endif
