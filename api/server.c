// A reload does all of its work on its own thread: it opens the new model, plans every call for it,
// and only then leaves each call its new binding. A call's next run takes that with one exchange,
// and hands the old one to the sweeper, since unmapping a model takes too long for a request.
#include "api/server.h"

#include <semaphore.h>

#include "runtime/model/model.h"
#include "runtime/threads/thread.h"

struct weft_server {
    wf_arena arena;
    wf_session_options options;
    wf_graph_source source;

    pthread_mutex_t reloading; // held throughout a reload, which alone replaces `newest`
    pthread_mutex_t mutex;     // guards the next two, and is taken second
    wf_session *newest;
    weft_call *calls;

    _Atomic(wf_binding *) retired;
    sem_t has_retired;
    pthread_t sweeper;
    bool has_sweeper;
    atomic_bool closing;
};

// ---- Freeing old bindings

static void free_bindings(wf_binding *list) {
    while (list) {
        wf_binding *next = list->next;
        wf_binding_free(list);
        list = next;
    }
}

static void *sweep(void *argument) {
    weft_server *server = argument;
    while (!server->closing) {
        sem_wait(&server->has_retired);
        free_bindings(atomic_exchange(&server->retired, NULL));
    }
    return NULL;
}

static void retire(weft_server *server, wf_binding *binding) {
    binding->next = server->retired;
    while (!atomic_compare_exchange_weak(&server->retired, &binding->next, binding)) {
    }
    sem_post(&server->has_retired);
}

void wf_server_move_call(weft_call *call) {
    wf_binding *old = call->bound;
    call->bound = atomic_exchange(&call->newer, NULL);
    retire(call->server, old);
}

// ---- Opening

static wf_error *keep_text(wf_arena *arena, const char **text) {
    return *text ? wf_arena_format(arena, text, "%s", *text) : NULL;
}

static wf_error *open_first(weft_server *server, const char *path,
                            const weft_session_options *given) {
    wf_session_options *options = &server->options;
    WF_TRY(wf_read_session_options(given, options, &server->source));
    if (options->group)
        return wf_fail(WF_INVALID_ARGUMENT,
                       "a server cannot span a `group`, since its calls come at any time");
    WF_TRY(keep_text(&server->arena, &options->machine.device));
    WF_TRY(keep_text(&server->arena, &options->machine.topology));
    WF_TRY(keep_text(&server->arena, &options->kernels));
    WF_TRY(wf_strings_copy(&server->arena, &server->source.settings));
    options->read_only = true;
    options->machine.threads = WF_MAX(options->machine.threads, 1);
    server->source.file = path;
    WF_TRY(wf_model_open(&server->source, options, &server->newest));
    // Each model keeps the pool, and the registry, for the next.
    options->machine.pool = server->newest->pool;
    return NULL;
}

weft_error *weft_server_open(const char *path, const weft_session_options *options,
                             weft_server **server) {
    WF_REQUIRE(path);
    WF_REQUIRE(server);
    WF_TRY(WF_NEW(server, 1));
    **server =
        (weft_server){.reloading = PTHREAD_MUTEX_INITIALIZER, .mutex = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&(*server)->has_retired, 0, 0);
    wf_error *error = open_first(*server, path, options);
    if (error) {
        weft_server_free(*server);
        *server = NULL;
    }
    return error;
}

void weft_server_free(weft_server *server) {
    if (!server)
        return;
    while (server->calls)
        weft_call_free(server->calls);
    server->closing = true;
    sem_post(&server->has_retired);
    if (server->has_sweeper)
        pthread_join(server->sweeper, NULL);
    free_bindings(server->retired);
    sem_destroy(&server->has_retired);
    wf_session_release(server->newest);
    wf_arena_free(&server->arena);
    wf_free(server);
}

weft_session *weft_server_session(weft_server *server) {
    if (!server)
        return NULL;
    pthread_mutex_lock(&server->mutex);
    wf_session *session = wf_session_retain(server->newest);
    pthread_mutex_unlock(&server->mutex);
    return session;
}

// ---- Calls

// After a failure the binding is still for wf_binding_free.
static wf_error *bind_call(const weft_call *call, wf_session *session, wf_binding **binding) {
    WF_TRY(WF_NEW(binding, 1));
    wf_context *context = &(*binding)->own_context;
    WF_TRY(wf_context_init(context, wf_session_retain(session), &(wf_context_options){0}));
    WF_TRY(wf_binding_init(*binding, call, context));
    const wf_plan *plan = (*binding)->call.plan;
    const wf_step_list *sources = &plan->stages[WF_STAGE_SOURCE];
    if (sources->count)
        return wf_node_blame(
            plan->steps[sources->items[0]].node,
            wf_fail(WF_INVALID_ARGUMENT,
                    "a server's call reads no source, so feed its records, fields or outputs"));
    return wf_call_warm(&(*binding)->call);
}

