#include "runtime/context.h"

#include <inttypes.h>
#include <string.h>

#include "base/utf8.h"
#include "graph/paths.h"
#include "runtime/ranks/replicas.h"

static wf_error *check_one_reader(const wf_graph *graph) {
    size_t readers = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        readers += (graph->nodes[i]->op->flags & WF_OP_READS_FILES) != 0;
    if (readers == 1)
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT,
                   "data files replace those of a graph's one read node, but %s has %zu",
                   graph->file, readers);
}

static size_t count_sources(const wf_graph *graph) {
    size_t sources = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        sources += (graph->nodes[i]->op->flags & WF_OP_BATCHES) && !graph->nodes[i]->input_count;
    return sources;
}

wf_error *wf_context_init(wf_context *context, wf_session *session,
                          const wf_context_options *options) {
    *context =
        (wf_context){.session = session, .options = *options, .cancel = &context->own_cancel};
    wf_cancel_init(context->cancel);
    context->options.sources.seed = session->env.seed;
    context->options.sources.rank = wf_group_rank(session->env.group);
    context->options.sources.ranks = wf_group_size(session->env.group);
    context->options.sources.has_other_sources = count_sources(session->graph) > 1;
    if (options->sources.files.count)
        WF_TRY(check_one_reader(session->graph));
    WF_TRY(wf_strings_copy(&context->arena, &context->options.sources.files));
    if (options->sources.pipe_command)
        WF_TRY(wf_arena_format(&context->arena, &context->options.sources.pipe_command, "%s",
                               options->sources.pipe_command));
    WF_TRY(WF_ARENA_NEW(&context->arena, &context->locals, session->graph->node_count));
    return WF_ARENA_NEW(&context->arena, &context->streams, session->graph->node_count);
}

void wf_context_free(wf_context *context) {
    for (size_t i = 0; context->streams && i < context->session->graph->node_count; i++) {
        wf_stream_close(context->streams[i]);
        wf_state_free(context->session->graph->nodes[i]->op->local, context->locals[i]);
    }
    if (context->cancel)
        wf_cancel_destroy(&context->own_cancel);
    wf_arena_free(&context->arena);
    *context = (wf_context){0};
}

wf_error *wf_context_require_local(wf_context *context, const wf_node *node) {
    void **local = &context->locals[node->index];
    if (!node->op->local || *local)
        return NULL;
    wf_error *error = wf_state_create(node->op->local, node, &context->session->env, NULL, local);
    if (error) {
        wf_state_free(node->op->local, *local);
        *local = NULL;
    }
    return error;
}

wf_error *wf_context_restart_local(wf_context *context, const wf_node *node) {
    const wf_state_def *def = node->op->local;
    void *fresh = NULL;
    wf_error *error = wf_state_create(def, node, &context->session->env, NULL, &fresh);
    // Swapping the contents keeps the address, which prepared calls hold.
    char *old_bytes = context->locals[node->index];
    char *new_bytes = fresh;
    for (size_t i = 0; !error && i < def->size; i++) {
        char byte = old_bytes[i];
        old_bytes[i] = new_bytes[i];
        new_bytes[i] = byte;
    }
    wf_state_free(def, fresh);
    return error;
}

static wf_error *open_stream(wf_context *context, const wf_node *source, wf_stream **stream) {
    enum { SPARE_BATCHES = 8 };
    wf_session *session = context->session;
    if (!context->options.sources.files.count)
        WF_TRY(wf_node_blame(source, wf_graph_check_paths(session->graph, source->origin)));
    // A stream refills when it is half empty, and read-ahead must not run dry before that.
    size_t capacity = 2 * wf_ahead_most_batches(wf_pool_threads(session->pool)) + SPARE_BATCHES;
    if (!context->options.resume || !source->op->source->resumes)
        return wf_stream_open(source, &context->options.sources, capacity, NULL, context->cancel,
                              stream);
    pthread_rwlock_rdlock(&session->reading);
    const wf_source_position *start = session->states[source->origin->index];
    context->resumed_batches = (int64_t)(start->whole.batches & INT64_MAX);
    wf_error *error =
        wf_stream_open(source, &context->options.sources, capacity, start, context->cancel, stream);
    pthread_rwlock_unlock(&session->reading);
    return error;
}

static wf_error *check_same_data(wf_group *group, const wf_node *source, const wf_stream *stream) {
    size_t other = 0;
    WF_TRY(wf_replicas_compare(group, "opening the data", wf_stream_fingerprint(stream), &other));
    if (!other)
        return NULL;
    return wf_node_blame_run(source,
                             wf_fail(WF_BAD_DATA,
                                     "all ranks must be given the same files, but their number or "
                                     "sizes differ between ranks 0 and %zu",
                                     other));
}

static wf_error *open_with_others(wf_context *context, const wf_node *source, wf_stream **stream) {
    wf_group *group = context->session->env.group;
    WF_TRY(open_stream(context, source, stream));
    wf_error *error = group ? check_same_data(group, source, *stream) : NULL;
    if (error) {
        wf_stream_close(*stream);
        *stream = NULL;
    }
    return error;
}

wf_error *wf_context_stream(wf_context *context, const wf_node *source, wf_stream **stream) {
    wf_stream **own = &context->streams[source->origin->index];
    if (!*own)
        WF_TRY(open_with_others(context, source, own));
    *stream = *own;
    return NULL;
}

static void deliver_lines(const wf_context *context, wf_text *lines) {
    char *rest = NULL;
    char *line = lines->size ? strtok_r(lines->bytes, "\n", &rest) : NULL;
    for (; line && context->options.on_notice; line = strtok_r(NULL, "\n", &rest)) {
        wf_utf8_sanitize(line, strlen(line));
        context->options.on_notice(line, context->options.user);
    }
    wf_text_free(lines);
}

void wf_context_deliver_notices(const wf_context *context, wf_batch *batch) {
    deliver_lines(context, &batch->notices);
}

static int64_t bad_rows_before(const wf_context *context, int64_t epoch) {
    return epoch == context->bad_rows_epoch ? context->bad_rows : 0;
}

wf_error *wf_context_check_bad_rows(const wf_context *context, const wf_batch *batch,
                                    const wf_bad_rows *bad, size_t earlier) {
    int64_t passes = WF_MAX((int64_t)batch->position.epoch - batch->epoch, 0) + 1;
    int64_t allowed = WF_MIN(context->options.max_bad_rows, INT64_MAX / passes) * passes;
    int64_t room = WF_MAX(allowed - bad_rows_before(context, batch->epoch) - (int64_t)earlier, 0);
    if ((int64_t)bad->count <= room)
        return NULL;
    const char *line = bad->messages.bytes;
    for (; room > 0; room--)
        line += strcspn(line, "\n") + 1;
    return wf_fail(WF_BAD_DATA, "%.*s; that is one bad row more than the %" PRId64 " allowed",
                   (int)strcspn(line, "\n"), line, context->options.max_bad_rows);
}

void wf_context_count_bad_rows(wf_context *context, int64_t epoch, wf_bad_rows *bad,
                               size_t on_other_ranks) {
    context->bad_rows = bad_rows_before(context, epoch) + (int64_t)(bad->count + on_other_ranks);
    context->bad_rows_epoch = epoch;
    if (epoch == 0)
        deliver_lines(context, &bad->messages);
}
