// What a text format provides. Files, batches and epochs are the same for all of them.
#ifndef WF_IO_FORMAT_H
#define WF_IO_FORMAT_H

#include "base/text.h"
#include "io/columns.h"
#include "io/records.h"

// A layout is decided from this many rows, where the file has them.
enum { WF_SAMPLE_ROWS = 16 };

typedef enum { WF_HEADER_DETECT, WF_HEADER_ABSENT, WF_HEADER_PRESENT } wf_header_rule;

typedef struct wf_format wf_format;

// How a node reads text.
typedef struct {
    const wf_format *format;
    wf_columns columns;
    char delimiter; // 0 to detect it
    wf_header_rule header;
} wf_schema;

// The first lines of a file.
typedef struct {
    const char *name;
    const char *text;
    size_t size;
    char newline;
    bool whole;        // nothing follows
    size_t least_rows; // how many rows it must hold to be decided on
} wf_head;

// Where parsed columns go: each array has an item for each of the schema's outputs.
typedef struct {
    wf_value *values; // their dtypes are set
    wf_storage **storage;
    const bool *wanted;
} wf_parse_outputs;

struct wf_format {
    // Makes a layout in `arena` and appends any lines for the user to `notices`. Leaves `*layout`
    // NULL, and has no effect, if the head holds too few rows.
    wf_error *(*detect)(const wf_schema *schema, const wf_head *head, wf_arena *arena,
                        wf_text *notices, const wf_layout **layout);
    // Completes the layout of records that come from no file, and so have no header.
    wf_error *(*detect_loose)(const wf_schema *schema, const wf_records *records,
                              wf_layout *layout);
    // Any number of threads may parse at once. `scratch` is two buffers.
    wf_error *(*parse)(const wf_schema *schema, const wf_records *records,
                       const wf_parse_outputs *outputs, wf_buffer *const scratch[2]);
};

#endif
