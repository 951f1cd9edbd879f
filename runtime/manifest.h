// A model's manifest, and the names of the files in its folder.
#ifndef WF_RUNTIME_MANIFEST_H
#define WF_RUNTIME_MANIFEST_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

#define WF_MANIFEST_NAME "manifest.json"
// Where a file is written before it is renamed.
#define WF_UNFINISHED_NAME "weft-unfinished.tmp"

// A model's files, in order. The deltas, if any, run from the oldest.
enum { WF_GRAPH_FILE, WF_STATE_FILE, WF_FIRST_DELTA, WF_MOST_MODEL_FILES = WF_FIRST_DELTA + 64 };

typedef struct {
    uint64_t size, checksum;
} wf_listed_file;

typedef struct {
    int64_t step;
    bool for_serving;
    wf_listed_file files[WF_MOST_MODEL_FILES];
    size_t file_count;
} wf_manifest;

// The name follows from the checksum, so a manifest cannot point outside its folder.
wf_phrase wf_manifest_file_name(const wf_manifest *manifest, size_t file);

// Whether a save could have made a file of this name, the manifest apart.
bool wf_is_model_file_name(const char *name);

static inline bool wf_listed_file_equal(wf_listed_file a, wf_listed_file b) {
    return a.size == b.size && a.checksum == b.checksum;
}

void wf_manifest_write(const wf_manifest *manifest, wf_text *out);
wf_error *wf_manifest_parse(const char *text, size_t size, wf_manifest *manifest);

#endif
