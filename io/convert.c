#include "io/convert.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/utf8.h"

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

static inline wf_string cell_at(const wf_cells *cells, int32_t cell) {
    uint32_t start = cells->starts[cell];
    return (wf_string){cells->text + start, cells->starts[cell + 1] - start - 1};
}

// ---- Any cell

static wf_string trim_spaces(wf_string text) {
    while (text.size && text.bytes[text.size - 1] == ' ')
        text.size--;
    while (text.size && text.bytes[0] == ' ')
        text = (wf_string){text.bytes + 1, text.size - 1};
    return text;
}

// Takes the first entry off `*rest`, and says whether more follow.
static wf_string next_entry(const wf_column *column, wf_string *rest, bool *more) {
    wf_string split = column->split;
    wf_string text = split.size ? trim_spaces(*rest) : *rest;
    const char *end = split.size ? memmem(text.bytes, text.size, split.bytes, split.size) : NULL;
    *more = end != NULL;
    if (!end)
        return text;
    size_t size = (size_t)(end - text.bytes);
    *rest = (wf_string){end + split.size, text.size - size - split.size};
    return trim_spaces((wf_string){text.bytes, size});
}

static const wf_spelling *find_spelling(const wf_column *column, wf_string text) {
    return column->spelling_sizes & wf_size_bit(text.size)
               ? wf_map_get(&column->spellings, text.bytes, text.size)
               : NULL;
}

static bool is_missing(const wf_spelling *spelling, wf_string text) {
    return spelling ? spelling->missing : text.size == 0;
}

wf_cell_kind wf_cell_classify(const wf_column *column, wf_string cell) {
    bool more = false;
    wf_string text = trim_spaces(next_entry(column, &cell, &more));
    const wf_spelling *spelling = find_spelling(column, text);
    if (is_missing(spelling, text))
        return WF_CELL_EMPTY;
    // A number in a form that is refused later, such as "1,5" or "12%", is still no heading.
    size_t lead = text.size > 1 && strchr("+-.", text.bytes[0]);
    double number = 0;
    return spelling || wf_parse_double(text.bytes, text.size, &number) ||
                   (text.bytes[lead] >= '0' && text.bytes[lead] <= '9')
               ? WF_CELL_NUMBER
               : WF_CELL_OTHER;
}

static const char *number_advice(const wf_column *column, wf_string text) {
    double number = 0;
    if (wf_parse_double(text.bytes, text.size, &number))
        return column->type == WF_COLUMN_FLOAT32 ? "; it is too large for float32"
                                                 : "; it must be plain digits that fit in 64 bits";
    if (memchr(text.bytes, ',', text.size) && wf_cell_classify(column, text) == WF_CELL_NUMBER)
        return "; decimal commas and thousands separators are not read";
    if (column->type == WF_COLUMN_ID)
        return "; the type \"token\" takes any text, and \"split\" cuts a cell into several ids";
    return "; the column's \"missing\" or \"map\" can give it a meaning";
}

static wf_error *parse_number(const wf_column *column, wf_string text, wf_datum *value) {
    text = trim_spaces(text);
    const char *expected = NULL;
    if (column->type == WF_COLUMN_FLOAT32)
        expected = wf_parse_float(text.bytes, text.size, &value->real) ? NULL : "a number";
    else if (column->type == WF_COLUMN_INT64)
        expected = wf_parse_int64(text.bytes, text.size, &value->integer) ? NULL : "an integer";
    else
        expected = wf_parse_id(text.bytes, text.size, &value->id) ? NULL : "an id";
    if (!expected)
        return NULL;
    return wf_fail(WF_BAD_DATA, "expected %s, got %s%s", expected,
                   wf_quote_bytes(text.bytes, text.size).text, number_advice(column, text));
}

// `*present` is false for an empty or missing text.
static wf_error *read_entry(const wf_column *column, wf_string text, wf_datum *value,
                            bool *present) {
    const wf_spelling *spelling = find_spelling(column, text);
    *present = !is_missing(spelling, text);
    if (!*present)
        *value = column->fallback;
    else if (spelling)
        *value = spelling->value;
    else if (wf_column_is_text(column))
        value->text = text;
    else
        return parse_number(column, text, value);
    return NULL;
}

