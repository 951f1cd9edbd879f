// Telling an export from a checkpoint, without opening either.
#include "api/internal.h"
#include "runtime/model_files.h"

bool weft_model_is_export(const char *path) {
    if (!weft_model_exists(path))
        return false;
    wf_model_files *files = NULL;
    wf_error *error = wf_model_files_open(path, WF_GRAPH_ONLY, NULL, &files);
    if (error) {
        wf_error_free(error);
        return false;
    }
    bool is_export = files->manifest.for_serving;
    wf_model_files_close(files);
    return is_export;
}
