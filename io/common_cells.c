#include "io/common_cells.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash.h"
#include "io/cell.h"
#include "io/digits.h"

// Constant arguments select the code of such functions.
#define TEMPLATE __attribute__((always_inline)) static inline
// On its own, a loop keeps its state in registers.
#define LOOP __attribute__((flatten, noinline)) static

// A column's cells in one row. Unlike the structs behind it, no store can change this copy.
typedef struct {
    wf_cells cells;
    const int32_t *cell_of;
    const uint32_t *fields;
    size_t count;
    uint64_t spelling_sizes;
    bool simple; // as in wf_sink; `cells` then starts at the column's first
} column_cells;

TEMPLATE column_cells cells_of(const wf_sink *sink, const wf_row *row, bool simple) {
    const wf_column *column = sink->column;
    wf_cells cells = row->cells;
    cells.starts += simple ? sink->first_cell : 0;
    return (column_cells){cells,
                          row->cell_of,
                          column->fields,
                          column->field_count,
                          simple ? 0 : column->spelling_sizes,
                          simple};
}

TEMPLATE wf_string cell_at(const column_cells *of, size_t field) {
    return wf_cell_at(&of->cells, of->simple ? field : (size_t)of->cell_of[of->fields[field]]);
}

// ---- Dense numbers
//
// Empty cells come at random, so here and below they take the same branches as the others.

typedef enum { INTEGERS, WHOLE_FLOATS, FLOATS } number_kind;

TEMPLATE size_t store_numbers(void *out, size_t field, const wf_column *column, column_cells of,
                              number_kind kind) {
    const size_t least_size = !column->has_default;
    // An empty cell reads as zero bits, to which the default's are added.
    uint64_t fallback = column->fallback.id;
    uint32_t bits = 0;
    if (kind != INTEGERS) {
        memcpy(&bits, &column->fallback.real, sizeof bits);
        fallback = bits;
    }
    for (; field < of.count; field++) {
        wf_string cell = cell_at(&of, field);
        uint64_t number = 0;
        float real = 0;
        bool sound = kind == FLOATS ? wf_digits_float(cell, &real) : wf_digits_word(cell, &number);
        if (!sound || cell.size < least_size || wf_may_be_spelled(of.spelling_sizes, cell))
            break;
        uint64_t if_empty = fallback & (0 - (uint64_t)(cell.size == 0));
        if (kind == INTEGERS) {
            ((uint64_t *)out)[field] = number | if_empty;
            continue;
        }
        real = kind == FLOATS ? real : (float)(int64_t)number;
        memcpy(&bits, &real, sizeof bits);
        bits |= (uint32_t)if_empty;
        memcpy((float *)out + field, &bits, sizeof bits);
    }
    return field;
}

TEMPLATE size_t store_dense(wf_sink *sink, size_t start, size_t field, const wf_row *row,
                            column_cells of) {
    const wf_column *column = sink->column;
    if (column->type == WF_COLUMN_INT64)
        return store_numbers((int64_t *)sink->value->data + start, field, column, of, INTEGERS);
    float *out = (float *)sink->value->data + start;
    field = store_numbers(out, field, column, of, WHOLE_FLOATS);
    if (field == of.count || !wf_decimal_has_points(row->layout->decimal))
        return field;
    return store_numbers(out, field, column, of, FLOATS);
}

LOOP size_t store_dense_cells(wf_sink *sink, size_t start, size_t field, const wf_row *row) {
    return sink->simple ? store_dense(sink, start, field, row, cells_of(sink, row, true))
                        : store_dense(sink, start, field, row, cells_of(sink, row, false));
}

// ---- Ids

typedef enum { IDS, TOKENS, INTEGER_TOKENS } id_kind;

// The id of an empty cell is rubbish.
TEMPLATE bool read_id(wf_string cell, uint64_t seed, id_kind kind, uint64_t most, uint64_t *id) {
    enum { LONGEST_INLINE_TOKEN = 16 };
    if (kind == IDS)
        return wf_digits_integer(cell, id) && *id <= most;
    if (kind == INTEGER_TOKENS)
        cell = wf_cell_drop_point_zero(cell);
    size_t size = cell.size | ((cell.size - 1) >> 60 & 8); // 8 for 0, with no branch
    if (__builtin_expect(size >= 4 && size <= 8, 1))
        *id = wf_hash_4_to_8(cell.bytes, size, seed);
    else if (size <= LONGEST_INLINE_TOKEN)
        *id = XXH3_64bits_withSeed(cell.bytes, size, seed);
    else
        *id = wf_hash_bytes(cell.bytes, size, seed);
    return true;
}

static inline uint64_t greatest_id(const wf_column *column) {
    return column->type == WF_COLUMN_INT64 ? INT64_MAX : UINT64_MAX;
}

