#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "io/tensor_delta.h"
#include "runtime/model/folder.h"
#include "runtime/model/history.h"
#include "runtime/model/model.h"
#include "runtime/ranks/replicas.h"

typedef struct {
    wf_session *session;
    const wf_save_options *options;
    const char *path;
    int folder;
    wf_group *group;
    uint64_t mark; // in a group: sets this save's unfinished files apart from all others
    wf_listed_file shard;
    char *graph;
    wf_manifest manifest;
    wf_model_files *earlier; // the folder's model, if it is needed and sound
    bool extends;            // whether a delta may be added to that
} saving;

static wf_error *cannot_save(const char *path, wf_error *error) {
    return wf_error_wrap(error, "cannot save a model as %s", path);
}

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
        before && s->options->delta && !before->shard_count &&
        before->file_count < WF_MOST_MODEL_FILES &&
        before->for_serving == s->manifest.for_serving &&
        wf_listed_file_equal(before->files[WF_GRAPH_FILE], s->manifest.files[WF_GRAPH_FILE]);
    wf_error_free(error);
    return NULL;
}

static wf_error *append_file(saving *s, const wf_tensor_writer *tensors) {
    size_t index = s->manifest.file_count++;
    wf_listed_file *listed = &s->manifest.files[index];
    wf_new_file out;
    WF_TRY(wf_folder_begin_file(s->folder, WF_UNFINISHED_NAME, &out));
    wf_error *error = wf_tensor_writer_write(tensors, out.file, &listed->size, &listed->checksum);
    return wf_folder_end_file(&out, wf_manifest_file_name(&s->manifest, index).text, error);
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
           !wf_listed_file_equal(before->files[WF_STATE_FILE], now->files[WF_STATE_FILE]) ||
           (now->shard_count && wf_manifest_hash(before) != wf_manifest_hash(now));
}

static wf_error *commit(saving *s) {
    WF_TRY(wf_folder_write_file(s->folder, wf_manifest_file_name(&s->manifest, WF_GRAPH_FILE).text,
                                s->graph, strlen(s->graph)));
    bool keeps =
        s->options->keep && s->earlier && is_another_model(&s->earlier->manifest, &s->manifest);
    if (keeps) {
        WF_TRY(wf_history_keep(s->path, s->folder, s->earlier));
        // Runs that are killed between the commit and its trimming must not pile models up.
        wf_history_trim(s->path, s->earlier->manifest.step,
                        WF_MIN(s->options->keep, SIZE_MAX - 1) + 1);
    }
    WF_TRY(wf_folder_commit(s->path, s->folder, &s->manifest));
    if (keeps)
        wf_history_trim(s->path, s->earlier->manifest.step, s->options->keep);
    return NULL;
}

static wf_error *write_model(saving *s) {
    WF_TRY(describe_graph(s));
    WF_TRY(open_earlier(s));
    WF_TRY(wf_session_write_state(s->session, s->options->form, write_state, s));
    return commit(s);
}

// Leftovers go first, since they may hold the room that this save needs, and a run that is always
// killed while it saves would pile them up.
static wf_error *write_in_folder(saving *s, wf_error *(*write_all)(saving *)) {
    WF_TRY(wf_folder_open_to_write(s->path, &s->folder));
    wf_model_files_tidy(s->path, s->folder);
    wf_error *error = write_all(s);
    if (error)
        wf_model_files_tidy(s->path, s->folder);
    wf_folder_close(s->folder);
    return error;
}

// ---- In a group

// Each rank checks its share of the model that is to be kept, and one that is damaged is not.
static wf_error *open_earlier_together(saving *s) {
    size_t keep = s->options->keep;
    size_t doubter = 0;
    WF_TRY(wf_replicas_copy(s->group, "keeping models", &keep, sizeof keep));
    if (!keep)
        return NULL;
    wf_error *error = wf_model_files_map(s->folder, WF_VERIFY_ALL, s->group, &s->earlier);
    if (error && wf_error_code(error) != WF_BAD_MODEL)
        return error;
    wf_error_free(error);
    WF_TRY(wf_replicas_compare(s->group, "checking a model", s->earlier != NULL, &doubter));
    if (doubter) {
        wf_model_files_close(s->earlier);
        s->earlier = NULL;
    }
    return NULL;
}

