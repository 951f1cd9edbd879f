// What one piece of text means to a column.
#ifndef WF_IO_CELL_H
#define WF_IO_CELL_H

#include "io/row.h"

// Reads up to eight digits at once, from where eight bytes can be read. No digits give 0.
static inline bool wf_cell_digits(wf_string text, uint64_t *value) {
    const uint64_t each_byte = 0x0101010101010101U;
    uint64_t word = 0;
    memcpy(&word, text.bytes, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    // Two shifts, as one cannot be by 64. The bytes shifted in are leading zeros.
    unsigned half_shift = (unsigned)(32 - 4 * text.size) & 63;
    word = (word ^ each_byte * '0') << half_shift << half_shift;
    bool digits = ((word | (word + each_byte * (0x80 - 10))) & each_byte * 0x80) == 0;
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FFU;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFFU;
    *value = (uint32_t)(word * 10000 + (word >> 32));
    return digits && text.size <= sizeof word;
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
