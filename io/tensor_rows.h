// A saved tensor's rows, read where they lie: in a model's state, its deltas or its shards.
#ifndef WF_IO_TENSOR_ROWS_H
#define WF_IO_TENSOR_ROWS_H

#include <stdint.h>

#include "base/value.h"

// Which of 64 rows have been replaced, and how many before them have.
typedef struct {
    uint64_t replaced, earlier;
} wf_row_marks;

// The rows that one rank saved.
typedef struct {
    size_t first;
    const char *base;
} wf_tensor_part;

// A row is a slice along axis 0; a scalar is one row.
typedef struct {
    wf_type type;
    size_t count, row_bytes;
    const char *base;
    wf_row_marks *marks; // NULL if no row has been replaced
    const char **replacements;
    wf_tensor_part *parts; // NULL unless a group saved it in parts, which take the base's place
    size_t part_count;
    const uint64_t *picks; // if not NULL, it reads as only the `count` rows of these numbers
} wf_tensor_rows;

static inline size_t wf_tensor_row_bytes(const wf_type *type) {
    return wf_shape_span(&type->shape, 1, type->shape.rank) * wf_dtype_size(type->dtype);
}

// Without a base.
static inline wf_tensor_rows wf_tensor_rows_of(const wf_type *type) {
    size_t count = type->shape.rank ? (size_t)type->shape.dims[0] : 1;
    return (wf_tensor_rows){.type = *type, .count = count, .row_bytes = wf_tensor_row_bytes(type)};
}

// Whether neither is a scalar, and they differ at most in their number of rows.
bool wf_tensor_rows_alike(const wf_type *a, const wf_type *b);

// Makes `after` read as `before`, but with row numbers[i] replaced by row i of `changed`. The
// numbers ascend, and one more at their end is the new count. `after` owns its marks and
// replacements, but no rows.
wf_error *wf_tensor_rows_replace(const wf_tensor_rows *before, const wf_tensor_rows *changed,
                                 const int64_t *numbers, wf_tensor_rows *after);
void wf_tensor_rows_free(wf_tensor_rows *rows);

// For wf_tensor_row.
static inline const void *wf_tensor_row_in_parts(const wf_tensor_rows *rows, size_t row) {
    const wf_tensor_part *part = rows->parts;
    for (size_t left = rows->part_count; left > 1; left -= left / 2)
        part += part[left / 2].first <= row ? left / 2 : 0;
    return part->base + (row - part->first) * rows->row_bytes;
}

// `row` is below rows->count.
static inline const void *wf_tensor_row(const wf_tensor_rows *rows, size_t row) {
    // One test, which a loop over the rows of a plain file can make ahead.
    if (!((uintptr_t)rows->marks | (uintptr_t)rows->parts | (uintptr_t)rows->picks))
        return rows->base + row * rows->row_bytes;
    if (rows->picks)
        row = rows->picks[row];
    if (rows->parts)
        return wf_tensor_row_in_parts(rows, row);
    if (!rows->marks)
        return rows->base + row * rows->row_bytes;
    uint64_t bit = (uint64_t)1 << (row % 64);
    const wf_row_marks *marks = &rows->marks[row / 64];
    if (!(marks->replaced & bit))
        return rows->base + row * rows->row_bytes;
    return rows
        ->replacements[marks->earlier + (size_t)__builtin_popcountll(marks->replaced & (bit - 1))];
}

#endif
