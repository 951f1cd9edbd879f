// The rows that parsing one batch has skipped.
#ifndef WF_IO_BAD_ROWS_H
#define WF_IO_BAD_ROWS_H

#include <stdbool.h>

#include "base/text.h"

// A zeroed struct allows none.
typedef struct {
    bool allowed;
    size_t count;
    wf_text messages; // a line for each
} wf_bad_rows;

// Takes the error of one row, which names its file and line. Returns NULL if the row is to be
// skipped, and otherwise the error. `bad` may be NULL.
static inline wf_error *wf_bad_rows_add(wf_bad_rows *bad, wf_error *error) {
    if (!error || !bad || !bad->allowed || wf_error_code(error) != WF_BAD_DATA)
        return error;
    bad->count++;
    wf_text_format(&bad->messages, "%s\n", wf_error_message(error));
    wf_error_free(error);
    return bad->messages.error ? wf_error_copy(bad->messages.error) : NULL;
}

#endif
