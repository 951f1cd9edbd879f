// A file that grows by chunks and has an ending after each, so that it is whole whenever the
// process stops. A pipe, which cannot take an ending back, gets only the last.
#ifndef WF_RUNTIME_PROFILE_TRACE_FILE_H
#define WF_RUNTIME_PROFILE_TRACE_FILE_H

#include <sys/types.h>

#include "base/text.h"

typedef struct {
    int descriptor;
    bool is_regular;
    off_t size; // without the ending
    wf_phrase ending;
} wf_trace_file;

// Replaces the file. After a failure the descriptor is negative, and there is nothing to close.
wf_error *wf_trace_file_open(const char *path, wf_trace_file *file);
// Empties `chunk` into the file, which a failure leaves as it was.
wf_error *wf_trace_file_append(wf_trace_file *file, wf_text *chunk, wf_phrase ending);
wf_error *wf_trace_file_close(wf_trace_file *file);

#endif
