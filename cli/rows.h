// Writes a batch's outputs a row at a time, as CSV or as JSON lines. A bag has one entry or none.
#ifndef CLI_ROWS_H
#define CLI_ROWS_H

#include "cli/output.h"
#include "weft.h"

typedef struct {
    const char *name;
    size_t width;            // elements in each row
    const weft_value *value; // the batch in hand
    const int32_t *groups;   // if the value has a row for each group: each row's
} column;

// The elements in each row of `type`. An axis whose length is not yet known counts as 1.
size_t rows_width(const weft_type *type);

// The `index`th element of a dense value, or entry of a sparse one.
const void *rows_element(const weft_value *value, size_t index);

void rows_write_csv_header(output *out, const column *columns, size_t count);
void rows_write_csv(output *out, const column *columns, size_t count, size_t row);
void rows_write_json(output *out, const column *columns, size_t count, size_t row);

#endif
