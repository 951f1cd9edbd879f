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
typedef struct wf_row wf_row; // io/row.h

// How a node reads text.
typedef struct {
    const wf_format *format;
    wf_columns columns;
    char delimiter; // 0 to detect it
    wf_header_rule header;
    wf_decimal decimal; // unless it was given, each file's is detected
    bool value_first;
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

// The first records of a file, or of a feed, in a format that has one on each line.
typedef struct {
    wf_string lines[WF_SAMPLE_ROWS];
    int64_t numbers[WF_SAMPLE_ROWS];
    size_t count;
    bool loose; // they were fed
} wf_sample;

struct wf_format {
    wf_column_rules rules;
    bool by_position; // wf_row.cell_of is filled for each file
    bool groups;      // it gives each field's whole text, so rows can be grouped
    char comment;     // as in wf_syntax

    // Makes a layout in `arena` and appends any lines for the user to `notices`. Leaves `*layout`
    // NULL, and has no effect, if the head holds too few rows.
    wf_error *(*detect)(const wf_schema *schema, const wf_head *head, wf_arena *arena,
                        wf_text *notices, const wf_layout **layout);
    // Completes the layout of records that come from no file, and so have no header.
    wf_error *(*detect_loose)(const wf_schema *schema, const wf_records *records,
                              wf_layout *layout);
    // For io/lines.h, and optional: completes a layout, or refuses the data as a whole.
    wf_error *(*inspect)(const wf_schema *schema, const wf_sample *sample, wf_layout *layout);

    // Cuts a record into the row's cells, its fields' entries, or texts that are left to `list`.
    wf_error *(*split)(wf_row *row, wf_string record);
    // Adds the entries in a field's text. Rows that share the field with an earlier one skip it.
    wf_error *(*list)(wf_row *row, size_t field);
    // The same for a field that is fed by itself. Without it, the text is one entry.
    wf_error *(*list_raw)(wf_row *row, size_t field, wf_string text);
};

#endif
