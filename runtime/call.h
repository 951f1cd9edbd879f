// A call: a plan bound to a context, with the memory to run it again and again.
#ifndef WF_RUNTIME_CALL_H
#define WF_RUNTIME_CALL_H

#include "runtime/context.h"
#include "runtime/destination.h"
#include "runtime/executor.h"

typedef struct {
    wf_context *context;
    const wf_plan *plan;
    wf_environment env;
    wf_frame frame;
    wf_executor executor;
    wf_stream **streams; // for each of the plan's sources
    wf_ahead ahead;
    const wf_run *reader; // a node that may end the data, and stands in if there is no source
    size_t rows;          // of the first source, in the last run, without those skipped
    uint64_t all_rows;    // the same for all ranks together
    wf_mail standings;    // where their sources stand
    bool sits_out;        // of the run under way
    size_t *feed_rows;    // of each feed, as it was last given
    const wf_destination *destinations; // for each fetch; NULL unless the owner sets it
    bool fitted;
    uint64_t folded;      // the session's generation when the folded steps ran; 0 before that
    wf_run_record record; // of the run under way, while the session is watched
} wf_call;

// The call must not move afterwards. A zeroed call, or one whose init failed, is safe to free.
wf_error *wf_call_init(wf_call *call, wf_context *context, const wf_request *request);
void wf_call_free(wf_call *call);

// Whether anything can end the call's runs.
static inline bool wf_call_reads_data(const wf_call *call) {
    return call->plan->stages[WF_STAGE_SOURCE].count > 0 || call->reader;
}

// Where the call's first source stands. Without a source, it never ends and has no rows.
typedef struct {
    bool ended; // any of its sources has
    size_t rows;
    int64_t epoch;
    double progress; // as in wf_batch
    bool sits_out;   // only other ranks have a batch, so this one runs without rows
} wf_position;

// Waits for the batches of the next run, and describes them.
wf_error *wf_call_peek(wf_call *call, wf_position *position);

// Does now what only the first run would have to do. It takes no lock, so the session is read-only.
wf_error *wf_call_warm(wf_call *call);

// Checks a value against the `index`th feed's type, and keeps the view for the next run.
// Feeds are given in order.
wf_error *wf_call_feed(wf_call *call, size_t index, const wf_value *value);

// Runs and commits, unless the data has ended. Every feed must have been given.
wf_error *wf_call_run(wf_call *call, bool *ended);

static inline uint64_t wf_call_result_rows(const wf_call *call) {
    return call->context->options.gathers ? call->all_rows : call->rows;
}

static inline const wf_value *wf_call_result(const wf_call *call, size_t fetch) {
    return &call->frame.values[wf_plan_value(call->plan, call->plan->program.fetches[fetch])];
}

#endif
