// A session's variables and tables, seen alike as rows. A variable's rows are its first axis.
#ifndef WF_API_WEIGHTS_H
#define WF_API_WEIGHTS_H

#include "io/row_list.h"
#include "runtime/session.h"

typedef struct {
    wf_session *session;
    const wf_node *node;
    bool is_table;
    size_t dim;
    size_t id_limit; // the ids are those below this or, for a hash table, SIZE_MAX
    wf_dtype key;    // id or id128
} wf_weights;

enum { WF_A_VARIABLE = 1, WF_A_TABLE = 2 };

// `kinds` are those of the above that will do.
wf_error *wf_weights_find(wf_session *session, const char *name, unsigned kinds,
                          wf_weights *weights);

// For use inside wf_session_look. `found` has an item for each id.
wf_error *wf_weights_list_ids(const wf_weights *weights, wf_value *ids, wf_storage *storage);
wf_error *wf_weights_read(const wf_weights *weights, const wf_value *ids, float *rows, bool *found);

// Checks the rows, and sets all of them or none. `path` names their file, or is NULL.
wf_error *wf_weights_write(const wf_weights *weights, const wf_row_list *rows, const char *path);

// The same for a tensor: with `ids`, a row for each, and with NULL, the whole of an array.
wf_error *wf_weights_write_tensor(const wf_weights *weights, const wf_value *ids,
                                  const wf_value *tensor, const char *path);

#endif
