// Converting rows into a column's output.
#ifndef WF_IO_CONVERT_H
#define WF_IO_CONVERT_H

#include "base/limits.h"
#include "io/row.h"

// One column's output while it is being filled.
typedef struct {
    const wf_column *column;
    wf_value *value;
    wf_storage *storage;
    size_t room;      // for a sparse column's entries
    size_t text_size; // of a string column
    bool simple;      // no `map` or `missing` applies, and its cells follow each other in the row
    size_t first_cell;
} wf_sink;

// The caller sets the sink's pointers and zeroes the rest.
wf_error *wf_sink_start(wf_sink *sink, size_t most_rows);
// Optional, for speed: says where the fields are in the rows to come, as in wf_row.
void wf_sink_place(wf_sink *sink, const int32_t *cell_of);
// Stores the row at `index`, which follows those to be kept. An error names the field and its text.
wf_error *wf_sink_store(wf_sink *sink, size_t index, const wf_row *row);
void wf_sink_finish(wf_sink *sink, size_t rows);

#endif
