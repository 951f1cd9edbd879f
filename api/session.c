#include "api/registry.h"
#include "ops/row_wise.h"
#include "runtime/model/model.h"
#include "runtime/ranks/neighbours.h"

wf_error *wf_read_session_options(const weft_session_options *given, wf_session_options *own,
                                  wf_graph_source *source) {
    weft_session_options options;
    *own = (wf_session_options){0};
    WF_TRY(wf_read_options(given, &options, sizeof options));
    if (!options.threads && !options.topology && !options.share_threads_with)
        options.threads = wf_neighbours_share_of_cores(options.group);
    *own = (wf_session_options){
        .machine = {.threads = options.threads,
                    .pool = options.share_threads_with ? options.share_threads_with->pool : NULL,
                    .device = options.device,
                    .topology = options.topology,
                    .tf32 = options.tf32},
        .seed = options.seed,
        .kernels = options.kernels,
        .warm_start = {options.warm_start, options.on_notice, options.user},
        .group = wf_group_size(options.group) > 1 ? options.group : NULL,
        .read_only = options.read_only,
        .verify = options.verify,
        .in_memory = options.in_memory};
    wf_registry_offer(options.registry, source);
    return wf_read_strings(options.settings, options.setting_count, "settings", &source->settings);
}

static wf_error *read_options_for(const weft_graph *graph, const weft_session_options *given,
                                  wf_session_options *own) {
    wf_graph_source source = {0};
    WF_TRY(wf_read_session_options(given, own, &source));
    if (source.settings.count)
        return wf_fail(WF_INVALID_ARGUMENT,
                       "settings apply when a graph is loaded, and this one already is");
    if (source.extension && source.extension != wf_from_public_graph(graph)->extension)
        return wf_fail(WF_INVALID_ARGUMENT,
                       "a registry applies when a graph is loaded, and this one already is");
    return NULL;
}

static wf_error *check_for_group(const wf_graph *graph, wf_group *group) {
    for (size_t i = 0; wf_group_size(group) > 1 && i < graph->node_count; i++)
        WF_TRY(wf_node_check_divisible(graph->nodes[i]));
    return wf_callbacks_check_ranks(graph, group);
}

// Ends the task of starting a session, which all ranks then have, or none.
static wf_error *end_start(wf_group *group, wf_error *error, weft_session **session) {
    if (!error && group)
        error = check_for_group((*session)->graph, group);
    error = wf_group_end(group, error);
    if (error) {
        wf_session_release(*session);
        *session = NULL;
    }
    return error;
}

weft_error *weft_session_create(const weft_graph *graph, const weft_session_options *options,
                                weft_session **session) {
    WF_REQUIRE(graph);
    WF_REQUIRE(session);
    *session = NULL;
    wf_session_options own;
    wf_error *error = read_options_for(graph, options, &own);
    wf_group_begin(own.group);
    error = error ? error : wf_model_create((wf_graph *)graph, &own, session);
    return end_start(own.group, error, session);
}

weft_error *weft_session_restore(const weft_graph *graph, const char *path,
                                 const weft_session_options *options, weft_session **session) {
    WF_REQUIRE(graph);
    WF_REQUIRE(path);
    WF_REQUIRE(session);
    *session = NULL;
    wf_session_options own;
    wf_error *error = read_options_for(graph, options, &own);
    if (!error && own.warm_start.path)
        error = wf_fail(WF_INVALID_ARGUMENT, "a model that resumes cannot also have a warm start");
    wf_group_begin(own.group);
    error = error ? error : wf_model_restore((wf_graph *)graph, path, &own, session);
    return end_start(own.group, error, session);
}

weft_error *weft_session_open(const char *path, const weft_session_options *options,
                              weft_session **session) {
    WF_REQUIRE(path);
    WF_REQUIRE(session);
    *session = NULL;
    wf_session_options own;
    wf_graph_source source = {.file = path};
    wf_error *error = wf_read_session_options(options, &own, &source);
    wf_group_begin(own.group);
    error = error ? error : wf_model_open(&source, &own, session);
    return end_start(own.group, error, session);
}

void weft_session_free(weft_session *session) {
    wf_session_release(session);
}

const weft_graph *weft_session_graph(const weft_session *session) {
    return session ? (const weft_graph *)session->graph : NULL;
}

int64_t weft_session_step(const weft_session *session) {
    return session ? session->step : 0;
}

uint64_t weft_session_seed(const weft_session *session) {
    return session ? session->env.seed : 0;
}

static wf_error *read_save_options(const weft_save_options *given, wf_save_options *own) {
    static const wf_dtype dtypes[] = {WF_FLOAT32, WF_FLOAT16, WF_INT8};
    weft_save_options options;
    WF_TRY(wf_read_options(given, &options, sizeof options));
    if ((size_t)options.precision >= WF_COUNT(dtypes))
        return wf_fail(WF_INVALID_ARGUMENT, "`precision` is not a weft_precision");
    if (options.precision != WEFT_FP32 && !options.for_serving)
        return wf_fail(WF_INVALID_ARGUMENT,
                       "only a model `for_serving` can have a lower `precision`");
    *own = (wf_save_options){
        {options.for_serving, dtypes[options.precision]}, options.delta, options.keep};
    return NULL;
}

weft_error *weft_session_save(weft_session *session, const char *path,
                              const weft_save_options *options) {
    WF_REQUIRE(session);
    WF_REQUIRE(path);
    wf_save_options own;
    wf_error *error = read_save_options(options, &own);
    wf_group_begin(session->env.group);
    return wf_group_end(session->env.group, error ? error : wf_model_save(session, path, &own));
}
