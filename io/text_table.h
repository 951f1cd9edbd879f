// Reading the text file of a lookup table or vocabulary: one entry a line.
#ifndef WF_IO_TEXT_TABLE_H
#define WF_IO_TEXT_TABLE_H

#include "base/element.h"

// What becomes of spaces and CSV quotes round a string. Tools disagree, so by default a file that
// has any is refused.
typedef enum { WF_TRIM_ASK, WF_TRIM_YES, WF_TRIM_NO } wf_trim;

enum { WF_WHOLE_LINE = -1, WF_LINE_NUMBER = -2, WF_MOST_TEXT_FIELDS = 2 };

typedef struct {
    int64_t column; // from 0, or one of the above
    wf_dtype dtype;
} wf_text_field;

typedef struct {
    const char *path;
    const char *delimiter; // not empty, if a field is a column
    int64_t offset;        // the first entry's line number
    int64_t limit;         // 0 for every entry
    bool header;
    wf_trim trim;
    wf_text_field fields[WF_MOST_TEXT_FIELDS];
    size_t field_count;
} wf_text_table;

// Gets an element for each field. Strings are valid during the call.
typedef wf_error *wf_text_entry_fn(void *context, const wf_element *fields);

// Every error, including those of `take`, names the file and any line.
wf_error *wf_text_table_read(const wf_text_table *table, wf_text_entry_fn *take, void *context);

#endif
