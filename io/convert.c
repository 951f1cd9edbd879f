#include "io/convert.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash.h"
#include "io/cell.h"

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

// ---- Any field

// Strings' bytes move while the storage grows, so they get their addresses only at the end.
typedef struct {
    size_t offset, size;
} placed_string;
_Static_assert(sizeof(placed_string) == sizeof(wf_string), "one takes the other's place");

// The values of one field of a row: its entries, each cut by the column's `split`.
typedef struct {
    const wf_entry *entries; // what `next` indexes
    const wf_entry *entry;   // NULL after the last value
    wf_string rest;
    wf_decimal decimal;
} field_walk;

static field_walk start_walk(const wf_column *column, const wf_row *row, const wf_entry *first) {
    if (first && !first->next && column->split.size && wf_cell_is_missing(column, first->text))
        first = NULL;
    return (field_walk){row->entries->data, first, first ? first->text : (wf_string){"", 0},
                        row->layout->decimal};
}

static inline wf_entry next_value(const wf_column *column, field_walk *walk) {
    wf_entry value = *walk->entry;
    if (column->split.size)
        value.text = wf_cell_take_piece(column, &walk->rest);
    if (!column->split.size || !walk->rest.bytes) {
        walk->entry = value.next ? &walk->entries[value.next] : NULL;
        walk->rest = walk->entry ? walk->entry->text : walk->rest;
    }
    return value;
}

static wf_error *store_string(wf_sink *sink, size_t index, wf_string text) {
    wf_buffer *bytes = &sink->storage->extra;
    WF_TRY(wf_buffer_extend(bytes, sink->text_size + text.size, 1));
    if (text.size)
        memcpy((char *)bytes->data + sink->text_size, text.bytes, text.size);
    placed_string placed = {sink->text_size, text.size};
    memcpy((wf_string *)sink->value->data + index, &placed, sizeof placed);
    sink->text_size += text.size;
    return NULL;
}

static inline wf_error *store_datum(wf_sink *sink, size_t index, wf_datum value) {
    if (sink->column->type == WF_COLUMN_STRING)
        return store_string(sink, index, value.text);
    if (sink->column->type == WF_COLUMN_FLOAT32)
        ((float *)sink->value->data)[index] = value.real;
    else
        ((uint64_t *)sink->value->data)[index] = value.id;
    return NULL;
}

static wf_error *store_element(wf_sink *sink, size_t index, wf_decimal decimal, wf_entry entry) {
    const wf_column *column = sink->column;
    wf_datum value = {0};
    bool present = false;
    WF_TRY(wf_cell_read(column, decimal, entry.text, &value, &present));
    if (!present && !column->has_default)
        return wf_fail(WF_BAD_DATA, "the value is %s%s, and column %s has no \"default\"",
                       entry.text.size ? "missing, as " : "absent or empty",
                       entry.text.size ? wf_quote_text(entry.text).text : "",
                       wf_quote(column->name).text);
    if (entry.weight != 1)
        return wf_fail(WF_BAD_DATA, "%s has a weight, which the dense column %s cannot hold",
                       wf_quote_text(entry.text).text, wf_quote(column->name).text);
    return store_datum(sink, index, value);
}

static wf_error *store_dense(wf_sink *sink, size_t first, field_walk walk) {
    const wf_column *column = sink->column;
    const wf_entry whole = {walk.rest, 1, 0};
    if (!walk.entry ||
        (column->count > 1 && !walk.entry->next && wf_cell_is_missing(column, whole.text))) {
        for (size_t i = 0; i < column->count; i++)
            WF_TRY(store_element(sink, first + i, walk.decimal, whole));
        return NULL;
    }
    size_t count = 0;
    for (; walk.entry; count++) {
        wf_entry entry = next_value(column, &walk);
        if (count < column->count)
            WF_TRY(store_element(sink, first + count, walk.decimal, entry));
    }
    if (count == column->count)
        return NULL;
    return wf_fail(WF_BAD_DATA, "\"count\" is %zu, but there %s %zu value%s, starting with %s",
                   column->count, count == 1 ? "is" : "are", count, count == 1 ? "" : "s",
                   wf_quote_text(whole.text).text);
}

static wf_error *double_room(wf_sink *sink) {
    if (sink->room == INT32_MAX)
        return wf_fail(WF_BAD_DATA, "one batch has more than 2^31 - 1 entries");
    size_t room = WF_MIN(2 * sink->room + 1, INT32_MAX);
    wf_value *value = sink->value;
    WF_TRY(wf_buffer_extend(&sink->storage->data, room, wf_dtype_size(value->type.dtype)));
    value->data = sink->storage->data.data;
    if (value->weights) {
        WF_TRY(wf_buffer_extend(&sink->storage->weights, room, sizeof(float)));
        value->weights = sink->storage->weights.data;
    }
    sink->room = room;
    return NULL;
}

