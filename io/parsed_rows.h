// Parsed rows kept in memory, so that later epochs copy them instead of parsing them again.
//
// Whichever thread first parses a record publishes the result in the record's slot. Rows can then
// be put together in any order, so this works with any shuffle.
#ifndef WF_IO_PARSED_ROWS_H
#define WF_IO_PARSED_ROWS_H

#include "io/parse.h"

// A zeroed struct is empty.
struct wf_parsed_slot {
    _Atomic(const struct wf_parsed_row *) row;
};

// Free all of a store's slots together, once nothing parses its records.
void wf_parsed_slot_free(wf_parsed_slot *slot);

// Both work on the first `count` outputs. Rows serve only the `wanted` array that they were parsed
// for, which outlives them.

// Sets the outputs, and `*found`, if every record has its row. Strings point into the kept rows.
wf_error *wf_parsed_rows_fetch(const wf_records *records, const wf_parse_outputs *outputs,
                               size_t count, bool *found);
// Keeps a copy of the outputs, if records have empty slots and the outputs have a row for each.
wf_error *wf_parsed_rows_keep(const wf_records *records, const wf_parse_outputs *outputs,
                              size_t count);

#endif
