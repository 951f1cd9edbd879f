// A few `read` nodes for each format, which between them use most attributes.
#ifndef WF_TESTS_FUZZ_READERS_H
#define WF_TESTS_FUZZ_READERS_H

#include "tests/fuzz/target.h"

enum { READER_FORMATS = 7, READERS_A_FORMAT = 3, READER_MOST_COLUMNS = 8 };

size_t reader_find_format(const char *name);
bool reader_has_groups(size_t format, size_t node);
// Its one node reads the file "data". Sessions are kept from input to input, which also shows that
// a bad one leaves them usable.
weft_session *reader_session(size_t format, size_t node, bool small_batches);

typedef struct {
    char names[READER_MOST_COLUMNS][32];
    const char *fetches[READER_MOST_COLUMNS];
    size_t count;
} reader_columns;

void reader_list_columns(const weft_graph *graph, reader_columns *columns);

typedef struct {
    const char *const *names;
    const weft_value *values;
    size_t count;
} reader_feeds;

typedef struct {
    uint64_t hashes[READER_MOST_COLUMNS];
    int64_t rows;
} reader_outcome;

// Fetches every column, for all of the file.
wf_error *reader_read_file(weft_session *session, int64_t max_bad_rows, reader_outcome *outcome);
// Likewise for one batch that is fed.
wf_error *reader_run(weft_session *session, const reader_feeds *feeds);

#endif
