// A folder's earlier models, each kept as a model folder step-N within it.
#ifndef WF_RUNTIME_MODEL_HISTORY_H
#define WF_RUNTIME_MODEL_HISTORY_H

#include "runtime/model/files.h"

// Keeps `model`, which is the one in `folder`, by hard links where the file system has them.
wf_error *wf_history_keep(const char *path, int folder, const wf_model_files *model);

// Removes all but the `keep` latest up to `step`, as far as it can.
void wf_history_trim(const char *path, int64_t step, size_t keep);

#endif