// Strings' bytes move while the storage grows, so they get their addresses only at the end.
static wf_error *store_string(wf_sink *sink, size_t index, wf_string text) {
    wf_buffer *bytes = &sink->storage->extra;
    WF_TRY(wf_buffer_extend(bytes, sink->text_size + text.size, 1));
    if (text.size)
        memcpy((char *)bytes->data + sink->text_size, text.bytes, text.size);
    sink->text_size += text.size;
    ((wf_string *)sink->value->data)[index].size = text.size;
    return NULL;
}

static wf_error *store_element(wf_sink *sink, size_t index, wf_string text) {
    const wf_column *column = sink->column;
    wf_datum value = {0};
    bool present = false;
    WF_TRY(read_entry(column, text, &value, &present));
    if (!present && !column->has_default)
        return wf_fail(WF_BAD_DATA, "the value is %s (%s), and column %s has no \"default\"",
                       text.size ? "missing" : "empty", wf_quote_bytes(text.bytes, text.size).text,
                       wf_quote(column->name).text);
    if (column->type == WF_COLUMN_STRING)
        return store_string(sink, index, value.text);
    if (column->type == WF_COLUMN_FLOAT32)
        ((float *)sink->value->data)[index] = value.real;
    else
        ((int64_t *)sink->value->data)[index] = value.integer;
    return NULL;
}

static wf_error *store_dense(wf_sink *sink, size_t field, wf_string cell) {
    const wf_column *column = sink->column;
    size_t first = sink->filled + field * column->count;
    if (!column->split.size || is_missing(find_spelling(column, cell), cell)) {
        for (size_t i = 0; i < column->count; i++)
            WF_TRY(store_element(sink, first + i, cell));
        return NULL;
    }
    size_t count = 0;
    wf_string rest = cell;
    for (bool more = true; more; count++) {
        wf_string entry = next_entry(column, &rest, &more);
        if (count < column->count)
            WF_TRY(store_element(sink, first + count, entry));
    }
    if (count == column->count)
        return NULL;
    return wf_fail(WF_BAD_DATA, "\"count\" is %zu, but there are %zu values in %s", column->count,
                   count, wf_quote_bytes(cell.bytes, cell.size).text);
}

// Without `split`, wf_sink_start has already made room for every entry.
static wf_error *make_room(wf_sink *sink, size_t more) {
    if (more > INT32_MAX - sink->entries)
        return wf_fail(WF_BAD_DATA, "one batch has more than 2^31 - 1 entries");
    WF_TRY(wf_buffer_extend(&sink->storage->data, sink->entries + more, sizeof(uint64_t)));
    sink->value->data = sink->storage->data.data;
    return NULL;
}

static wf_error *store_bag(wf_sink *sink, size_t field, wf_string cell) {
    const wf_column *column = sink->column;
    if (column->split.size)
        WF_TRY(make_room(sink, cell.size + 1));
    uint64_t *ids = sink->value->data;
    for (bool more = !is_missing(find_spelling(column, cell), cell); more;) {
        wf_datum value = {0};
        bool present = false;
        WF_TRY(read_entry(column, next_entry(column, &cell, &more), &value, &present));
        if (present && column->type == WF_COLUMN_TOKEN)
            value.id = wf_hash_bytes(value.text.bytes, value.text.size, column->seeds[field]);
        if (present)
            ids[sink->entries++] = value.id;
    }
    sink->value->offsets[sink->filled + field + 1] = (int32_t)sink->entries;
    return NULL;
}

// The same word in another encoding would silently be another token.
static wf_error *check_utf8(wf_string text) {
    for (size_t at = 0, length = 0; at < text.size; at += length) {
        length = wf_utf8_length(text.bytes + at, text.size - at);
        if (length == 0)
            return wf_fail(WF_BAD_DATA,
                           "%s is not UTF-8; if the file is Latin-1 or Windows-1252, save it as "
                           "UTF-8",
                           wf_quote_bytes(text.bytes, text.size).text);
    }
    return NULL;
}

static wf_error *store_cell(wf_sink *sink, size_t field, wf_string cell, bool ascii) {
    const wf_column *column = sink->column;
    wf_error *error = ascii ? NULL : check_utf8(cell);
    if (!error)
        error = wf_column_is_sparse(column) ? store_bag(sink, field, cell)
                                            : store_dense(sink, field, cell);
    if (!error)
        return NULL;
    return wf_error_wrap(error, "field %s",
                         wf_quote(sink->columns->fields[column->fields[field]].name).text);
}

// ---- Common cells
//
// Each loop stores a row's fields from `field` on, and returns the first that it cannot handle.
// Empty cells come at random, so they take the same branches as the others.

