// A saved tensor's rows, read where they lie: in a model's state, or in a delta that replaced them.
#ifndef WF_IO_TENSOR_ROWS_H
#define WF_IO_TENSOR_ROWS_H

#include <stdint.h>

#include "base/value.h"

// Which of 64 rows have been replaced, and how many before them have.
typedef struct {
    uint64_t replaced, earlier;
} wf_row_marks;

// A row is a slice along axis 0; a scalar is one row.
typedef struct {
    wf_type type;
    size_t count, row_bytes;
    const char *base;
    wf_row_marks *marks; // NULL if no row has been replaced
    const char **replacements;
} wf_tensor_rows;

// `row` is below rows->count.
static inline const void *wf_tensor_row(const wf_tensor_rows *rows, size_t row) {
    uint64_t bit = (uint64_t)1 << (row % 64);
    const wf_row_marks *marks = rows->marks ? &rows->marks[row / 64] : NULL;
    if (!marks || !(marks->replaced & bit))
        return rows->base + row * rows->row_bytes;
    return rows
        ->replacements[marks->earlier + (size_t)__builtin_popcountll(marks->replaced & (bit - 1))];
}

#endif
