// Each row is laid out as a format would have cut it from a record, so that the same code converts
// it. Its text is copied, because that code reads a little past the end.
#include "io/raw_fields.h"

#include <math.h>

#include "base/number.h"
#include "io/convert.h"

// ---- Values as text

static size_t write_digits(uint64_t number, char *out) {
    size_t size = 1;
    for (uint64_t rest = number / 10; rest; rest /= 10)
        size++;
    for (size_t i = size; i-- > 0; number /= 10)
        out[i] = (char)('0' + number % 10);
    return size;
}

static size_t write_integer(int64_t number, char *out) {
    if (number >= 0)
        return write_digits((uint64_t)number, out);
    *out = '-';
    return 1 + write_digits(0 - (uint64_t)number, out + 1);
}

// A whole number has no point, as in the texts that `map` and `missing` list.
static size_t write_float(float number, wf_decimal decimal, char *out) {
    if (fabsf(number) < 0x1p62F && number == truncf(number) && !(number == 0 && signbit(number)))
        return write_integer((int64_t)number, out);
    size_t size = wf_format_float(number, out);
    char *point = decimal == WF_DECIMAL_COMMA_GIVEN ? memchr(out, '.', size) : NULL;
    if (point)
        *point = ',';
    return size;
}

static size_t write_element(const wf_value *value, size_t index, wf_decimal decimal, char *out) {
    if (value->type.dtype == WF_FLOAT32)
        return write_float(((const float *)value->data)[index], decimal, out);
    if (value->type.dtype == WF_ID)
        return write_digits(((const uint64_t *)value->data)[index], out);
    if (value->type.dtype != WF_STRING)
        return write_integer(wf_integer_at(value, index), out);
    wf_string text = ((const wf_string *)value->data)[index];
    if (text.size)
        memcpy(out, text.bytes, text.size);
    return text.size;
}

// Adds an element to the row's copy, with a byte after it.
static wf_string copy_element(wf_row *row, const wf_value *value, size_t index) {
    char *room = row->copy + row->copied;
    size_t size = value ? write_element(value, index, row->layout->decimal, room) : 0;
    row->copied += size + 1;
    return (wf_string){room, size};
}

// ---- Rows

static bool is_whole_text(const wf_value *value) {
    return value->type.kind == WF_DENSE && value->type.shape.rank == 1;
}

// Where a row's elements start.
static size_t row_start(const wf_value *value, size_t row) {
    if (value->type.kind == WF_SPARSE)
        return (size_t)value->offsets[row];
    return value->type.shape.rank == 1 ? row : row * (size_t)value->type.shape.dims[1];
}

// Stops counting past the limit.
static size_t room_for_field(const wf_value *value, size_t row) {
    size_t first = row_start(value, row);
    size_t end = row_start(value, row + 1);
    if (value->type.dtype != WF_STRING)
        return (end - first) * WF_NUMBER_TEXT_SIZE;
    size_t bytes = 0;
    for (size_t i = first; i < end && bytes <= WF_MOST_RECORD_BYTES; i++)
        bytes += WF_MIN(((const wf_string *)value->data)[i].size, WF_MOST_RECORD_BYTES) + 1;
    return bytes;
}

static wf_error *start_copy(const wf_raw_fields *fields, size_t index, wf_buffer *buffer,
                            wf_row *row) {
    size_t bytes = 0;
    for (size_t i = 0; i < fields->column->field_count; i++) {
        bytes += fields->values[i] ? room_for_field(fields->values[i], index) : 1;
        if (bytes > WF_MOST_RECORD_BYTES)
            return wf_row_blame_field(row, fields->column->fields[i],
                                      wf_fail(WF_BAD_DATA,
                                              "the row is longer than the limit of %d MiB",
                                              WF_MOST_RECORD_MIB));
    }
    WF_TRY(wf_buffer_reserve(buffer, bytes + WF_RECORD_SLACK, 1));
    row->copy = buffer->data;
    row->copied = 0;
    return NULL;
}

// Whether the rows can be csv's cells, which convert fastest.
static bool are_cells(const wf_raw_fields *fields) {
    const wf_column *column = fields->column;
    for (size_t i = 0; i < column->field_count; i++)
        if (fields->values[i] && !is_whole_text(fields->values[i]))
            return false;
    return !fields->schema->format->list_raw && (column->count == 1 || column->split.size);
}

