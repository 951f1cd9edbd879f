// Sources: ops that yield one batch a run until they end.
//
// A source's hooks only fetch batches, in order, on a thread of their own, where they may block.
// Whatever can be done to one batch alone, such as parsing it, belongs in an ordinary pure op
// downstream, which the runtime runs ahead for several batches at once.
#ifndef WF_RUNTIME_SOURCE_H
#define WF_RUNTIME_SOURCE_H

#include <stdint.h>

#include "base/clock.h"
#include "base/text.h"
#include "graph/op.h"
#include "io/position.h"

// How a context reads its sources.
typedef struct {
    wf_strings files;         // if there are any, these replace the node's; "-" is standard input
    int64_t epochs;           // if not 0, replaces `repeat` with passes that no batch crosses
    bool in_order;            // every record exactly once, in order, whatever the node says
    bool fitting;             // another pass over the same data will follow
    const char *pipe_command; // or NULL
    uint64_t seed;
    size_t rank, ranks;     // it reads this share of each batch, if there are several ranks
    bool has_other_sources; // whose rows may have to line up with its own
} wf_source_options;

// Batches are recycled, so their storage soon stops growing.
typedef struct {
    wf_value value;               // the source's output
    wf_storage storage;           // what `value` views
    size_t rows;                  // 0 once the source has ended
    bool is_empty;                // there are no rows, and yet it has not
    size_t bytes;                 // its size, by which the queue is bounded
    int64_t epoch;                // that of its first record, from 0
    double progress;              // the share of all epochs done after it, or -1 if that is unknown
    wf_text notices;              // lines for the user, delivered when the batch is; starts empty
    wf_dataset_position position; // after it, if the source resumes
    wf_piece_marks marks;         // the same, if its data is divided
    wf_interval making;           // when the source's thread was busy with it; the stream sets this
} wf_batch;

// `node` is the lowered node whose op has this definition.
struct wf_source_def {
    // The state of the user's node starts with a wf_source_position, where training leaves that of
    // each batch it commits.
    bool resumes;
    // Must not wait for a pipe. `options` outlives the cursor. `start` is a position to go on from,
    // or NULL. A cursor that is set is closed even after a failure.
    wf_error *(*open)(const wf_node *node, const wf_source_options *options,
                      const wf_source_position *start, void **cursor);
    // Of what is known of the data without reading it, in which ranks must agree. May be NULL.
    uint64_t (*fingerprint)(const void *cursor);
    // Not called again after the end or a failure, which is reported at this batch.
    wf_error *(*next)(void *cursor, wf_batch *batch);
    // Makes a `next` that is blocked on another thread, or any later one, return soon.
    void (*interrupt)(void *cursor);
    // What batches point to in the cursor stays valid until this.
    void (*close)(void *cursor);
    // A batch without rows, for the runs in which only other ranks have any.
    wf_value (*no_rows)(const wf_node *node);
    // How many batches to read ahead; 0 or NULL leaves it to the runtime.
    size_t (*prefetch)(const wf_node *node);
    // Puts the file and line of one of the batch's rows, after `lead`, before the error's message.
    wf_error *(*blame_row)(const wf_batch *batch, size_t row, const char *lead, wf_error *error);
};

#endif
