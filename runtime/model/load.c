#include <string.h>

#include "base/hash.h"
#include "runtime/model/graph.h"
#include "runtime/model/model.h"
#include "runtime/ranks/replicas.h"

// Takes over the files, and goes on only if there has been no `error`.
static wf_error *start_session(wf_error *error, wf_model_files *files, const char *path,
                               wf_graph *graph, const wf_session_options *options,
                               wf_session **session) {
    if (!error)
        error = wf_error_wrap(wf_model_files_read_state(files), "%s", path);
    if (!error)
        error = wf_session_create(graph, options, files->state, session);
    if (!error && options->read_only)
        (*session)->files = files;
    else
        wf_model_files_close(files);
    return error;
}

static wf_error *write_graph(const wf_graph *graph, char **json) {
    wf_text text = {0};
    wf_graph_write(graph, &text);
    return wf_text_finish(&text, json);
}

static wf_error *check_same_graph(const wf_graph *graph, wf_group *group) {
    if (!group)
        return NULL;
    char *json = NULL;
    WF_TRY(write_graph(graph, &json));
    uint64_t hash = wf_hash_text(json, 0);
    wf_free(json);
    return wf_replicas_check(group, "graphs or settings", hash);
}

static wf_error *check_same_options(const wf_session_options *options) {
    return wf_replicas_check(options->group, "`read_only` or `warm_start` options",
                             options->read_only + 2U * (options->warm_start.path != NULL));
}

static wf_error *start_new(wf_graph *graph, const wf_session_options *options,
                           wf_session **session) {
    const char *path = options->warm_start.path;
    if (options->read_only)
        return wf_fail(WF_INVALID_ARGUMENT,
                       "only a saved model can be read-only, and %s starts a new one", graph->file);
    if (!path)
        return wf_session_create(graph, options, NULL, session);
    wf_model_files *files = NULL;
    WF_TRY(wf_error_wrap(wf_model_files_open_together(path, WF_VERIFY_ALL, options->group, &files),
                         "cannot warm-start"));
    return start_session(NULL, files, path, graph, options, session);
}

wf_error *wf_model_create(wf_graph *graph, const wf_session_options *options,
                          wf_session **session) {
    WF_TRY(check_same_options(options));
    WF_TRY(check_same_graph(graph, options->group));
    return start_new(graph, options, session);
}

wf_error *wf_model_open_files(wf_model_files *files, const wf_graph_source *source,
                              const wf_session_options *options, wf_session **session) {
    wf_graph *graph = NULL;
    wf_error *error = wf_model_parse_graph(files, source, options->group, &graph);
    error = start_session(error, files, source->file, graph, options, session);
    wf_graph_release(graph);
    return error;
}

static wf_model_depth depth_for(const wf_session_options *options) {
    if (options->read_only && options->in_memory)
        return WF_COPY_ALL;
    return options->read_only && !options->verify ? WF_VERIFY_CHEAPLY : WF_VERIFY_ALL;
}

wf_error *wf_model_open(const wf_graph_source *source, const wf_session_options *options,
                        wf_session **session) {
    bool is_model = wf_model_is_folder(source->file);
    WF_TRY(check_same_options(options));
    WF_TRY(wf_replicas_copy(options->group, "opening", &is_model, sizeof is_model));
    if (is_model && !options->warm_start.path) {
        wf_model_files *files = NULL;
        WF_TRY(
            wf_model_files_open_together(source->file, depth_for(options), options->group, &files));
        return wf_model_open_files(files, source, options, session);
    }
    wf_graph *graph = NULL;
    WF_TRY(wf_model_load_graph(source, options->group, &graph));
    wf_error *error = start_new(graph, options, session);
    wf_graph_release(graph);
    return error;
}

static wf_error *check_resumable(const wf_model_files *files, const char *path,
                                 const wf_graph *graph) {
    if (files->manifest.for_serving)
        return wf_fail(WF_BAD_MODEL,
                       "cannot resume %s: it is an export, without the state of its training",
                       path);
    const wf_mapped_file *saved = files->files[WF_GRAPH_FILE];
    char *json = NULL;
    WF_TRY(write_graph(graph, &json));
    bool same = strlen(json) == saved->size && memcmp(json, saved->bytes, saved->size) == 0;
    wf_free(json);
    if (same)
        return NULL;
    return wf_fail(WF_BAD_MODEL, "cannot resume %s: its graph differs from %s with its settings",
                   path, graph->file);
}

wf_error *wf_model_restore(wf_graph *graph, const char *path, const wf_session_options *options,
                           wf_session **session) {
    wf_model_files *files = NULL;
    WF_TRY(check_same_options(options));
    WF_TRY(wf_model_files_open_together(path, WF_VERIFY_ALL, options->group, &files));
    return start_session(check_resumable(files, path, graph), files, path, graph, options, session);
}