// Counts through the feeds, and then the fetches.
static const wf_type *type_at(const wf_binding *binding, size_t index) {
    const wf_program *program = &binding->call.plan->program;
    size_t feeds = binding->request.feed_count;
    return wf_port_type(index < feeds ? program->feeds[index]
                                      : binding->request.fetches[index - feeds]);
}

static wf_error *add_call(weft_server *server, weft_call *call) {
    size_t count = call->feeds.count + call->fetches.count;
    WF_TRY(bind_call(call, server->newest, &call->bound));
    WF_TRY(WF_ARENA_NEW(&call->arena, &call->types, count));
    for (size_t i = 0; i < count; i++)
        call->types[i] = *type_at(call->bound, i);
    call->server = server;
    call->next = server->calls;
    server->calls = call;
    return NULL;
}

weft_error *weft_server_prepare(weft_server *server, const char *const *feeds, size_t feed_count,
                                const char *const *fetches, size_t fetch_count, weft_call **call) {
    WF_REQUIRE(server);
    WF_REQUIRE(call);
    wf_error *error = wf_public_call_create((wf_strings){feeds, feed_count},
                                            (wf_strings){fetches, fetch_count}, call);
    pthread_mutex_lock(&server->mutex);
    if (!error)
        error = add_call(server, *call);
    pthread_mutex_unlock(&server->mutex);
    if (error) {
        wf_public_call_destroy(*call);
        *call = NULL;
    }
    return error;
}

void wf_server_forget_call(weft_call *call) {
    pthread_mutex_lock(&call->server->mutex);
    wf_public_call_unlink(&call->server->calls, call);
    pthread_mutex_unlock(&call->server->mutex);
}

// ---- Reloading

static wf_error *check_same_types(const weft_call *call, const wf_binding *binding) {
    size_t feeds = call->feeds.count;
    for (size_t i = 0; i < feeds + call->fetches.count; i++) {
        const wf_type *was = &call->types[i];
        const wf_type *is = type_at(binding, i);
        if (is->kind != was->kind || is->dtype != was->dtype ||
            !wf_shape_equal(&is->shape, &was->shape))
            return wf_fail(
                WF_BAD_MODEL, "%s is %s, but a call was prepared for %s",
                wf_quote(i < feeds ? call->feeds.items[i] : call->fetches.items[i - feeds]).text,
                wf_type_text(is).text, wf_type_text(was).text);
    }
    return NULL;
}

// Lists the bindings in the order of the calls.
static wf_error *bind_calls(const weft_server *server, wf_session *session, wf_binding **list) {
    for (const weft_call *call = server->calls; call; call = call->next) {
        WF_TRY(bind_call(call, session, list));
        WF_TRY(check_same_types(call, *list));
        list = &(*list)->next;
    }
    return NULL;
}

static void hand_out(weft_server *server, wf_binding *bindings) {
    for (weft_call *call = server->calls; call && bindings; call = call->next) {
        wf_binding *own = bindings;
        bindings = own->next;
        wf_binding *never_used = atomic_exchange(&call->newer, own);
        if (never_used)
            retire(server, never_used);
    }
}

// Takes over `session`.
static wf_error *publish(weft_server *server, wf_session *session) {
    wf_binding *bindings = NULL;
    pthread_mutex_lock(&server->mutex);
    wf_error *error = bind_calls(server, session, &bindings);
    wf_session *unwanted = error ? session : server->newest;
    if (!error) {
        hand_out(server, bindings);
        server->newest = session;
    }
    pthread_mutex_unlock(&server->mutex);
    free_bindings(error ? bindings : NULL);
    wf_session_release(unwanted);
    return error;
}

static wf_error *reload(weft_server *server, const char *path, bool *changed) {
    if (!server->has_sweeper)
        WF_TRY(wf_thread_start(&server->sweeper, "weft-sweeper", sweep, server));
    server->has_sweeper = true;
    wf_model_files *files = NULL;
    wf_model_depth depth = server->options.in_memory ? WF_COPY_ALL : WF_VERIFY_ALL;
    WF_TRY(wf_model_files_open(path, depth, server->newest->files, &files));
    if (wf_model_files_same(files, server->newest->files)) {
        wf_model_files_close(files);
        return NULL;
    }
    wf_session *session = NULL;
    server->source.file = path;
    WF_TRY(wf_model_open_files(files, &server->source, &server->options, &session));
    WF_TRY(publish(server, session));
    *changed = true;
    return NULL;
}

weft_error *weft_server_reload(weft_server *server, const char *path, bool *changed) {
    bool own_changed = false;
    bool *has_changed = changed ? changed : &own_changed;
    *has_changed = false;
    WF_REQUIRE(server);
    WF_REQUIRE(path);
    pthread_mutex_lock(&server->reloading);
    wf_error *error = reload(server, path, has_changed);
    pthread_mutex_unlock(&server->reloading);
    return wf_error_wrap(error, "cannot reload");
}