static void lay_out_cells(const wf_raw_fields *fields, size_t index, wf_row *row) {
    unsigned char all_bits = 0;
    row->starts[0] = 0;
    for (size_t i = 0; i < fields->column->field_count; i++) {
        wf_string text = copy_element(row, fields->values[i], index);
        for (size_t at = 0; at < text.size; at++)
            all_bits |= (unsigned char)text.bytes[at];
        row->cell_of[fields->column->fields[i]] = (int32_t)i;
        row->starts[i + 1] = (uint32_t)row->copied;
    }
    row->cells = (wf_cells){row->copy, row->starts, .ascii = all_bits < 0x80};
}

static wf_error *list_field(wf_row *row, size_t field, const wf_value *value, size_t index) {
    const wf_format *format = row->schema->format;
    if (format->list_raw && is_whole_text(value))
        return format->list_raw(row, field, copy_element(row, value, index));
    for (size_t i = row_start(value, index), end = row_start(value, index + 1); i < end; i++)
        WF_TRY(wf_row_add(row, field, copy_element(row, value, i),
                          value->weights ? value->weights[i] : 1));
    return NULL;
}

static wf_error *lay_out_lists(const wf_raw_fields *fields, size_t index, wf_row *row) {
    const wf_columns *columns = &fields->schema->columns;
    if (fields->schema->format->rules.only_own) // One field's text may then fill others' lists.
        memset(row->lists, 0,
               (columns->field_count + columns->most_subfields) * sizeof *row->lists);
    row->entry_count = 0;
    for (size_t i = 0; i < fields->column->field_count; i++) {
        size_t field = fields->column->fields[i];
        row->lists[field] = (wf_entry_list){0};
        wf_error *error =
            fields->values[i] ? list_field(row, field, fields->values[i], index) : NULL;
        if (error)
            return wf_row_blame_field(row, field, error);
    }
    return NULL;
}

// ---- Batches

static const char *fault_of_value(const wf_column *column, const wf_value *value) {
    if (value->type.dtype == WF_FLOAT32 && column->type != WF_COLUMN_FLOAT32)
        return "takes strings or integers, not float32";
    if (column->by_subfield && !is_whole_text(value))
        return "takes one string for each row";
    if (value->weights && !column->weighted)
        return "takes no weights";
    return value->positions ? "takes no positions" : NULL;
}

static wf_error *check_values(const wf_raw_fields *fields) {
    const wf_column *column = fields->column;
    for (size_t i = 0; i < column->field_count; i++) {
        const char *fault = fields->values[i] ? fault_of_value(column, fields->values[i]) : NULL;
        if (fault)
            return wf_fail(WF_INVALID_ARGUMENT, "feed \"%s[%s]\": the column %s %s", fields->reader,
                           fields->schema->columns.fields[column->fields[i]].name,
                           wf_quote(column->name).text, fault);
    }
    return NULL;
}

static wf_error *start_row(const wf_raw_fields *fields, wf_buffer *buffer, wf_row *row) {
    const wf_columns *columns = &fields->schema->columns;
    size_t lists = columns->field_count + columns->most_subfields;
    size_t numbers = columns->field_count + fields->column->field_count + 1;
    WF_TRY(wf_buffer_reserve(buffer, lists * sizeof *row->lists + numbers * sizeof(int32_t), 1));
    row->lists = buffer->data;
    row->cell_of = (int32_t *)(row->lists + lists);
    row->starts = (uint32_t *)(row->cell_of + columns->field_count);
    return NULL;
}

static wf_error *convert_row(const wf_raw_fields *fields, size_t index, bool as_cells, wf_row *row,
                             wf_sink *sink, wf_buffer *copy) {
    WF_TRY(start_copy(fields, index, copy, row));
    if (as_cells)
        lay_out_cells(fields, index, row);
    else
        WF_TRY(lay_out_lists(fields, index, row));
    return wf_sink_store(sink, index, row);
}

wf_error *wf_raw_fields_convert(const wf_raw_fields *fields, wf_value *output, wf_storage *storage,
                                wf_storage *scratch) {
    const wf_layout layout = {.decimal = fields->schema->decimal};
    wf_row row = {.schema = fields->schema, .layout = &layout, .entries = &scratch->data};
    wf_sink sink = {.column = fields->column, .value = output, .storage = storage};
    bool as_cells = are_cells(fields);
    WF_TRY(check_values(fields));
    WF_TRY(start_row(fields, &scratch->offsets, &row));
    WF_TRY(wf_sink_start(&sink, fields->rows));
    for (size_t i = 0; i < fields->rows; i++) {
        wf_error *error = convert_row(fields, i, as_cells, &row, &sink, &scratch->extra);
        if (error)
            return wf_error_wrap(error, "row %zu fed to \"%s\"", i + 1, fields->reader);
    }
    wf_sink_finish(&sink, fields->rows);
    return NULL;
}
