#include "runtime/stream.h"

#include "runtime/threads/thread.h"

enum { MOST_QUEUED_BYTES = 64 << 20, MOST_QUEUED_BATCHES = 4096 };

struct wf_stream {
    const wf_node *node;
    void *cursor;
    pthread_t thread;
    bool started;
    wf_batch *ring;
    size_t capacity;
    wf_cancel *cancel; // where the context's thread sleeps
    uint64_t steps;    // that were trained, with those before its start

    pthread_mutex_t mutex; // guards the rest
    pthread_cond_t drained;
    size_t head, count, bytes;
    bool ended, closing;
    bool awaited;    // the context's thread wants waking for the next batch
    wf_error *error; // why it ended, if it failed
};

// Whether the queue is above 1/`part` of either limit. There is always room for a second batch.
static bool is_fuller_than(const wf_stream *stream, size_t part) {
    return stream->count > (stream->capacity - 1) / part ||
           (stream->count > 1 && stream->bytes > MOST_QUEUED_BYTES / part);
}

// The batch to fill next, or NULL if the stream is closing.
static wf_batch *wait_for_room(wf_stream *stream) {
    pthread_mutex_lock(&stream->mutex);
    while (is_fuller_than(stream, 1) && !stream->closing)
        pthread_cond_wait(&stream->drained, &stream->mutex);
    wf_batch *batch = &stream->ring[(stream->head + stream->count) % stream->capacity];
    bool closing = stream->closing;
    pthread_mutex_unlock(&stream->mutex);
    return closing ? NULL : batch;
}

// Returns whether the source goes on.
static bool produce(wf_stream *stream, wf_batch *batch) {
    wf_text_free(&batch->notices);
    batch->rows = 0;
    batch->is_empty = false;
    batch->making.begin = wf_clock_nanoseconds();
    wf_error *error = stream->node->op->source->next(stream->cursor, batch);
    batch->making.end = wf_clock_nanoseconds();
    bool ended = error || (batch->rows == 0 && !batch->is_empty);
    pthread_mutex_lock(&stream->mutex);
    stream->error = error;
    stream->ended = ended;
    stream->count += !ended;
    stream->bytes += ended ? 0 : batch->bytes;
    bool awaited = stream->awaited;
    stream->awaited = false;
    pthread_mutex_unlock(&stream->mutex);
    if (awaited)
        wf_cancel_wake(stream->cancel);
    return !ended;
}

static void *read_batches(void *stream) {
    wf_float_mode_enter();
    wf_batch *batch = wait_for_room(stream);
    while (batch && produce(stream, batch))
        batch = wait_for_room(stream);
    return NULL;
}

static wf_error *start_reading(wf_stream *stream, const wf_source_options *options,
                               const wf_source_position *start) {
    WF_TRY(WF_NEW(&stream->ring, stream->capacity));
    WF_TRY(stream->node->op->source->open(stream->node, options, start, &stream->cursor));
    WF_TRY(wf_thread_start(&stream->thread, "weft-source", read_batches, stream));
    stream->started = true;
    return NULL;
}

wf_error *wf_stream_open(const wf_node *node, const wf_source_options *options, size_t capacity,
                         const wf_source_position *start, wf_cancel *cancel, wf_stream **stream) {
    const wf_source_def *source = node->op->source;
    size_t prefetch = source->prefetch ? source->prefetch(node) : 0;
    WF_TRY(WF_NEW(stream, 1));
    **stream =
        (wf_stream){.node = node,
                    .capacity = WF_MIN(prefetch ? prefetch + 1 : capacity, MOST_QUEUED_BATCHES),
                    .cancel = cancel,
                    .steps = start ? start->whole.batches : 0,
                    .mutex = PTHREAD_MUTEX_INITIALIZER,
                    .drained = PTHREAD_COND_INITIALIZER};
    wf_error *error = start_reading(*stream, options, start);
    if (error) {
        wf_stream_close(*stream);
        *stream = NULL;
    }
    return wf_node_blame_run(node, error);
}

static void stop(wf_stream *stream) {
    pthread_mutex_lock(&stream->mutex);
    stream->closing = true;
    pthread_cond_signal(&stream->drained);
    pthread_mutex_unlock(&stream->mutex);
    if (stream->node->op->source->interrupt)
        stream->node->op->source->interrupt(stream->cursor);
    pthread_join(stream->thread, NULL);
}

void wf_stream_close(wf_stream *stream) {
    if (!stream)
        return;
    if (stream->started)
        stop(stream);
    if (stream->cursor)
        stream->node->op->source->close(stream->cursor);
    for (size_t i = 0; stream->ring && i < stream->capacity; i++) {
        wf_storage_free(&stream->ring[i].storage);
        wf_text_free(&stream->ring[i].notices);
        wf_buffer_free(&stream->ring[i].marks.items);
    }
    wf_error_free(stream->error);
    wf_free(stream->ring);
    wf_free(stream);
}

wf_error *wf_stream_head(wf_stream *stream, wf_batch **batch) {
    pthread_mutex_lock(&stream->mutex);
    while (stream->count == 0 && !stream->ended) {
        stream->awaited = true;
        pthread_mutex_unlock(&stream->mutex);
        WF_TRY(wf_cancel_sleep(stream->cancel));
        pthread_mutex_lock(&stream->mutex);
    }
    *batch = stream->count ? &stream->ring[stream->head] : NULL;
    const wf_error *error = *batch ? NULL : stream->error;
    pthread_mutex_unlock(&stream->mutex);
    return error ? wf_node_blame_run(stream->node, wf_error_copy(error)) : NULL;
}

size_t wf_stream_queued(wf_stream *stream) {
    pthread_mutex_lock(&stream->mutex);
    size_t count = stream->count;
    pthread_mutex_unlock(&stream->mutex);
    return count;
}

wf_batch *wf_stream_peek(wf_stream *stream, size_t distance) {
    bool there = distance < wf_stream_queued(stream);
    return there ? &stream->ring[(stream->head + distance) % stream->capacity] : NULL;
}

wf_batch *wf_stream_end(wf_stream *stream) {
    return &stream->ring[stream->head];
}

uint64_t wf_stream_fingerprint(const wf_stream *stream) {
    const wf_source_def *source = stream->node->op->source;
    return source->fingerprint ? source->fingerprint(stream->cursor) : 0;
}

// Marks change places with the batch's, since nothing may fail here.
void wf_stream_remember(wf_stream *stream, bool took_head, wf_source_position *position) {
    wf_batch *head = &stream->ring[stream->head];
    wf_piece_marks earlier = position->marks;
    stream->steps++;
    if (head->marks.is_divided)
        position->whole = (wf_dataset_position){.batches = stream->steps,
                                                .fingerprint = head->position.fingerprint};
    else if (took_head)
        position->whole = head->position;
    if (took_head) {
        position->marks = head->marks;
        head->marks.items = earlier.items;
    } else if (stream->steps == 1) { // Any marks are from other training.
        position->marks = (wf_piece_marks){head->marks.is_divided, earlier.items, 0};
    }
}

void wf_stream_advance(wf_stream *stream) {
    pthread_mutex_lock(&stream->mutex);
    stream->bytes -= stream->ring[stream->head].bytes;
    stream->head = (stream->head + 1) % stream->capacity;
    stream->count--;
    // Waking the reader takes a core from a worker, so it is done once for many batches.
    if (!is_fuller_than(stream, 2))
        pthread_cond_signal(&stream->drained);
    pthread_mutex_unlock(&stream->mutex);
}
