#include <string.h>

#include "base/hash.h"
#include "io/tensor_delta.h"
#include "runtime/model.h"
#include "runtime/model_folder.h"
#include "runtime/model_history.h"

typedef struct {
    wf_session *session;
    const wf_save_options *options;
    const char *path;
    int folder;
    char *graph;
    wf_manifest manifest;
    wf_model_files *earlier; // the folder's model, if it is needed and sound
    bool extends;            // whether a delta may be added to that
} saving;

static wf_error *describe_graph(saving *s) {
    wf_text text = {0};
    wf_graph_write(s->session->graph, &text);
    WF_TRY(wf_text_finish(&text, &s->graph));
    s->manifest = (wf_manifest){.for_serving = s->options->form.for_serving,
                                .files = {{strlen(s->graph), wf_hash_text(s->graph, 0)}},
                                .file_count = WF_STATE_FILE};
    return NULL;
}

// A model that is absent or damaged is simply replaced.
static wf_error *open_earlier(saving *s) {
    if (!s->options->delta && !s->options->keep)
        return NULL;
    wf_error *error = wf_model_files_map(s->folder, WF_VERIFY_ALL, NULL, &s->earlier);
    if (!error)
        error = wf_model_files_read_state(s->earlier);
    if (error && wf_error_code(error) != WF_BAD_MODEL)
        return error;
    const wf_manifest *before = error ? NULL : &s->earlier->manifest;
    s->extends =
        before && s->options->delta && before->file_count < WF_MOST_MODEL_FILES &&
        before->for_serving == s->manifest.for_serving &&
        wf_listed_file_equal(before->files[WF_GRAPH_FILE], s->manifest.files[WF_GRAPH_FILE]);
    wf_error_free(error);
    return NULL;
}

static wf_error *append_file(saving *s, const wf_tensor_writer *tensors) {
    size_t index = s->manifest.file_count++;
    wf_listed_file *listed = &s->manifest.files[index];
    int file = -1;
    WF_TRY(wf_folder_begin_file(s->folder, &file));
    wf_error *error = wf_tensor_writer_write(tensors, file, &listed->size, &listed->checksum);
    return wf_folder_end_file(s->folder, file, wf_manifest_file_name(&s->manifest, index).text,
                              error);
}

// Starting afresh before the files reach twice the state's size bounds both the disk that a model
// takes and the time to load it, and at most doubles the bytes written.
static bool is_worthwhile(const wf_manifest *before, const wf_tensor_delta *delta) {
    uint64_t whole = wf_tensor_writer_bytes(delta->state);
    uint64_t added = wf_tensor_writer_bytes(delta->writer);
    uint64_t held = 0;
    for (size_t i = WF_STATE_FILE; i < before->file_count; i++)
        held += before->files[i].size;
    return added < whole - whole / 4 && held + added < 2 * whole;
}

static wf_error *write_state(wf_tensor_writer *state, void *argument) {
    saving *s = argument;
    wf_tensor_delta delta = {0};
    wf_error *error = s->extends ? wf_tensor_delta_find(&delta, state, s->earlier->state) : NULL;
    bool adds_delta = s->extends && !error && is_worthwhile(&s->earlier->manifest, &delta);
    if (adds_delta)
        s->manifest = s->earlier->manifest;
    s->manifest.step = s->session->step;
    if (!error)
        error = append_file(s, adds_delta ? delta.writer : state);
    wf_tensor_delta_free(&delta);
    return error;
}

// Two trainings may end at one step. A delta without a new step only amends its model.
static bool is_another_model(const wf_manifest *before, const wf_manifest *now) {
    return before->step != now->step ||
           !wf_listed_file_equal(before->files[WF_GRAPH_FILE], now->files[WF_GRAPH_FILE]) ||
           !wf_listed_file_equal(before->files[WF_STATE_FILE], now->files[WF_STATE_FILE]);
}

static wf_error *write_model(saving *s) {
    WF_TRY(describe_graph(s));
    WF_TRY(open_earlier(s));
    WF_TRY(wf_session_write_state(s->session, s->options->form, write_state, s));
    WF_TRY(wf_folder_write_file(s->folder, wf_manifest_file_name(&s->manifest, WF_GRAPH_FILE).text,
                                s->graph, strlen(s->graph)));
    bool keeps =
        s->options->keep && s->earlier && is_another_model(&s->earlier->manifest, &s->manifest);
    if (keeps)
        WF_TRY(wf_history_keep(s->path, s->folder, s->earlier));
    WF_TRY(wf_folder_commit(s->path, s->folder, &s->manifest));
    if (keeps)
        wf_history_trim(s->path, s->earlier->manifest.step, s->options->keep);
    return NULL;
}

static wf_error *cannot_save(const char *path, wf_error *error) {
    return wf_error_wrap(error, "cannot save a model as %s", path);
}

wf_error *wf_model_check_destination(const char *path) {
    return cannot_save(path, wf_folder_check(path));
}

wf_error *wf_model_save(wf_session *session, const char *path, const wf_save_options *options) {
    saving s = {.session = session, .options = options, .path = path};
    WF_TRY(cannot_save(path, wf_folder_open_to_write(path, &s.folder)));
    wf_error *error = write_model(&s);
    wf_folder_close(s.folder);
    wf_model_files_close(s.earlier);
    wf_free(s.graph);
    return cannot_save(path, error);
}
