// What one piece of text means to a column.
#ifndef WF_IO_CELL_H
#define WF_IO_CELL_H

#include "io/row.h"

// Whether `map` or `missing` might list the text, given the column's `spelling_sizes`.
static inline bool wf_may_be_spelled(uint64_t spelling_sizes, wf_string text) {
    return spelling_sizes && spelling_sizes & wf_size_bit(text.size);
}

// Makes "3.0" into "3". More zeros stay, since "3.000" is three thousand in some files.
static inline wf_string wf_cell_drop_point_zero(wf_string text) {
    if (text.size < 3 || memcmp(text.bytes + text.size - 2, ".0", 2) != 0)
        return text;
    size_t size = text.size - 2;
    for (size_t i = size > 1 && text.bytes[0] == '-'; i < size; i++)
        if (text.bytes[i] < '0' || text.bytes[i] > '9')
            return text;
    return (wf_string){text.bytes, size};
}

// Takes the first piece off `*rest`, as the column's `split` cuts it. After the last, the rest's
// bytes are NULL.
wf_string wf_cell_take_piece(const wf_column *column, wf_string *rest);

bool wf_cell_is_missing(const wf_column *column, wf_string text);

// `*present` is false for an empty or missing text, whose value is the column's default.
wf_error *wf_cell_read(const wf_column *column, wf_decimal decimal, wf_string text, wf_datum *value,
                       bool *present);

typedef enum { WF_CELL_EMPTY, WF_CELL_NUMBER, WF_CELL_OTHER } wf_cell_kind;

// What a cell looks like to a column of numbers.
wf_cell_kind wf_cell_classify(const wf_column *column, wf_string cell);

// The decimal mark that a cell shows beyond doubt to a column of numbers, or 0.
char wf_cell_decimal_mark(const wf_column *column, wf_string cell);

#endif
