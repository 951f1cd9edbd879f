// Which cell of a file's rows holds each field that a run needs.
#ifndef WF_IO_PLACEMENT_H
#define WF_IO_PLACEMENT_H

#include "io/columns.h"
#include "io/records.h"

// Fills `cell_of`. It and `needs` have an item for each field, and `wanted` one for each column. An
// error names the place: the header, or else `record`, the first to be parsed with its layout.
wf_error *wf_place_fields(const wf_columns *columns, const bool *wanted, const uint8_t *needs,
                          const wf_record *record, int32_t *cell_of);

#endif
