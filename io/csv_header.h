// Telling headers and titles from rows, by what the columns expect.
#ifndef WF_IO_CSV_HEADER_H
#define WF_IO_CSV_HEADER_H

#include "io/columns.h"

// A record near the start of a file, cut with one delimiter.
typedef struct {
    wf_string text;
    char delimiter;
    int64_t number;   // of its first line
    size_t width;     // its cells
    size_t filled;    // those that are not empty
    size_t reach;     // the cells up to the last of those
    size_t names;     // the fields that they name
    bool stray_quote; // in a cell that is not quoted
    const char *fault;
} wf_csv_line;

// With NULL `columns`, it looks for no names.
wf_csv_line wf_csv_line_read(const wf_columns *columns, wf_string text, char delimiter,
                             int64_t number);

// Whether the line, taken as a row, has a number where one belongs.
bool wf_csv_line_has_number(const wf_columns *columns, const wf_csv_line *line);

// Whether the line is neither a header of known names nor a row of a file that is `width` wide.
bool wf_csv_line_is_heading(const wf_columns *columns, const wf_csv_line *line, size_t width);

// Makes wf_layout.cell_of from a header.
wf_error *wf_csv_header_match(const wf_columns *columns, const wf_csv_line *header, wf_arena *arena,
                              const int32_t **cell_of);

#endif
