// The strict first pass of wf_json_parse. It refuses all that is not JSON, with a cause, and notes
// what cJSON would lose.
#ifndef WF_BASE_JSON_SCAN_H
#define WF_BASE_JSON_SCAN_H

#include <stddef.h>

#include "base/error.h"
#include "base/limits.h"

typedef struct {
    size_t offset; // where the value starts
    int line;      // where the value, or its key, starts
    int size;      // a number's length, or 0
} wf_json_mark;

// One mark a value, in the order in which values start. `items` is for wf_free.
typedef struct {
    wf_json_mark *items;
    size_t count, capacity;
} wf_json_marks;

// `text` has a terminator after its `size` bytes, which number less than INT_MAX.
// After a failure, `line` is the line at fault.
wf_error *wf_json_scan(const char *text, size_t size, wf_json_marks *marks, int *line);

// The UTF-16 unit of the \uXXXX at `at`, or -1 if there is none. It reads up to six bytes.
int wf_json_escaped_unit(const char *at);

#endif
