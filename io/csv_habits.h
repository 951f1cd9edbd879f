// What spreadsheets do to csv files.
#ifndef WF_IO_CSV_HABITS_H
#define WF_IO_CSV_HABITS_H

#include "io/csv_header.h"
#include "io/format.h"

// If the first line is like Excel's "sep=;", gives its delimiter and returns its size, else 0.
size_t wf_csv_read_sep_line(const wf_head *head, char *delimiter);

// How the numbers in the first rows are written. The layout lacks only that.
wf_decimal wf_csv_find_decimal(const wf_schema *schema, const wf_layout *layout,
                               const wf_csv_line *rows, size_t count);

// Whether the file has a field that cannot be empty, so that a line of only delimiters is no row.
bool wf_csv_needs_a_cell(const wf_columns *columns, const wf_layout *layout);

#endif
