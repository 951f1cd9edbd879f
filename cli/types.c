#include "cli/types.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const kind_names[] = {[WEFT_DENSE] = "dense",
                                         [WEFT_SPARSE] = "sparse",
                                         [WEFT_UPDATE] = "update",
                                         [WEFT_TABLE] = "table"};

shape_text types_shape(const weft_type *type) {
    shape_text shape = {"["};
    size_t size = 1;
    for (int axis = 0; axis < type->rank; axis++)
        size += (size_t)snprintf(shape.text + size, sizeof shape.text - size, "%s%" PRId64,
                                 axis ? ", " : "", type->shape[axis]);
    shape.text[size] = ']';
    return shape;
}

const char *types_precision(weft_precision precision) {
    return (const char *[]){"fp32", "fp16", "int8"}[precision];
}

bool types_is_value(const weft_type *type) {
    return type->kind == WEFT_DENSE || type->kind == WEFT_SPARSE;
}

bool types_is_table_of_rows(const weft_type *type) {
    return type->kind == WEFT_TABLE && type->rank == 2;
}

weft_type types_of_row(const weft_type *type) {
    weft_type row = {.kind = type->kind, .dtype = type->dtype};
    for (int axis = 1; axis < type->rank; axis++)
        row.shape[row.rank++] = type->shape[axis];
    return row;
}

void types_write(output *out, const weft_type *type) {
    if (types_is_value(type))
        output_format(out, "%s%s %s", type->kind == WEFT_SPARSE ? "sparse " : "",
                      weft_dtype_name(type->dtype), types_shape(type).text);
    else
        output_text(out, kind_names[type->kind]);
}

void types_write_json(output *out, const weft_type *type) {
    output_format(out, "\"kind\": \"%s\"", kind_names[type->kind]);
    if (types_is_value(type))
        output_format(out, ", \"dtype\": \"%s\", \"shape\": %s", weft_dtype_name(type->dtype),
                      types_shape(type).text);
}
