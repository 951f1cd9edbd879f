// Read-ahead: running a plan's WF_STAGE_AHEAD steps (parsing, hashing, deduplicating) in the
// background, for the batches that its next runs will use.
#ifndef WF_RUNTIME_AHEAD_H
#define WF_RUNTIME_AHEAD_H

#include "runtime/frame.h"
#include "runtime/stream.h"
#include "runtime/threads/pool.h"

// A zeroed struct is empty.
typedef struct wf_ahead {
    wf_pool *pool;
    wf_frame *frame;     // the call's
    wf_stream **streams; // for each of the plan's sources
    wf_environment env;
    struct wf_ahead_slot *slots; // a ring, one for each batch under way
    size_t slot_count, first, queued;
    size_t depth;        // how many to keep queued; it grows while nothing is thrown away
    uint64_t sent_early; // the batches whose joint steps were taken in the run before theirs
    uint64_t idle;       // the nanoseconds of the last take in which the caller found no task
} wf_ahead;

// How many batches a pool of this many threads works on at once.
size_t wf_ahead_most_batches(size_t threads);

// `frame` and `streams` outlive it. The frame's folded steps must have run before the first take.
wf_error *wf_ahead_init(wf_ahead *ahead, wf_pool *pool, wf_frame *frame, wf_stream **streams,
                        const wf_environment *env, bool skips_bad_rows);
void wf_ahead_free(wf_ahead *ahead);

// Puts the values for the streams' head batches, which must be there, in the call's frame. They are
// valid until the next take.
wf_error *wf_ahead_take(wf_ahead *ahead, wf_bad_rows **skipped);

// In a group, joint steps such as sending a batch's ids must be taken by all ranks at once. During
// a run, this takes those of the next batch if every rank has that ready; otherwise its own take
// does. `ahead` is NULL on a rank that sits the run out.
wf_error *wf_ahead_send(wf_ahead *ahead, wf_group *group);
// Such a rank calls this in place of a take, once the frame has the sources' empty values.
wf_error *wf_ahead_sit_out(wf_frame *frame, wf_group *group);

// Where the batches last taken were worked on.
const wf_frame *wf_ahead_taken(const wf_ahead *ahead);

// Moves the streams past the batches last taken.
void wf_ahead_advance(wf_ahead *ahead);

// Throws away the work under way, so that the streams may move without it.
void wf_ahead_discard(wf_ahead *ahead);

#endif
