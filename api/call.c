#include "api/call.h"

#include "api/feeds.h"
#include "api/server.h"

wf_error *wf_binding_init(wf_binding *binding, const weft_call *call, wf_context *context) {
    const wf_graph *graph = context->session->graph;
    wf_request *request = &binding->request;
    *request = (wf_request){0};
    WF_TRY(wf_request_set_feeds(request, graph, &binding->arena, call->feeds));
    WF_TRY(wf_request_add_fetches(request, graph, &binding->arena, call->fetches));
    request->gathered_fetches = context->options.gathers ? request->fetch_count : 0;
    return wf_call_init(&binding->call, context, request);
}

void wf_binding_free(wf_binding *binding) {
    if (!binding)
        return;
    wf_session *held = binding->own_context.session;
    wf_call_free(&binding->call);
    wf_context_free(&binding->own_context);
    wf_session_release(held);
    wf_arena_free(&binding->arena);
    wf_free(binding);
}

wf_error *wf_public_call_create(wf_strings feeds, wf_strings fetches, weft_call **call) {
    WF_TRY(WF_NEW(call, 1));
    weft_call *own = *call;
    WF_TRY(wf_read_strings(feeds.items, feeds.count, "feeds", &own->feeds));
    WF_TRY(wf_read_strings(fetches.items, fetches.count, "fetches", &own->fetches));
    WF_TRY(wf_strings_copy(&own->arena, &own->feeds));
    WF_TRY(wf_strings_copy(&own->arena, &own->fetches));
    return WF_ARENA_NEW(&own->arena, &own->results, fetches.count);
}

void wf_public_call_destroy(weft_call *call) {
    if (!call)
        return;
    wf_binding_free(call->bound);
    wf_binding_free(call->newer);
    wf_arena_free(&call->arena);
    wf_free(call);
}

void wf_public_call_unlink(weft_call **list, const weft_call *call) {
    while (*list != call)
        list = &(*list)->next;
    *list = call->next;
}

static wf_error *add_call(weft_context *context, weft_call *call) {
    WF_TRY(WF_NEW(&call->bound, 1));
    WF_TRY(wf_binding_init(call->bound, call, &context->context));
    call->owner = context;
    call->next = context->calls;
    context->calls = call;
    return NULL;
}

weft_error *weft_call_prepare(weft_context *context, const char *const *feeds, size_t feed_count,
                              const char *const *fetches, size_t fetch_count, weft_call **call) {
    WF_REQUIRE(context);
    WF_REQUIRE(call);
    wf_error *error = wf_public_call_create((wf_strings){feeds, feed_count},
                                            (wf_strings){fetches, fetch_count}, call);
    if (!error)
        error = add_call(context, *call);
    if (error) {
        wf_public_call_destroy(*call);
        *call = NULL;
    }
    return error;
}

void weft_call_free(weft_call *call) {
    if (call && call->server)
        wf_server_forget_call(call);
    else if (call)
        wf_public_call_unlink(&call->owner->calls, call);
    wf_public_call_destroy(call);
}

weft_error *weft_call_bind_result(weft_call *call, size_t fetch, void *buffer, size_t bytes) {
    WF_REQUIRE(call);
    if (!call->destinations)
        WF_TRY(WF_ARENA_NEW(&call->arena, &call->destinations, call->fetches.count));
    wf_destination wanted = {buffer, bytes};
    WF_TRY(wf_destinations_check(call->destinations, &call->bound->request, fetch, wanted));
    call->destinations[fetch] = wanted;
    call->has_results = false;
    return NULL;
}

static wf_error *give_feeds(weft_call *call, const weft_value *feeds) {
    for (size_t i = 0; i < call->feeds.count; i++) {
        wf_value value;
        wf_error *error =
            feeds ? wf_from_public_value(&feeds[i], &value)
                  : wf_fail(WF_INVALID_ARGUMENT, "the call feeds it, but `feeds` is NULL");
        if (error)
            return wf_node_blame(call->bound->request.feeds[i].node, error);
        WF_TRY(wf_call_feed(&call->bound->call, i, &value));
    }
    return NULL;
}

static void publish_results(weft_call *call) {
    for (size_t i = 0; i < call->fetches.count; i++) {
        call->results[i] = wf_to_public_value(wf_call_result(&call->bound->call, i));
        if (call->destinations && call->destinations[i].data)
            call->results[i].data = call->destinations[i].data;
    }
    call->has_results = true;
}

weft_error *weft_call_run(weft_call *call, const weft_value *feeds, bool *ended) {
    WF_REQUIRE(call);
    bool own_ended = false;
    bool *has_ended = ended ? ended : &own_ended;
    *has_ended = call->has_results = false;
    if (atomic_load_explicit(&call->newer, memory_order_relaxed))
        wf_server_move_call(call);
    call->bound->call.destinations = call->destinations;
    WF_TRY(wf_group_share_failure(call->bound->call.env.group, give_feeds(call, feeds)));
    WF_TRY(wf_call_run(&call->bound->call, has_ended));
    if (*has_ended)
        return ended ? NULL : wf_fail(WF_END_OF_DATA, "the data has ended");
    publish_results(call);
    return NULL;
}

const weft_value *weft_call_result(const weft_call *call, size_t fetch) {
    return call && call->has_results && fetch < call->fetches.count ? &call->results[fetch] : NULL;
}

int64_t weft_call_rows(const weft_call *call) {
    return call && call->has_results ? (int64_t)wf_call_result_rows(&call->bound->call) : 0;
}
