// Building text.
#ifndef WF_BASE_TEXT_H
#define WF_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

// A growing string. A zeroed struct is empty. Appending does nothing after a failure, which
// wf_text_finish reports.
typedef struct {
    char *bytes; // terminated, or NULL while empty
    size_t size, capacity;
    wf_error *error;
} wf_text;

void wf_text_append_bytes(wf_text *text, const char *bytes, size_t size);
void wf_text_append(wf_text *text, const char *string);
// Not for floats, which printf would write in the process's locale.
void wf_text_format(wf_text *text, const char *format, ...) WF_PRINTF(2, 3);
// Hands over the string, for wf_free, and leaves `text` empty.
wf_error *wf_text_finish(wf_text *text, char **string);
void wf_text_free(wf_text *text);
// Fails `text` too if `part`, from which it is being made, has failed.
void wf_text_inherit_error(wf_text *text, const wf_text *part);

// Whether it can name a node or an output: letters, digits, _, - and /, and at least one.
bool wf_is_name(const char *text);

#endif
