#include "cli/peek_rows.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/types.h"

enum { LINE_WIDTH = 100, TYPE_SIZE = sizeof(shape_text) + 32 };

static size_t first_element(const column *source, size_t row) {
    return (source->groups ? (size_t)source->groups[row] : row) * source->width;
}

// Words that wrap under the first of them.
typedef struct {
    output *out;
    size_t indent, used;
} paragraph;

static void write_word(paragraph *self, const char *before, const char *word, const char *after) {
    size_t size = strlen(before) + strlen(word) + strlen(after);
    if (self->used > 0 && self->indent + self->used + size >= LINE_WIDTH) {
        output_format(self->out, "\n%*s", (int)self->indent, "");
        self->used = 0;
    }
    output_format(self->out, "%s%s%s%s", self->used ? " " : "", before, word, after);
    self->used += size + 1;
}

// As JSON, which escapes whatever a terminal might act on.
static void write_element(paragraph *self, const char *before, const weft_value *value,
                          size_t index, const char *after) {
    weft_value element = {.type.dtype = value->type.dtype, .data = rows_element(value, index)};
    char *json = NULL;
    if (checked(weft_value_to_json(&element, &json)) == STATUS_DONE)
        write_word(self, before, json, after);
    else
        self->out->failure = ENOMEM;
    weft_text_free(json);
}

static void write_bag(paragraph *self, const weft_value *value, size_t bag) {
    size_t first = (size_t)value->offsets[bag];
    size_t end = (size_t)value->offsets[bag + 1];
    if (first == end)
        write_word(self, "{", "", "}");
    for (size_t entry = first; entry < end; entry++) {
        char weight[WEFT_FLOAT_TEXT_SIZE] = "";
        char after[sizeof weight + 2];
        if (value->weights && value->weights[entry] != 1)
            weft_format_float(value->weights[entry], weight);
        (void)snprintf(after, sizeof after, "%s%s%s", weight[0] ? "*" : "", weight,
                       entry + 1 == end ? "}" : "");
        write_element(self, entry == first ? "{" : "", value, entry, after);
    }
}

// The type of one row, such as "float32 [13]" or "id bags [26]".
static size_t describe_row(const weft_type *type, char text[TYPE_SIZE]) {
    const weft_type row = types_of_row(type);
    const char *bags = row.kind != WEFT_SPARSE ? "" : row.rank ? " bags" : " bag";
    return (size_t)snprintf(text, TYPE_SIZE, "%s%s%s%s", weft_dtype_name(row.dtype), bags,
                            row.rank ? " " : "", row.rank ? types_shape(&row).text : "");
}

void peek_write_text(output *out, const column *columns, size_t count, size_t row,
                     uint64_t number) {
    char type[TYPE_SIZE];
    size_t name_width = 0;
    size_t type_width = 0;
    for (const column *each = columns; each < columns + count; each++) {
        size_t type_size = describe_row(&each->value->type, type);
        type_width = type_size > type_width ? type_size : type_width;
        name_width = strlen(each->name) > name_width ? strlen(each->name) : name_width;
    }
    output_format(out, "%srow %" PRIu64 "\n", number > 1 ? "\n" : "", number);
    for (const column *each = columns; each < columns + count; each++) {
        describe_row(&each->value->type, type);
        output_format(out, "  %-*s  %-*s  ", (int)name_width, each->name, (int)type_width, type);
        paragraph values = {.out = out, .indent = name_width + type_width + 6};
        size_t first = first_element(each, row);
        for (size_t i = first; i < first + each->width; i++)
            if (each->value->type.kind == WEFT_SPARSE)
                write_bag(&values, each->value, i);
            else
                write_element(&values, "", each->value, i, "");
        output_text(out, "\n");
    }
}

static status write_json_row(output *out, const column *source, size_t row) {
    const weft_value *value = source->value;
    weft_value part = {.type = types_of_row(&value->type)};
    size_t first = first_element(source, row);
    if (part.type.kind == WEFT_DENSE) {
        part.data = rows_element(value, first);
        output_json_value(out, &part);
        return STATUS_DONE;
    }
    // A sparse value has at least one axis, so a lone bag is written as a list of one.
    int32_t *offsets = calloc(source->width + 1, sizeof *offsets);
    if (!offsets)
        return OUT_OF_MEMORY();
    int32_t start = value->offsets[first];
    for (size_t i = 0; i <= source->width; i++)
        offsets[i] = value->offsets[first + i] - start;
    if (part.type.rank == 0)
        part.type.shape[part.type.rank++] = 1;
    part.offsets = offsets;
    part.data = rows_element(value, (size_t)start);
    part.weights = value->weights ? value->weights + start : NULL;
    output_json_value(out, &part);
    free(offsets);
    return STATUS_DONE;
}

status peek_write_json(output *out, const column *columns, size_t count, size_t row) {
    output_text(out, "{");
    for (size_t i = 0; i < count; i++) {
        output_json_key(out, i == 0, columns[i].name);
        TRY(write_json_row(out, &columns[i], row));
    }
    output_text(out, "}\n");
    return STATUS_DONE;
}
