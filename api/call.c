// Contexts, and the calls that they own.
#include "api/internal.h"

struct weft_call {
    wf_call call;
    weft_context *owner;
    weft_call *next;
    wf_arena arena;
    wf_request request;
    weft_value *results;
    bool has_results;
};

static wf_error *init_context(weft_context *context, weft_session *session,
                              const weft_context_options *given) {
    weft_context_options options;
    WF_TRY(wf_read_options(given, &options, sizeof options));
    if (options.epochs < 0 || options.max_bad_rows < 0)
        return wf_fail(WF_INVALID_ARGUMENT, "`epochs` and `max_bad_rows` cannot be negative");
    wf_context_options own = {.sources = {.epochs = options.epochs,
                                          .in_order = options.in_order,
                                          .pipe_command = options.pipe_command},
                              .max_bad_rows = options.max_bad_rows,
                              .resume = options.resume,
                              .on_notice = options.on_notice,
                              .user = options.user};
    WF_TRY(wf_read_strings(options.files, options.file_count, "files", &own.sources.files));
    return wf_context_init(&context->context, session, &own);
}

weft_error *weft_context_create(weft_session *session, const weft_context_options *options,
                                weft_context **context) {
    WF_REQUIRE(session);
    WF_REQUIRE(context);
    WF_TRY(WF_NEW(context, 1));
    wf_error *error = init_context(*context, session, options);
    if (error) {
        weft_context_free(*context);
        *context = NULL;
    }
    return error;
}

static void destroy_call(weft_call *call) {
    wf_call_free(&call->call);
    wf_arena_free(&call->arena);
    wf_free(call);
}

void weft_context_free(weft_context *context) {
    if (!context)
        return;
    while (context->calls) {
        weft_call *next = context->calls->next;
        destroy_call(context->calls);
        context->calls = next;
    }
    wf_context_free(&context->context);
    wf_arena_free(&context->report_memory);
    wf_free(context);
}

int64_t weft_context_bad_rows(const weft_context *context) {
    return context ? context->context.bad_rows : 0;
}

static wf_error *find_ports(weft_call *call, const char *const *names, size_t count,
                            const char *what, const wf_port **found) {
    const wf_graph *graph = call->owner->context.session->graph;
    wf_strings checked;
    wf_port *ports = NULL;
    WF_TRY(wf_read_strings(names, count, what, &checked));
    WF_TRY(WF_ARENA_NEW(&call->arena, &ports, count));
    for (size_t i = 0; i < count; i++)
        WF_TRY(wf_error_wrap(wf_graph_find_port(graph, names[i], &ports[i]), "%s", graph->file));
    *found = ports;
    return NULL;
}

static wf_error *init_call(weft_call *call, const char *const *feeds, const char *const *fetches) {
    wf_request *request = &call->request;
    WF_TRY(find_ports(call, feeds, request->feed_count, "feeds", &request->feeds));
    WF_TRY(find_ports(call, fetches, request->fetch_count, "fetches", &request->fetches));
    WF_TRY(WF_ARENA_NEW(&call->arena, &call->results, request->fetch_count));
    return wf_call_init(&call->call, &call->owner->context, request);
}

weft_error *weft_call_prepare(weft_context *context, const char *const *feeds, size_t feed_count,
                              const char *const *fetches, size_t fetch_count, weft_call **call) {
    WF_REQUIRE(context);
    WF_REQUIRE(call);
    WF_TRY(WF_NEW(call, 1));
    **call = (weft_call){.owner = context,
                         .next = context->calls,
                         .request = {.feed_count = feed_count, .fetch_count = fetch_count}};
    context->calls = *call;
    wf_error *error = init_call(*call, feeds, fetches);
    if (error) {
        weft_call_free(*call);
        *call = NULL;
    }
    return error;
}

void weft_call_free(weft_call *call) {
    if (!call)
        return;
    weft_call **link = &call->owner->calls;
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    destroy_call(call);
}

static wf_error *give_feeds(weft_call *call, const weft_value *feeds) {
    for (size_t i = 0; i < call->request.feed_count; i++) {
        wf_value value;
        wf_error *error =
            feeds ? wf_from_public_value(&feeds[i], &value)
                  : wf_fail(WF_INVALID_ARGUMENT, "the call feeds it, but `feeds` is NULL");
        if (error)
            return wf_node_blame(call->request.feeds[i].node, error);
        WF_TRY(wf_call_feed(&call->call, i, &value));
    }
    return NULL;
}

weft_error *weft_call_run(weft_call *call, const weft_value *feeds, bool *ended) {
    WF_REQUIRE(call);
    bool own_ended = false;
    bool *has_ended = ended ? ended : &own_ended;
    *has_ended = call->has_results = false;
    WF_TRY(give_feeds(call, feeds));
    WF_TRY(wf_call_run(&call->call, has_ended));
    if (*has_ended)
        return ended ? NULL : wf_fail(WF_END_OF_DATA, "the data has ended");
    for (size_t i = 0; i < call->request.fetch_count; i++)
        call->results[i] = wf_to_public_value(wf_call_result(&call->call, i));
    call->has_results = true;
    return NULL;
}

const weft_value *weft_call_result(const weft_call *call, size_t fetch) {
    return call && call->has_results && fetch < call->request.fetch_count ? &call->results[fetch]
                                                                          : NULL;
}

int64_t weft_call_rows(const weft_call *call) {
    return call && call->has_results ? (int64_t)call->call.rows : 0;
}
