// Reading data through weft.h, with results as text that a test can compare.
#ifndef WF_TESTS_IO_READING_H
#define WF_TESTS_IO_READING_H

#include "api/weft.h"
#include "base/text.h"
#include "tests/test.h"

// In `columns` and `attrs`, ' stands for ".
typedef struct {
    const char *columns;    // the list's members
    const char *attrs;      // more of the node's attributes, or NULL
    const char *data;       // if not NULL, written to the file "a"
    const char *fetch;      // column names, separated by spaces; NULL for all
    const char *files[4];   // by default, "a"
    const char *records[4]; // if there are any, they are fed in place of the files
    const char *format;     // by default, csv
    int64_t epochs, max_bad_rows;
    bool in_order;
    const char *pipe_command;

    weft_session *session;
    weft_context *context;
    weft_call *call;
    size_t fetch_count;
    char notices[1024]; // a line each
} reading;

// Fails if the graph does. Free the reading either way.
weft_error *reading_start(reading *r);
void reading_free(reading *r);

// Appends the next batch, if there is one. Cells are separated by " ", a bag's entries by "+", and
// rows end with ";". An empty bag is "-", a weight follows "*", and a string is in <>. Shared
// columns have "^" past their last row.
weft_error *reading_next(reading *r, wf_text *out, bool *ended);

// Reads every batch, and frees the reading. `*rows` is for wf_free.
weft_error *reading_all(reading *r, const char *between_batches, char **rows);

// Batches are separated by "|". Where reading must then fail, "!" and a part of the message follow.
void reading_check(const char *file, int line, reading *r, const char *want);
#define CHECK_READS(want, ...)                                                                     \
    reading_check(__FILE__, __LINE__, &(reading){.columns = __VA_ARGS__}, want)

#endif
