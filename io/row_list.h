// Rows of floats with an id each, and their text form: on each line an id, then the row's values.
#ifndef WF_IO_ROW_LIST_H
#define WF_IO_ROW_LIST_H

#include "base/text.h"
#include "base/value.h"

typedef struct {
    wf_value ids; // a dense vector of integers, ids or id128s
    const float *values;
    size_t dim;
    const size_t *lines; // each row's line in its file, or NULL
    wf_storage storage;  // what these point to, if the list owns them
} wf_row_list;

// Turns a line's first cell into an id.
typedef struct {
    wf_error *(*read)(const void *context, wf_string text, uint64_t *id);
    const void *context;
} wf_key_reader;

// Fills a list whose `dim` and whose ids' dtype are set. Without `keys`, the first cell is an id
// in decimal, or HIGH:LOW. Free the list's storage even after a failure.
wf_error *wf_row_list_read(wf_row_list *list, const char *path, const wf_key_reader *keys);

// Writes rows that read back exactly. The ids are of dtype id or id128.
void wf_row_list_write(const wf_row_list *list, wf_text *out);

// Fails on a repeated id, a value that is not finite or, unless `id_limit` is SIZE_MAX, an id that
// is not below it. `path` names the rows' file, or is NULL.
wf_error *wf_row_list_check(const wf_row_list *list, size_t id_limit, const char *path);

#endif
