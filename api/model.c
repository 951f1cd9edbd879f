// Questions about a model's folder that need no session.
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "api/internal.h"
#include "runtime/model/files.h"
#include "runtime/model/manifest.h"
#include "runtime/model/model.h"

weft_error *weft_model_check_destination(const char *path) {
    WF_REQUIRE(path);
    return wf_model_check_destination(path);
}

// A disk that does not answer must not make a resumed run start afresh, over its checkpoint.
bool weft_model_exists(const char *path) {
    char manifest[PATH_MAX];
    return path && snprintf(manifest, sizeof manifest, "%s/" WF_MANIFEST_NAME, path) < PATH_MAX &&
           (access(manifest, F_OK) == 0 || errno == EIO || errno == ESTALE || errno == ENOMEM);
}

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
