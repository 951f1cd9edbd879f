// Choosing how ranks share a list of files: by pieces, or by rows of batches that all of them read.
#ifndef WF_IO_DIVISION_H
#define WF_IO_DIVISION_H

#include "io/pieces.h"
#include "io/position.h"

typedef enum { WF_DIVIDE_AUTO, WF_DIVIDE_ROWS, WF_DIVIDE_FILES, WF_DIVIDE_BYTES } wf_divide;

// In the enum's order, ending with NULL.
extern const char *const wf_divide_names[];

typedef struct {
    wf_divide divide;
    int64_t range_bytes;
    size_t ranks;
    const wf_dataset_options *dataset;
    const wf_source_position *start; // or NULL
    bool prefers_order;              // if there is one file
    bool needs_order;                // the rows must be those of one process
} wf_division;

// Leaves `pieces->set` NULL if the ranks are to share rows.
wf_error *wf_divide_files(wf_file_set *set, const wf_division *division, wf_pieces *pieces);

#endif
