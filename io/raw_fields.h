// Converting fields that are given one by one, and not in records.
#ifndef WF_IO_RAW_FIELDS_H
#define WF_IO_RAW_FIELDS_H

#include "io/format.h"

// A column's fields, for a batch. A vector has each row's whole text, or a number that stands for
// its digits. Bags, or the rows of a matrix, have the field's values already apart.
typedef struct {
    const char *reader; // names the fields in messages
    const wf_schema *schema;
    const wf_column *column;
    const wf_value *const *values; // for each of the column's fields; NULL for one that is empty
    size_t rows;
} wf_raw_fields;

// Makes the column's output, whose dtype is set. It uses `scratch`'s data, offsets and extra.
wf_error *wf_raw_fields_convert(const wf_raw_fields *fields, wf_value *output, wf_storage *storage,
                                wf_storage *scratch);

#endif
