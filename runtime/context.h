// A context: where one caller's sources stand, and its ops' local state. For one thread at a time.
#ifndef WF_RUNTIME_CONTEXT_H
#define WF_RUNTIME_CONTEXT_H

#include "runtime/ahead.h"
#include "runtime/session.h"

typedef struct {
    wf_source_options sources; // its texts are copied, and the seed is the session's
    int64_t max_bad_rows;
    bool resume;
    bool gathers; // all ranks' rows, in the results of the calls that users prepare
    void (*on_notice)(const char *message, void *user);
    void *user;
} wf_context_options;

typedef struct {
    wf_session *session;
    wf_context_options options;
    wf_arena arena;
    wf_cancel own_cancel;
    wf_cancel *cancel; // its own, unless it works for another context and is given that one's
    // Both are indexed by the graph's nodes, and filled as calls come to need them.
    void **locals;
    wf_stream **streams;
    int64_t bad_rows, bad_rows_epoch; // how many have been skipped, and in which epoch
    int64_t resumed_batches;          // those before the position that a source went on from
    wf_ahead *reading; // the one call's that may have work under way on the streams' batches
} wf_context;

// The context must not move afterwards. A zeroed one, or one whose init failed, is safe to free.
// Free its calls first.
wf_error *wf_context_init(wf_context *context, wf_session *session,
                          const wf_context_options *options);
void wf_context_free(wf_context *context);

// Makes the local state of a user's node, unless it exists.
wf_error *wf_context_require_local(wf_context *context, const wf_node *node);
// Starts it afresh, in place.
wf_error *wf_context_restart_local(wf_context *context, const wf_node *node);

// The stream of a lowered source node, opened on first use.
wf_error *wf_context_stream(wf_context *context, const wf_node *source, wf_stream **stream);

// Hands a batch's notices to the caller, once.
void wf_context_deliver_notices(const wf_context *context, wf_batch *batch);

// Fails if the rows skipped in a batch would make too many for the passes that it is from, after
// the `earlier` ones that lower ranks skip in the same run.
wf_error *wf_context_check_bad_rows(const wf_context *context, const wf_batch *batch,
                                    const wf_bad_rows *bad, size_t earlier);
// Counts them, once the batch's run has succeeded, and gives a notice of each in the first pass.
void wf_context_count_bad_rows(wf_context *context, int64_t epoch, wf_bad_rows *bad,
                               size_t on_other_ranks);

#endif
