#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "runtime/model.h"

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static wf_error *parse_graph(const wf_model_files *files, const wf_graph_source *source,
                             wf_graph **graph) {
    wf_arena arena = {0};
    wf_graph_source inside = *source;
    inside.in_model = true;
    const wf_mapped_file *text = files->files[WF_GRAPH_FILE];
    wf_error *error =
        wf_path_join(&arena, source->file,
                     wf_manifest_file_name(&files->manifest, WF_GRAPH_FILE).text, &inside.file);
    if (!error)
        error = wf_graph_parse(text->bytes, text->size, &inside, graph);
    wf_arena_free(&arena);
    return error;
}

wf_error *wf_model_load_graph(const wf_graph_source *source, wf_graph **graph) {
    if (!is_folder(source->file))
        return wf_graph_load(source, graph);
    wf_model_files *files = NULL;
    WF_TRY(wf_model_files_open(source->file, WF_GRAPH_ONLY, NULL, &files));
    wf_error *error = parse_graph(files, source, graph);
    wf_model_files_close(files);
    return error;
}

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

wf_error *wf_model_create(wf_graph *graph, const wf_session_options *options,
                          wf_session **session) {
    const char *path = options->warm_start.path;
    if (options->read_only)
        return wf_fail(WF_INVALID_ARGUMENT,
                       "only a saved model can be read-only, and %s starts a new one", graph->file);
    if (!path)
        return wf_session_create(graph, options, NULL, session);
    wf_model_files *files = NULL;
    WF_TRY(
        wf_error_wrap(wf_model_files_open(path, WF_VERIFY_ALL, NULL, &files), "cannot warm-start"));
    return start_session(NULL, files, path, graph, options, session);
}

wf_error *wf_model_open_files(wf_model_files *files, const wf_graph_source *source,
                              const wf_session_options *options, wf_session **session) {
    wf_graph *graph = NULL;
    wf_error *error = parse_graph(files, source, &graph);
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
    if (is_folder(source->file) && !options->warm_start.path) {
        wf_model_files *files = NULL;
        WF_TRY(wf_model_files_open(source->file, depth_for(options), NULL, &files));
        return wf_model_open_files(files, source, options, session);
    }
    wf_graph *graph = NULL;
    WF_TRY(wf_model_load_graph(source, &graph));
    wf_error *error = wf_model_create(graph, options, session);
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
    wf_text text = {0};
    char *json = NULL;
    wf_graph_write(graph, &text);
    WF_TRY(wf_text_finish(&text, &json));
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
    WF_TRY(wf_model_files_open(path, WF_VERIFY_ALL, NULL, &files));
    return start_session(check_resumable(files, path, graph), files, path, graph, options, session);
}