static wf_error *write_shard(saving *s, const wf_tensor_writer *parts) {
    size_t rank = wf_group_rank(s->group);
    wf_new_file out;
    WF_TRY(wf_folder_begin_file(s->folder, wf_unfinished_name(s->mark + 1 + rank).text, &out));
    wf_error *error = wf_tensor_writer_write(parts, out.file, &s->shard.size, &s->shard.checksum);
    WF_TRY(wf_folder_end_file(&out, wf_shard_name(rank, s->shard.checksum).text, error));
    return wf_folder_sync(s->folder);
}

static wf_error *write_own_state(wf_tensor_writer *state, void *argument) {
    saving *s = argument;
    wf_tensor_writer *parts = NULL, *rest = NULL;
    s->manifest.step = s->session->step;
    wf_error *error = wf_tensor_writer_select(state, true, &parts);
    error = error ? error : write_shard(s, parts);
    if (!error && wf_group_rank(s->group) == 0) {
        error = wf_tensor_writer_select(state, false, &rest);
        error = error ? error : append_file(s, rest);
    }
    wf_tensor_writer_free(parts);
    wf_tensor_writer_free(rest);
    return error;
}

// It succeeds only once every shard is on the disk.
static wf_error *list_shards(saving *s) {
    wf_mail mail = {0};
    size_t size = 0;
    WF_TRY(WF_NEW(&s->manifest.shards, wf_group_size(s->group)));
    wf_error *error = wf_group_gather(s->group, "saving", &s->shard, sizeof s->shard, &mail);
    for (size_t r = 0; !error && r < wf_group_size(s->group); r++)
        s->manifest.shards[s->manifest.shard_count++] =
            *(const wf_listed_file *)wf_mail_from(&mail, r, &size);
    wf_mail_free(&mail);
    return error;
}

static wf_error *write_together(saving *s) {
    WF_TRY(wf_group_agree(s->group, NULL)); // that all have the folder
    WF_TRY(describe_graph(s));
    WF_TRY(open_earlier_together(s));
    WF_TRY(wf_session_write_state(s->session, s->options->form, write_own_state, s));
    WF_TRY(list_shards(s));
    return wf_group_rank(s->group) == 0 ? commit(s) : NULL;
}

// Rank 0 leaves a mark in the folder, by which the others know that theirs is the same one.
static wf_error *lead_save(saving *s) {
    s->mark = wf_random((uint64_t)getpid(), wf_clock_nanoseconds());
    wf_phrase mark = wf_unfinished_name(s->mark);
    wf_error *error = wf_folder_write_file(s->folder, mark.text, "", 0);
    error = error ? error : wf_replicas_copy(s->group, "starting a save", &s->mark, sizeof s->mark);
    error = error ? error : write_together(s);
    if (error) // The others may still be writing shards, which must not outlast the tidying.
        error = wf_group_agree(s->group, cannot_save(s->path, error));
    unlinkat(s->folder, mark.text, 0);
    return error;
}

static wf_error *follow_save(saving *s) {
    WF_TRY(wf_replicas_copy(s->group, "starting a save", &s->mark, sizeof s->mark));
    WF_TRY(wf_folder_open_to_help(s->path, wf_unfinished_name(s->mark).text, &s->folder));
    wf_error *error = write_together(s);
    wf_folder_close(s->folder);
    return error;
}

static wf_error *save_together(saving *s) {
    if (s->options->form.for_serving)
        return wf_fail(WF_INVALID_ARGUMENT, "a group cannot make an export; save a checkpoint, and "
                                            "export that in one process");
    return wf_group_rank(s->group) == 0 ? write_in_folder(s, lead_save) : follow_save(s);
}

// ---- Either way

wf_error *wf_model_check_destination(const char *path) {
    return cannot_save(path, wf_folder_check(path));
}

wf_error *wf_model_save(wf_session *session, const char *path, const wf_save_options *options) {
    saving s = {.session = session, .options = options, .path = path, .group = session->env.group};
    wf_error *error = s.group ? save_together(&s) : write_in_folder(&s, write_model);
    wf_model_files_close(s.earlier);
    wf_free(s.manifest.shards);
    wf_free(s.graph);
    return cannot_save(path, error);
}
