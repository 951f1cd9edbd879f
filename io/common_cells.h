// Loops for the cells that most files consist of. They never fail: what they do not recognize
// is left to io/convert.c, which would give the same values for the rest.
#ifndef WF_IO_COMMON_CELLS_H
#define WF_IO_COMMON_CELLS_H

#include "io/convert.h"

// For a csv column without `split`, whose row starts at the element or bag `start`. Stores its
// fields from `field` on, and returns the first that it has left.
size_t wf_store_common_cells(wf_sink *sink, size_t start, size_t field, const wf_row *row);

// Whether wf_read_common_bag takes the column's cells in this row.
static inline bool wf_has_common_bags(const wf_column *column, const wf_cells *cells) {
    bool texts = wf_column_is_text(column);
    return cells->text && column->sparse && column->split.size == 1 && !column->weighted &&
           (!texts || (column->type == WF_COLUMN_TOKEN && cells->ascii));
}

static inline size_t wf_common_bag_room(wf_string cell) {
    return cell.size / 2 + 1;
}

// Writes the entries of a cell that `split` cuts to `ids`, which has wf_common_bag_room.
bool wf_read_common_bag(const wf_column *column, uint64_t seed, wf_string cell, uint64_t *ids,
                        size_t *count);

// For the other formats: stores all of a row's bags, from `start`, or leaves them all.
bool wf_store_common_lists(wf_sink *sink, size_t start, const wf_row *row);

#endif
