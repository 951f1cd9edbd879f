// Counting tokens exactly, to fit a vocabulary.
#ifndef WF_BACKENDS_CPU_CENSUS_H
#define WF_BACKENDS_CPU_CENSUS_H

#include "backends/cpu/dictionary.h"

typedef struct {
    wf_element token; // set by wf_census_rank
    uint64_t count;
    uint64_t rows, last_row; // that hold the token
} wf_tally;

// Start with {.tokens.keys.dtype = ...}.
typedef struct {
    wf_dictionary tokens;
    wf_tally *tallies; // one for each token
    size_t capacity;
    uint64_t rows; // the caller adds 1 at the start of each
} wf_census;

wf_error *wf_census_count(wf_census *census, wf_element token);
// Ends the counting, and sorts the tallies by count and then by token, both descending.
void wf_census_rank(wf_census *census);
// Leaves it empty, and ready to count again.
void wf_census_free(wf_census *census);

#endif
