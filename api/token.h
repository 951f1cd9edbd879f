// The ids that a graph's `read` columns make of a field's text.
#ifndef WF_API_TOKEN_H
#define WF_API_TOKEN_H

#include "graph/graph.h"
#include "io/columns.h"

typedef struct {
    const wf_column *column;
    uint64_t seed;
} wf_token_field;

// `name` is FIELD or COLUMN:FIELD. `field` is set only on success.
wf_error *wf_token_field_find(const wf_graph *graph, const char *name, wf_token_field *field);

// A wf_key_reader's function, whose context is a wf_token_field.
wf_error *wf_token_field_read(const void *context, wf_string text, uint64_t *id);

#endif
