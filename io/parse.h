// The loop that turns a batch's records into columns, in any format.
#ifndef WF_IO_PARSE_H
#define WF_IO_PARSE_H

#include "io/bad_rows.h"
#include "io/format.h"

// Each array has an item for each column, then one for the indicator if rows are grouped, and
// last one for the records' own text.
typedef struct {
    wf_value *values; // their dtypes are set
    wf_storage **storage;
    const bool *wanted;
    wf_bad_rows *bad_rows; // may be NULL
    bool flat;             // every record is a group of its own
} wf_parse_outputs;

static inline size_t wf_parse_output_count(const wf_schema *schema) {
    return schema->columns.count + (schema->columns.group != NULL) + 1;
}

// Any number of threads may parse at once. `scratch` is two buffers.
wf_error *wf_parse(const wf_schema *schema, const wf_records *records,
                   const wf_parse_outputs *outputs, wf_buffer *const scratch[2]);

#endif
