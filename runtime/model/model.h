// Models on disk: a folder of immutable files, named by their checksums, and a manifest that says
// which of them are the model. Renaming the manifest into place is what commits a save.
// With a group, saving and opening are done by all ranks, within a task.
#ifndef WF_RUNTIME_MODEL_MODEL_H
#define WF_RUNTIME_MODEL_MODEL_H

#include "runtime/session.h"

typedef struct {
    wf_save_form form;
    bool delta;  // adds only what differs to the model that is there, if that is worthwhile
    size_t keep; // earlier models to keep
} wf_save_options;

wf_error *wf_model_save(wf_session *session, const char *path, const wf_save_options *options);

// Fails unless `path` is a model, an empty folder, or a place where one can be made.
wf_error *wf_model_check_destination(const char *path);

// source->file is a model folder or a graph file, which gives a new model.
wf_error *wf_model_open(const wf_graph_source *source, const wf_session_options *options,
                        wf_session **session);
// The same for a folder's files, which it takes over even if it fails.
wf_error *wf_model_open_files(wf_model_files *files, const wf_graph_source *source,
                              const wf_session_options *options, wf_session **session);

// Starts a new model, which is warm if the options say so.
wf_error *wf_model_create(wf_graph *graph, const wf_session_options *options, wf_session **session);

// Gives `graph` the state of the model at `path`, whose own graph must be the same.
wf_error *wf_model_restore(wf_graph *graph, const char *path, const wf_session_options *options,
                           wf_session **session);

#endif