// wf_sink_start has made room for an entry in every bag.
TEMPLATE size_t store_bags(wf_sink *sink, size_t start, size_t field, column_cells of,
                           id_kind kind) {
    const uint64_t *seeds = sink->column->seeds;
    const uint64_t most = greatest_id(sink->column);
    uint64_t *ids = sink->value->data;
    int32_t *offsets = sink->value->offsets + start;
    size_t entries = (size_t)offsets[field];
    for (; field < of.count; field++) {
        wf_string cell = cell_at(&of, field);
        uint64_t id = 0;
        if (wf_may_be_spelled(of.spelling_sizes, cell) ||
            !read_id(cell, seeds[field], kind, most, &id))
            break;
        ids[entries] = id;
        entries += cell.size != 0;
        offsets[field + 1] = (int32_t)entries;
    }
    return field;
}

LOOP size_t store_ids(wf_sink *sink, size_t start, size_t field, const wf_row *row) {
    return sink->simple ? store_bags(sink, start, field, cells_of(sink, row, true), IDS)
                        : store_bags(sink, start, field, cells_of(sink, row, false), IDS);
}

LOOP size_t store_tokens(wf_sink *sink, size_t start, size_t field, const wf_row *row) {
    if (sink->column->integers)
        return store_bags(sink, start, field, cells_of(sink, row, false), INTEGER_TOKENS);
    return sink->simple ? store_bags(sink, start, field, cells_of(sink, row, true), TOKENS)
                        : store_bags(sink, start, field, cells_of(sink, row, false), TOKENS);
}

size_t wf_store_common_cells(wf_sink *sink, size_t start, size_t field, const wf_row *row) {
    const wf_column *column = sink->column;
    if (column->type == WF_COLUMN_TOKEN && row->cells.ascii)
        return store_tokens(sink, start, field, row);
    if (wf_column_is_text(column))
        return field;
    return (column->sparse ? store_ids : store_dense_cells)(sink, start, field, row);
}

// ---- Cells that hold several ids

TEMPLATE bool read_bag(const wf_column *column, uint64_t seed, wf_string cell, uint64_t *ids,
                       size_t *count, id_kind kind) {
    const char separator = column->split.bytes[0];
    const uint64_t spelling_sizes = column->spelling_sizes;
    const uint64_t most = greatest_id(column);
    uint64_t *out = ids;
    size_t begin = 0;
    for (size_t at = 0; at <= cell.size; at += WF_MASK_BYTES) {
        size_t left = cell.size - at;
        uint64_t ends = wf_mask_of_equal(cell.bytes + at, separator) & wf_mask_of_first(left);
        for (ends |= left < WF_MASK_BYTES ? UINT64_C(1) << left : 0; ends; ends &= ends - 1) {
            size_t end = at + (size_t)__builtin_ctzll(ends);
            wf_string piece = {cell.bytes + begin, end - begin};
            begin = end + 1;
            if (separator != ' ')
                piece = wf_trim_spaces(piece);
            if (wf_may_be_spelled(spelling_sizes, piece) ||
                (piece.size && !read_id(piece, seed, kind, most, out++)))
                return false;
        }
    }
    *count = (size_t)(out - ids);
    return true;
}

__attribute__((flatten)) bool wf_read_common_bag(const wf_column *column, uint64_t seed,
                                                 wf_string cell, uint64_t *ids, size_t *count) {
    if (wf_may_be_spelled(column->spelling_sizes, cell))
        return false;
    if (column->type != WF_COLUMN_TOKEN)
        return read_bag(column, seed, cell, ids, count, IDS);
    return column->integers ? read_bag(column, seed, cell, ids, count, INTEGER_TOKENS)
                            : read_bag(column, seed, cell, ids, count, TOKENS);
}

// ---- Formats with lists

// Gives up unless every entry is plain digits, and fits.
static bool store_listed_ids(wf_sink *sink, size_t bag, const wf_row *row, size_t list) {
    const wf_entry *entries = row->entries->data;
    uint64_t *ids = sink->value->data;
    float *weights = sink->value->weights;
    const size_t begin = (size_t)sink->value->offsets[bag];
    const size_t limit = WF_MIN(sink->room, begin + WF_MOST_BAG_ENTRIES);
    size_t end = begin;
    for (uint32_t at = row->lists[list].first; at; at = entries[at].next, end++) {
        uint64_t id = 0;
        if (end == limit || !entries[at].text.size || !wf_digits_integer(entries[at].text, &id))
            return false;
        ids[end] = id;
        if (weights)
            weights[end] = entries[at].weight;
    }
    sink->value->offsets[bag + 1] = (int32_t)end;
    return true;
}

bool wf_store_common_lists(wf_sink *sink, size_t start, const wf_row *row) {
    const wf_column *column = sink->column;
    if (column->type != WF_COLUMN_ID || column->split.size || column->spelling_sizes ||
        column->cutoff)
        return false;
    const size_t first_subfield = row->schema->columns.field_count;
    for (size_t i = 0, bags = column->field_count * column->count; i < bags; i++)
        if (!store_listed_ids(sink, start + i, row,
                              column->by_subfield ? first_subfield + i : column->fields[i]))
            return false;
    return true;
}
