#include "cli/rows.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/types.h"

static const size_t element_sizes[] = {
    [WEFT_FLOAT32] = sizeof(float), [WEFT_INT32] = sizeof(int32_t),
    [WEFT_INT64] = sizeof(int64_t), [WEFT_STRING] = sizeof(weft_string),
    [WEFT_ID] = sizeof(uint64_t),   [WEFT_ID128] = 2 * sizeof(uint64_t),
};

size_t rows_width(const weft_type *type) {
    size_t width = 1;
    for (int axis = 1; axis < type->rank; axis++)
        width *= type->shape[axis] < 0 ? 1 : (size_t)type->shape[axis];
    return width;
}

const void *rows_element(const weft_value *value, size_t index) {
    return value->data ? (const char *)value->data + index * element_sizes[value->type.dtype]
                       : NULL;
}

// NULL for an empty bag.
static const void *element_at(const column *source, size_t row, size_t index) {
    const weft_value *value = source->value;
    size_t at = row * source->width + index;
    if (value->type.kind == WEFT_DENSE)
        return rows_element(value, at);
    bool empty = value->offsets[at] == value->offsets[at + 1];
    return empty ? NULL : rows_element(value, (size_t)value->offsets[at]);
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

// Readers skip a blank line, many drop the spaces round a bare cell, and some also cut at
// semicolons and tabs.
static bool needs_quotes(const weft_string *cell) {
    if (cell->size == 0 || cell->bytes[0] == ' ' || cell->bytes[cell->size - 1] == ' ')
        return true;
    for (size_t i = 0; i < cell->size; i++) {
        char c = cell->bytes[i];
        if (c == ',' || c == '"' || c == '\n' || c == '\r' || c == ';' || c == '\t')
            return true;
    }
    return false;
}

static size_t skip_all(const weft_string *cell, size_t at, const char *set) {
    while (at < cell->size && is_one_of(cell->bytes[at], set))
        at++;
    return at;
}

// Whether nothing but the rest of a number, if anything, follows the sign at `at`.
static bool ends_as_number(const weft_string *cell, size_t at) {
    at = skip_all(cell, at + 1, "0123456789.,");
    bool has_exponent = at + 1 < cell->size && is_one_of(cell->bytes[at], "eE") &&
                        is_one_of(cell->bytes[at - 1], "0123456789.");
    if (has_exponent)
        at = skip_all(cell, at + 1 + is_one_of(cell->bytes[at + 1], "+-"), "0123456789");
    return skip_all(cell, at, " ") == cell->size;
}

// Whether a spreadsheet would compute the cell. Apostrophes before such text count too, so that
// the one that is added can be told from the data's own.
static bool looks_like_formula(const weft_string *cell) {
    size_t at = skip_all(cell, 0, "' \t\r\n");
    if (at >= cell->size)
        return false;
    return is_one_of(cell->bytes[at], "=@") ||
           (is_one_of(cell->bytes[at], "+-") && !ends_as_number(cell, at));
}

// A file or a pipe gets every byte as it came.
static void write_csv_text(output *out, const weft_string *cell) {
    void (*write)(output *, const char *, size_t) = out->is_terminal ? output_shown : output_bytes;
    for (size_t done = 0; done < cell->size;) {
        const char *start = cell->bytes + done;
        const char *quote = memchr(start, '"', cell->size - done);
        size_t size = quote ? (size_t)(quote + 1 - start) : cell->size - done;
        write(out, start, size);
        output_bytes(out, "\"", quote != NULL);
        done += size;
    }
}

static void write_csv_string(output *out, const weft_string *cell) {
    bool is_quoted = needs_quotes(cell);
    output_bytes(out, "\"", is_quoted);
    output_bytes(out, "'", looks_like_formula(cell));
    write_csv_text(out, cell);
    output_bytes(out, "\"", is_quoted);
}

static void write_csv_cell(output *out, weft_dtype dtype, const void *element) {
    if (!element) {
        write_csv_string(out, &(weft_string){0});
        return;
    }
    char text[64];
    const uint64_t *id = element;
    int size = 0;
    switch (dtype) {
    case WEFT_FLOAT32:
        size = (int)weft_format_float(*(const float *)element, text);
        break;
    case WEFT_INT32:
        size = snprintf(text, sizeof text, "%" PRId32, *(const int32_t *)element);
        break;
    case WEFT_INT64:
        size = snprintf(text, sizeof text, "%" PRId64, *(const int64_t *)element);
        break;
    case WEFT_ID:
        size = snprintf(text, sizeof text, "%" PRIu64, id[0]);
        break;
    case WEFT_ID128:
        size = snprintf(text, sizeof text, "\"[%" PRIu64 ",%" PRIu64 "]\"", id[0], id[1]);
        break;
    case WEFT_STRING:
        write_csv_string(out, element);
        break;
    }
    output_bytes(out, text, (size_t)size);
}

// An output's name has no character that needs quoting, but may start with a minus.
void rows_write_csv_header(output *out, const column *columns, size_t count) {
    const char *comma = "";
    for (const column *source = columns; source < columns + count; source++)
        for (size_t i = 0; i < source->width; i++) {
            output_format(out, "%s%s%s", comma, source->name[0] == '-' ? "'" : "", source->name);
            if (source->width > 1)
                output_format(out, "_%zu", i);
            comma = ",";
        }
    output_text(out, "\n");
}

void rows_write_csv(output *out, const column *columns, size_t count, size_t row) {
    bool first = true;
    for (const column *source = columns; source < columns + count; source++)
        for (size_t i = 0; i < source->width; i++) {
            if (!first)
                output_bytes(out, ",", 1);
            write_csv_cell(out, source->value->type.dtype, element_at(source, row, i));
            first = false;
        }
    output_bytes(out, "\n", 1);
}

static void write_json_bags(output *out, const column *source, size_t row) {
    output_text(out, source->width == 1 ? "" : "[");
    for (size_t i = 0; i < source->width; i++) {
        weft_value entry = {.type.dtype = source->value->type.dtype,
                            .data = element_at(source, row, i)};
        output_text(out, i ? ", " : "");
        if (entry.data)
            output_json_value(out, &entry);
        else
            output_text(out, "null");
    }
    output_text(out, source->width == 1 ? "" : "]");
}

// A row of one element is that element, as in CSV. A wider row keeps its nesting.
static void write_json_row(output *out, const column *source, size_t row) {
    const weft_type *type = &source->value->type;
    weft_value part = {.type = {.dtype = type->dtype}, .data = element_at(source, row, 0)};
    const float *score = source->width == 1 && type->dtype == WEFT_FLOAT32 ? part.data : NULL;
    if (score && isfinite(*score)) {
        write_csv_cell(out, WEFT_FLOAT32, part.data); // The usual score, without an allocation.
        return;
    }
    if (source->width != 1)
        part.type = types_of_row(type);
    output_json_value(out, &part);
}

// An output's name has no character that needs escaping.
void rows_write_json(output *out, const column *columns, size_t count, size_t row) {
    output_text(out, "{");
    for (size_t i = 0; i < count; i++) {
        output_text(out, i ? ", \"" : "\"");
        output_text(out, columns[i].name);
        output_text(out, "\": ");
        if (columns[i].value->type.kind == WEFT_SPARSE)
            write_json_bags(out, &columns[i], row);
        else
            write_json_row(out, &columns[i], row);
    }
    output_text(out, "}\n");
}