// Reads up to eight digits at once. No digits give 0.
static inline bool parse_digits(wf_string text, uint64_t *value) {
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

// Whether `map` or `missing` might list the cell.
ALWAYS_INLINE bool may_be_spelled(uint64_t spelling_sizes, wf_string cell) {
    return spelling_sizes && spelling_sizes & wf_size_bit(cell.size);
}

ALWAYS_INLINE size_t store_numbers(wf_sink *sink, wf_cells cells, const int32_t *cell_of,
                                   size_t field, wf_column_type type) {
    const wf_column column = *sink->column;
    float *reals = (float *)sink->value->data + sink->filled;
    int64_t *integers =
        type == WF_COLUMN_INT64 ? (int64_t *)sink->value->data + sink->filled : NULL;
    size_t least_size = !column.has_default;
    for (; field < column.field_count; field++) {
        wf_string cell = cell_at(&cells, cell_of[column.fields[field]]);
        uint64_t number = 0;
        if (!parse_digits(cell, &number) || cell.size < least_size ||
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

ALWAYS_INLINE size_t store_ids(wf_sink *sink, wf_cells cells, const int32_t *cell_of, size_t field,
                               wf_column_type type) {
    enum { LONGEST_INLINE_TOKEN = 16 };
    const wf_column column = *sink->column;
    uint64_t *ids = sink->value->data;
    int32_t *ends = sink->value->offsets + sink->filled + 1;
    size_t entries = sink->entries;
    for (; field < column.field_count; field++) {
        wf_string cell = cell_at(&cells, cell_of[column.fields[field]]);
        uint64_t id = 0;
        if (may_be_spelled(column.spelling_sizes, cell))
            break;
        if (type == WF_COLUMN_TOKEN) {
            // An empty cell hashes the eight bytes after it, and the next id overwrites that.
            size_t size = cell.size + sizeof id * (cell.size == 0);
            id = size <= LONGEST_INLINE_TOKEN
                     ? XXH3_64bits_withSeed(cell.bytes, size, column.seeds[field])
                     : wf_hash_bytes(cell.bytes, size, column.seeds[field]);
        } else if (!parse_digits(cell, &id)) {
            break;
        }
        ids[entries] = id;
        entries += cell.size != 0;
        ends[field] = (int32_t)entries;
    }
    sink->entries = entries;
    return field;
}

__attribute__((flatten)) static size_t store_common(wf_sink *sink, const wf_cells *cells,
                                                    const int32_t *cell_of, size_t field) {
    switch (sink->column->type) {
    case WF_COLUMN_FLOAT32:
        return store_numbers(sink, *cells, cell_of, field, WF_COLUMN_FLOAT32);
    case WF_COLUMN_INT64:
        return store_numbers(sink, *cells, cell_of, field, WF_COLUMN_INT64);
    case WF_COLUMN_ID:
        return store_ids(sink, *cells, cell_of, field, WF_COLUMN_ID);
    case WF_COLUMN_TOKEN:
        return cells->ascii ? store_ids(sink, *cells, cell_of, field, WF_COLUMN_TOKEN) : field;
    default:
        return field;
    }
}

// ---- Sinks

wf_error *wf_sink_start(wf_sink *sink, size_t rows) {
    wf_type type = wf_column_output_type(sink->column);
    type.shape.dims[0] = (int64_t)rows;
    if (type.kind == WF_DENSE)
        return wf_value_alloc_dense(sink->value, sink->storage, &type.shape);
    WF_TRY(wf_value_alloc_sparse(sink->value, sink->storage, &type.shape,
                                 wf_shape_count(&type.shape), false));
    sink->value->offsets[0] = 0;
    return NULL;
}

wf_error *wf_sink_add(wf_sink *sink, const wf_cells *cells, const int32_t *cell_of) {
    const wf_column *column = sink->column;
    for (size_t field = 0; field < column->field_count; field++) {
        if (!column->split.size)
            field = store_common(sink, cells, cell_of, field);
        if (field < column->field_count)
            WF_TRY(store_cell(sink, field, cell_at(cells, cell_of[column->fields[field]]),
                              cells->ascii));
    }
    sink->filled += column->field_count * column->count;
    return NULL;
}

void wf_sink_finish(wf_sink *sink) {
    if (sink->column->type != WF_COLUMN_STRING)
        return;
    wf_string *strings = sink->value->data;
    const char *bytes = sink->storage->extra.data;
    for (size_t i = 0; i < sink->filled; i++) {
        strings[i].bytes = bytes;
        bytes += strings[i].size;
    }
}
