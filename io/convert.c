#include "io/convert.h"

#include "base/hash.h"
#include "io/cell.h"
#include "io/common_cells.h"
#include "io/digits.h"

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

// As wf_cell_read, with a short cut for plain numbers.
__attribute__((always_inline)) static inline wf_error *read_value(const wf_column *column,
                                                                  wf_decimal decimal,
                                                                  wf_string text, wf_datum *value,
                                                                  bool *present) {
    *present =
        text.size && !wf_column_is_text(column) && !wf_may_be_spelled(column->spelling_sizes, text);
    if (*present && column->type == WF_COLUMN_FLOAT32)
        *present = wf_decimal_has_points(decimal) && wf_digits_float(text, &value->real);
    else if (*present)
        *present = wf_digits_integer(text, &value->id) &&
                   (column->type == WF_COLUMN_ID || value->integer >= 0);
    return *present ? NULL : wf_cell_read(column, decimal, text, value, present);
}

static wf_error *store_element(wf_sink *sink, size_t index, wf_decimal decimal, wf_entry entry) {
    const wf_column *column = sink->column;
    wf_datum value = {0};
    bool present = false;
    WF_TRY(read_value(column, decimal, entry.text, &value, &present));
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

static wf_error *store_bag(wf_sink *sink, size_t bag, uint64_t seed, field_walk walk) {
    const wf_column *column = sink->column;
    const size_t begin = (size_t)sink->value->offsets[bag];
    size_t end = begin;
    while (walk.entry) {
        wf_entry entry = next_value(column, &walk);
        wf_datum value = {0};
        bool present = false;
        WF_TRY(read_value(column, walk.decimal, entry.text, &value, &present));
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
// would lengthen the way to the common cells.
__attribute__((noinline)) static wf_error *store_field(wf_sink *sink, size_t start, size_t field,
                                                       const wf_row *row) {
    const wf_column *column = sink->column;
    size_t source = column->fields[field];
    size_t at = start + field * column->count;
    wf_entry cell = {.weight = 1};
    if (row->cells.text)
        cell.text = wf_cell_at(&row->cells, (size_t)row->cell_of[source]);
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

// Gives up on a cell that is not common, or that might pass a limit.
static wf_error *store_common_bag(wf_sink *sink, size_t bag, size_t field, const wf_row *row,
                                  bool *stored) {
    const wf_column *column = sink->column;
    const wf_string cell = wf_cell_at(&row->cells, (size_t)row->cell_of[column->fields[field]]);
    const size_t begin = (size_t)sink->value->offsets[bag], most = wf_common_bag_room(cell);
    if (most > WF_MOST_BAG_ENTRIES || begin + most > INT32_MAX)
        return NULL;
    while (begin + most > sink->room)
        WF_TRY(double_room(sink));
    size_t count = 0;
    *stored = wf_read_common_bag(column, column->seeds[field], cell,
                                 (uint64_t *)sink->value->data + begin, &count);
    sink->value->offsets[bag + 1] = (int32_t)cut_off(sink, begin, begin + count);
    return NULL;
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

void wf_sink_place(wf_sink *sink, const int32_t *cell_of) {
    const wf_column *column = sink->column;
    sink->first_cell = (size_t)cell_of[column->fields[0]];
    sink->simple = !column->spelling_sizes;
    for (size_t i = 1; i < column->field_count; i++)
        sink->simple &= (size_t)cell_of[column->fields[i]] == sink->first_cell + i;
}

wf_error *wf_sink_store(wf_sink *sink, size_t index, const wf_row *row) {
    const wf_column *column = sink->column;
    size_t start = index * column->field_count * column->count;
    if (!row->cells.text && wf_store_common_lists(sink, start, row))
        return NULL;
    bool plain_cells = row->cells.text && !column->split.size;
    bool common_bags = wf_has_common_bags(column, &row->cells);
    for (size_t field = 0; field < column->field_count; field++) {
        bool stored = false;
        if (plain_cells)
            field = wf_store_common_cells(sink, start, field, row);
        else if (common_bags)
            WF_TRY(store_common_bag(sink, start + field, field, row, &stored));
        if (field < column->field_count && !stored)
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
