// A source being read: a thread that fetches its batches into a bounded queue.
// All of these functions are for the one thread that uses the stream's context.
#ifndef WF_RUNTIME_STREAM_H
#define WF_RUNTIME_STREAM_H

#include "runtime/cancel.h"
#include "runtime/source.h"

typedef struct wf_stream wf_stream;

// `node`, `options` and `cancel` outlive the stream. It holds `capacity` batches, unless the node
// says. `start` is a position to go on from, or NULL.
wf_error *wf_stream_open(const wf_node *node, const wf_source_options *options, size_t capacity,
                         const wf_source_position *start, wf_cancel *cancel, wf_stream **stream);
void wf_stream_close(wf_stream *stream);

// Waits for the batch at the head of the queue. It is NULL if the source has ended or failed.
// A wait that is cancelled leaves the source reading.
wf_error *wf_stream_head(wf_stream *stream, wf_batch **batch);

// The batch `distance` places after the head, or NULL if it is not there yet.
wf_batch *wf_stream_peek(wf_stream *stream, size_t distance);
// How many batches have arrived, with the head.
size_t wf_stream_queued(wf_stream *stream);

// Once the head is NULL: the batch that found the end. It has no rows, but may have notices.
wf_batch *wf_stream_end(wf_stream *stream);

// 0 if the source has none.
uint64_t wf_stream_fingerprint(const wf_stream *stream);

// For a step that is being committed: brings a model's position up to date. `took_head` is false if
// only other ranks had a batch for it.
void wf_stream_remember(wf_stream *stream, bool took_head, wf_source_position *position);

// Drops the head, whose memory is then reused.
void wf_stream_advance(wf_stream *stream);

#endif
