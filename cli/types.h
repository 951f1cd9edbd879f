// How types are written, for people and in JSON.
#ifndef CLI_TYPES_H
#define CLI_TYPES_H

#include "cli/output.h"

typedef struct {
    char text[WEFT_MAX_RANK * 24];
} shape_text;

// As in "[-1, 26]".
shape_text types_shape(const weft_type *type);
// "fp32" and so on.
const char *types_precision(weft_precision precision);

// Whether it is dense or sparse, rather than an update or a table.
bool types_is_value(const weft_type *type);
// Whether a state of this type is an embedding table or a click table.
bool types_is_table_of_rows(const weft_type *type);

// Without its first axis.
weft_type types_of_row(const weft_type *type);

// As in "sparse id [-1, 26]", or "table".
void types_write(output *out, const weft_type *type);
// The members "kind" and, for a value, "dtype" and "shape".
void types_write_json(output *out, const weft_type *type);

#endif
