// Feeds: what a caller gives each run, in place of an output or as a raw field of a reader.
#ifndef WF_GRAPH_FEED_H
#define WF_GRAPH_FEED_H

#include "graph/node.h"

#define WF_SHARED_PREFIX "shared "

typedef struct wf_feed {
    wf_port port;       // the user's output or, for a field, its reader
    const char *field;  // as the graph spells it; NULL for an output
    size_t field_index; // among the reader's
    bool shared;        // it has one row, which stands for each row of the other feeds
    size_t rows_like;   // 1 plus the index of an earlier feed with as many rows; 0 for none
    // What errors about the value blame: a copy of the fed node that also names the feed.
    const wf_node *node;
} wf_feed;

// As a caller writes it, such as "shared log[user]".
wf_phrase wf_feed_name(const wf_feed *feed);

// Sets feed->node.
wf_error *wf_feed_label(wf_feed *feed, wf_arena *arena);

// That of a field is its text's, though it takes others too.
wf_type wf_feed_type(const wf_feed *feed);

// Whether a value of this type has a batch's rows along its first axis.
static inline bool wf_type_has_rows(const wf_type *type) {
    return type->kind <= WF_SPARSE && type->shape.rank > 0 && type->shape.dims[0] == WF_RUNTIME_DIM;
}

// Checks the type of a value that is given for the feed.
wf_error *wf_feed_check(const wf_feed *feed, const wf_type *given);

#endif
