#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "runtime/manifest.h"
#include "runtime/model.h"

typedef struct {
    void *bytes;
    size_t size;
} mapping;

// A model's files, which stay readable through their mappings even if a save then removes them.
typedef struct {
    wf_manifest manifest;
    mapping manifest_text;
    mapping files[WF_MODEL_FILE_COUNT];
} model;

static void unmap(const mapping *file) {
    if (file->bytes)
        munmap(file->bytes, file->size);
}

static void model_close(const model *m) {
    unmap(&m->manifest_text);
    for (size_t i = 0; i < WF_MODEL_FILE_COUNT; i++)
        unmap(&m->files[i]);
}

static wf_error *map_open_file(int file, const char *name, mapping *mapped) {
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return wf_fail(WF_BAD_MODEL, "%s is empty or not a plain file", name);
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return wf_fail_errno(errno, "cannot read %s", name);
    *mapped = (mapping){bytes, (size_t)status.st_size};
    return NULL;
}

static wf_error *map_file(int folder, const char *name, mapping *mapped) {
    // Without O_NONBLOCK, opening a FIFO would wait for its writer.
    int file = openat(folder, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return wf_fail(WF_BAD_MODEL, "this is not a whole model: it has no %s", name);
    if (file < 0)
        return wf_fail_errno(errno, "cannot open %s", name);
    wf_error *error = map_open_file(file, name, mapped);
    close(file);
    return error;
}

static wf_error *map_and_verify(int folder, model *m, wf_model_file file) {
    wf_phrase name = wf_manifest_file_name(&m->manifest, file);
    const mapping *mapped = &m->files[file];
    WF_TRY(map_file(folder, name.text, &m->files[file]));
    if (mapped->size != m->manifest.files[file].size)
        return wf_fail(WF_BAD_MODEL, "%s is damaged: it has %zu bytes, but was saved with %" PRIu64,
                       name.text, mapped->size, m->manifest.files[file].size);
    if (wf_hash_bytes(mapped->bytes, mapped->size, 0) != m->manifest.files[file].checksum)
        return wf_fail(WF_BAD_MODEL, "%s is damaged: it does not match its checksum", name.text);
    return NULL;
}

static wf_error *map_files(int folder, bool with_state, model *m) {
    WF_TRY(map_file(folder, WF_MANIFEST_NAME, &m->manifest_text));
    WF_TRY(wf_manifest_parse(m->manifest_text.bytes, m->manifest_text.size, &m->manifest));
    WF_TRY(map_and_verify(folder, m, WF_GRAPH_FILE));
    return with_state ? map_and_verify(folder, m, WF_STATE_FILE) : NULL;
}

static wf_error *model_open(const char *path, bool with_state, model *m) {
    int folder = -1;
    wf_error *error = wf_model_folder_open(path, false, &folder);
    if (!error) {
        error = map_files(folder, with_state, m);
        close(folder);
    }
    return wf_error_wrap(error, "%s", path);
}

static wf_error *parse_graph(const model *m, const wf_graph_source *source, wf_graph **graph) {
    wf_arena arena = {0};
    wf_graph_source inside = *source;
    inside.in_model = true;
    const mapping *text = &m->files[WF_GRAPH_FILE];
    wf_error *error =
        wf_path_join(&arena, source->file, wf_manifest_file_name(&m->manifest, WF_GRAPH_FILE).text,
                     &inside.file);
    if (!error)
        error = wf_graph_parse(text->bytes, text->size, &inside, graph);
    wf_arena_free(&arena);
    return error;
}

// Maps the model's files into `m`, unless the source is a graph file.
static wf_error *load_graph(const wf_graph_source *source, bool with_state, model *m,
                            wf_graph **graph) {
    struct stat status;
    if (stat(source->file, &status) != 0 || !S_ISDIR(status.st_mode))
        return wf_graph_load(source, graph);
    WF_TRY(model_open(source->file, with_state, m));
    return parse_graph(m, source, graph);
}

wf_error *wf_model_load_graph(const wf_graph_source *source, wf_graph **graph) {
    model m = {0};
    wf_error *error = load_graph(source, false, &m, graph);
    model_close(&m);
    return error;
}

static wf_error *start_session(const model *m, const char *path, wf_graph *graph,
                               const wf_session_options *options, wf_session **session) {
    const mapping *state = &m->files[WF_STATE_FILE];
    wf_tensor_file *saved = NULL;
    if (state->bytes)
        WF_TRY(wf_error_wrap(wf_tensor_file_open(state->bytes, state->size, &saved), "%s", path));
    wf_error *error = wf_session_create(graph, options, saved, session);
    if (!options->read_only)
        wf_tensor_file_close(saved);
    return error;
}

wf_error *wf_model_create(wf_graph *graph, const wf_session_options *options,
                          wf_session **session) {
    const char *path = options->warm_start.path;
    model m = {0};
    wf_error *error = path ? wf_error_wrap(model_open(path, true, &m), "cannot warm-start") : NULL;
    if (!error)
        error = start_session(&m, path, graph, options, session);
    model_close(&m);
    return error;
}

wf_error *wf_model_open(const wf_graph_source *source, const wf_session_options *options,
                        wf_session **session) {
    model m = {0};
    wf_graph *graph = NULL;
    bool warm = options->warm_start.path != NULL;
    wf_error *error = load_graph(source, !warm, &m, &graph);
    if (!error)
        error = warm ? wf_model_create(graph, options, session)
                     : start_session(&m, source->file, graph, options, session);
    wf_graph_release(graph);
    if (!options->read_only)
        model_close(&m);
    return error;
}

static wf_error *check_same_graph(const model *m, const char *path, const wf_graph *graph) {
    const mapping *saved = &m->files[WF_GRAPH_FILE];
    wf_text text = {0};
    char *json = NULL;
    wf_graph_write(graph, &text);
    WF_TRY(wf_text_finish(&text, &json));
    bool same =
        saved->bytes && strlen(json) == saved->size && memcmp(json, saved->bytes, saved->size) == 0;
    wf_free(json);
    if (same)
        return NULL;
    return wf_fail(WF_BAD_MODEL, "cannot resume %s: its graph differs from %s with its settings",
                   path, graph->file);
}

wf_error *wf_model_restore(wf_graph *graph, const char *path, const wf_session_options *options,
                           wf_session **session) {
    model m = {0};
    wf_error *error = model_open(path, true, &m);
    if (!error)
        error = check_same_graph(&m, path, graph);
    if (!error)
        error = start_session(&m, path, graph, options, session);
    model_close(&m);
    return error;
}
