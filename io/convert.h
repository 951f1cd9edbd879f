// Converting cells' texts into a column's values.
#ifndef WF_IO_CONVERT_H
#define WF_IO_CONVERT_H

#include "io/columns.h"

// A row's cells, with one byte between neighbours: cell i starts at starts[i] and ends before
// starts[i + 1] - 1. Eight bytes can be read from the start of any cell.
typedef struct {
    const char *text;
    const uint32_t *starts;
    bool ascii; // if not, texts must be checked for being UTF-8
} wf_cells;

// One column's output while it is being filled.
typedef struct {
    const wf_columns *columns;
    const wf_column *column;
    wf_value *value;
    wf_storage *storage;
    size_t filled;    // elements, or bags
    size_t entries;   // of a sparse column
    size_t text_size; // of a string column
} wf_sink;

// The caller sets the sink's pointers and zeroes the rest.
wf_error *wf_sink_start(wf_sink *sink, size_t rows);
// Adds a row. `cell_of` gives each field's cell. An error names the field and its text.
wf_error *wf_sink_add(wf_sink *sink, const wf_cells *cells, const int32_t *cell_of);
void wf_sink_finish(wf_sink *sink);

typedef enum { WF_CELL_EMPTY, WF_CELL_NUMBER, WF_CELL_OTHER } wf_cell_kind;

// What a cell looks like to a column of numbers.
wf_cell_kind wf_cell_classify(const wf_column *column, wf_string cell);

#endif
