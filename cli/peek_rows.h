// Shows one row of a batch's outputs in full: for people, or as a JSON object.
#ifndef CLI_PEEK_ROWS_H
#define CLI_PEEK_ROWS_H

#include "cli/rows.h"

// `number` heads the row, and `row` is its place in the batch.
void peek_write_text(output *out, const column *columns, size_t count, size_t row, uint64_t number);
status peek_write_json(output *out, const column *columns, size_t count, size_t row);

#endif
