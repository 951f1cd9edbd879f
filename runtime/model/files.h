// A saved model's files, mapped. They stay readable even if a save then removes them.
#ifndef WF_RUNTIME_MODEL_FILES_H
#define WF_RUNTIME_MODEL_FILES_H

#include <stdatomic.h>

#include "io/safetensors.h"
#include "runtime/model/manifest.h"
#include "runtime/ranks/group.h"

#define WF_STEP_TENSOR "$step"

typedef struct {
    atomic_size_t references; // models with a file in common may share its mapping
    void *bytes;
    size_t size;
    bool verified, copied;
} wf_mapped_file;

typedef struct {
    wf_manifest manifest;
    wf_mapped_file **files; // for each that is listed
    wf_tensor_file *state;  // with the deltas applied or the shards joined, once it has been read
} wf_model_files;

typedef enum {
    WF_GRAPH_ONLY,
    WF_VERIFY_CHEAPLY, // only the sizes of an export's large files are checked
    WF_VERIFY_ALL,
    WF_COPY_ALL, // verified copies take the mappings' place
} wf_model_depth;

// Maps the model at `path`. It shares the mappings of equal files in `known`, which may be NULL,
// and which one thread at a time may pass.
wf_error *wf_model_files_open(const char *path, wf_model_depth depth, const wf_model_files *known,
                              wf_model_files **model);
// The same within a task of `group`, which may be NULL. Every rank maps all of the files, but each
// file is checked by only one, and a rank copies no more than the shards that it checks.
wf_error *wf_model_files_open_together(const char *path, wf_model_depth depth, wf_group *group,
                                       wf_model_files **model);
// This rank's part of that, for a folder that is already locked. Errors do not name it.
wf_error *wf_model_files_map(int folder, wf_model_depth depth, const wf_group *group,
                             wf_model_files **model);
// Removes what failed or killed saves have left in a folder that is open for writing, unless its
// manifest cannot be read.
void wf_model_files_tidy(const char *path, int folder);
void wf_model_files_close(wf_model_files *model);

// Whether the two share all of their mappings.
bool wf_model_files_same(const wf_model_files *a, const wf_model_files *b);

wf_error *wf_model_files_read_state(wf_model_files *model);

#endif