// Returns the bag's new end.
static size_t cut_off(wf_sink *sink, size_t begin, size_t end) {
    size_t kept = sink->column->cutoff;
    if (kept == 0 || end - begin <= kept)
        return end;
    wf_value *value = sink->value;
    size_t size = wf_dtype_size(value->type.dtype);
    size_t from = sink->column->keeps_last ? end - kept : begin;
    memmove((char *)value->data + begin * size, (char *)value->data + from * size, kept * size);
    if (value->weights)
        memmove(value->weights + begin, value->weights + from, kept * sizeof(float));
    return begin + kept;
}

// Whether `map` or `missing` might list the cell.
ALWAYS_INLINE bool may_be_spelled(uint64_t spelling_sizes, wf_string cell) {
    return spelling_sizes && spelling_sizes & wf_size_bit(cell.size);
}

static wf_error *store_bag(wf_sink *sink, size_t bag, uint64_t seed, field_walk walk) {
    const wf_column *column = sink->column;
    const bool numbers = !wf_column_is_text(column);
    const size_t begin = (size_t)sink->value->offsets[bag];
    size_t end = begin;
    while (walk.entry) {
        wf_entry entry = next_value(column, &walk);
        wf_datum value = {0};
        bool present = numbers && entry.text.size && wf_cell_digits(entry.text, &value.id) &&
                       !may_be_spelled(column->spelling_sizes, entry.text);
        if (!present)
            WF_TRY(wf_cell_read(column, walk.decimal, entry.text, &value, &present));
        if (!present)
            continue;
        if (end - begin == WF_MOST_BAG_ENTRIES)
            return wf_fail(WF_BAD_DATA, "the bag is longer than the limit of %d entries",
                           WF_MOST_BAG_ENTRIES);
        if (end == sink->room)
            WF_TRY(double_room(sink));
        if (column->type == WF_COLUMN_TOKEN)
            value.id = wf_hash_bytes(value.text.bytes, value.text.size, seed);
        if (sink->value->weights)
            sink->value->weights[end] = entry.weight;
        WF_TRY(store_datum(sink, end++, value));
    }
    sink->value->offsets[bag + 1] = (int32_t)cut_off(sink, begin, end);
    return NULL;
}

static const wf_entry *first_entry(const wf_row *row, size_t list) {
    uint32_t first = row->lists[list].first;
    return first ? (const wf_entry *)row->entries->data + first : NULL;
}

// `start` is the row's first element or bag, and `field` counts among the column's. Inlined, this
// would crowd the registers of the loops for common cells.
__attribute__((noinline)) static wf_error *store_field(wf_sink *sink, size_t start, size_t field,
                                                       const wf_row *row) {
    const wf_column *column = sink->column;
    size_t source = column->fields[field];
    size_t at = start + field * column->count;
    wf_entry cell = {.weight = 1};
    if (row->cells.text)
        cell.text = wf_cell_at(&row->cells, row->cell_of[source]);
    field_walk walk = start_walk(column, row, row->cells.text ? &cell : first_entry(row, source));
    wf_error *error = NULL;
    if (column->by_subfield) {
        for (size_t i = 0; i < column->count && !error; i++) {
            const wf_entry *first = first_entry(row, row->schema->columns.field_count + i);
            error = store_bag(sink, at + i, column->seeds[field], start_walk(column, row, first));
        }
    } else {
        error = column->sparse ? store_bag(sink, at, column->seeds[field], walk)
                               : store_dense(sink, at, walk);
    }
    return error ? wf_row_blame_field(row, source, error) : NULL;
}

// ---- Common csv cells
//
// Each loop stores a row's fields from `field` on, and returns the first that it cannot handle.
// Empty cells come at random, so they take the same branches as the others.

ALWAYS_INLINE size_t store_numbers(wf_sink *sink, size_t start, size_t field, const wf_row *row,
                                   wf_column_type type) {
    const wf_column column = *sink->column;
    const wf_cells cells = row->cells;
    const int32_t *cell_of = row->cell_of;
    float *reals = (float *)sink->value->data + start;
    int64_t *integers = type == WF_COLUMN_INT64 ? (int64_t *)sink->value->data + start : NULL;
    size_t least_size = !column.has_default;
    for (; field < column.field_count; field++) {
        wf_string cell = wf_cell_at(&cells, cell_of[column.fields[field]]);
        uint64_t number = 0;
        if (!wf_cell_digits(cell, &number) || cell.size < least_size ||
            may_be_spelled(column.spelling_sizes, cell))
            break;
        if (type == WF_COLUMN_FLOAT32) {
            const float choices[] = {(float)(int64_t)number, column.fallback.real};
            reals[field] = choices[cell.size == 0];
        } else {
            integers[field] = cell.size ? (int64_t)number : column.fallback.integer;
        }
    }
    return field;
}

