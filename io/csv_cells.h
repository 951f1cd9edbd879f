// Cutting a csv record into cells.
#ifndef WF_IO_CSV_CELLS_H
#define WF_IO_CSV_CELLS_H

#include "io/row.h"

// Walks over a record's cells without copying them.
typedef struct {
    const char *at, *end; // `at` is NULL after the last cell
    char delimiter;
    wf_string cell;    // without its padding or outer quotes
    bool quoted;       // so its quotes are still doubled
    const char *fault; // what is wrong with the cell, or NULL
} wf_csv_walk;

wf_csv_walk wf_csv_walk_start(wf_string record, char delimiter);
// Moves to the next cell, if there is one.
bool wf_csv_walk_next(wf_csv_walk *walk);

typedef struct {
    char delimiter;
    size_t most;      // cells past this many are only counted
    uint32_t *starts; // room for most + WF_SPARE_STARTS
    char *copy;       // room for the record and WF_RECORD_SLACK, to unquote or trim it in
} wf_csv_splitter;

// WF_RECORD_SLACK bytes must be readable after the record.
wf_error *wf_csv_split(const wf_csv_splitter *splitter, wf_string record, wf_cells *cells,
                       size_t *count);

#endif