// wf_sink_start has made room for an entry in every bag.
ALWAYS_INLINE size_t store_ids(wf_sink *sink, size_t start, size_t field, const wf_row *row,
                               wf_column_type type, bool integers) {
    enum { LONGEST_INLINE_TOKEN = 16 };
    const wf_column column = *sink->column;
    const wf_cells cells = row->cells;
    const int32_t *cell_of = row->cell_of;
    uint64_t *ids = sink->value->data;
    int32_t *offsets = sink->value->offsets + start;
    size_t entries = (size_t)offsets[field];
    for (; field < column.field_count; field++) {
        wf_string cell = wf_cell_at(&cells, cell_of[column.fields[field]]);
        uint64_t id = 0;
        if (may_be_spelled(column.spelling_sizes, cell))
            break;
        if (integers)
            cell = wf_cell_drop_point_zero(cell);
        if (type == WF_COLUMN_TOKEN) {
            // An empty cell hashes the eight bytes after it, and the next id overwrites that.
            size_t size = cell.size + sizeof id * (cell.size == 0);
            id = __builtin_expect(size <= LONGEST_INLINE_TOKEN, 1)
                     ? XXH3_64bits_withSeed(cell.bytes, size, column.seeds[field])
                     : wf_hash_bytes(cell.bytes, size, column.seeds[field]);
        } else if (!wf_cell_digits(cell, &id)) {
            break;
        }
        ids[entries] = id;
        entries += cell.size != 0;
        offsets[field + 1] = (int32_t)entries;
    }
    return field;
}

// On its own, this loop keeps the hash's state in registers.
__attribute__((flatten, noinline)) static size_t store_tokens(wf_sink *sink, size_t start,
                                                              size_t field, const wf_row *row) {
    return sink->column->integers ? store_ids(sink, start, field, row, WF_COLUMN_TOKEN, true)
                                  : store_ids(sink, start, field, row, WF_COLUMN_TOKEN, false);
}

static size_t store_common(wf_sink *sink, size_t start, size_t field, const wf_row *row) {
    wf_column_type type = sink->column->type;
    if (type == WF_COLUMN_FLOAT32)
        return store_numbers(sink, start, field, row, WF_COLUMN_FLOAT32);
    if (type == WF_COLUMN_TOKEN && row->cells.ascii)
        return store_tokens(sink, start, field, row);
    if (wf_column_is_text(sink->column))
        return field;
    return sink->column->sparse ? store_ids(sink, start, field, row, WF_COLUMN_ID, false)
                                : store_numbers(sink, start, field, row, WF_COLUMN_INT64);
}

// ---- Sinks

wf_error *wf_sink_start(wf_sink *sink, size_t most_rows) {
    wf_type type = wf_column_output_type(sink->column);
    type.shape.dims[0] = (int64_t)most_rows;
    if (type.kind == WF_DENSE)
        return wf_value_alloc_dense(sink->value, sink->storage, &type.shape);
    sink->room = wf_shape_count(&type.shape);
    WF_TRY(wf_value_alloc_sparse(sink->value, sink->storage, &type.shape, sink->room,
                                 sink->column->weighted));
    sink->value->offsets[0] = 0;
    return NULL;
}

wf_error *wf_sink_store(wf_sink *sink, size_t index, const wf_row *row) {
    const wf_column *column = sink->column;
    size_t start = index * column->field_count * column->count;
    bool plain_cells = row->cells.text && !column->split.size;
    for (size_t field = 0; field < column->field_count; field++) {
        if (plain_cells)
            field = store_common(sink, start, field, row);
        if (field < column->field_count)
            WF_TRY(store_field(sink, start, field, row));
    }
    return NULL;
}

static bool are_all_ones(const float *weights, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (weights[i] != 1)
            return false;
    return true;
}

void wf_sink_finish(wf_sink *sink, size_t rows) {
    wf_value *value = sink->value;
    value->type.shape.dims[0] = (int64_t)rows;
    size_t count = wf_value_entries(value);
    if (sink->column->weighted && are_all_ones(value->weights, count))
        value->weights = NULL;
    wf_string *strings = value->data;
    for (size_t i = 0; i < count && sink->column->type == WF_COLUMN_STRING; i++) {
        placed_string placed;
        memcpy(&placed, &strings[i], sizeof placed);
        strings[i] = (wf_string){(char *)sink->storage->extra.data + placed.offset, placed.size};
    }
}
