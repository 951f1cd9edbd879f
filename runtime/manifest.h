// A model's manifest, and the names of the files in its folder.
#ifndef WF_RUNTIME_MANIFEST_H
#define WF_RUNTIME_MANIFEST_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

#define WF_MANIFEST_NAME "manifest.json"
// Where a file is written before it is renamed.
#define WF_UNFINISHED_NAME "weft-unfinished.tmp"

typedef enum { WF_GRAPH_FILE, WF_STATE_FILE, WF_MODEL_FILE_COUNT } wf_model_file;

typedef struct {
    struct {
        uint64_t size, checksum;
    } files[WF_MODEL_FILE_COUNT];
} wf_manifest;

// The name follows from the checksum, so a manifest cannot point outside its folder.
wf_phrase wf_manifest_file_name(const wf_manifest *manifest, wf_model_file file);

// Whether a save could have made a file of this name, the manifest apart.
bool wf_is_model_file_name(const char *name);

void wf_manifest_write(const wf_manifest *manifest, wf_text *out);
wf_error *wf_manifest_parse(const char *text, size_t size, wf_manifest *manifest);

// Opens a model's folder and locks it until it is closed: for one writer, or any number of readers.
wf_error *wf_model_folder_open(const char *path, bool writing, int *folder);

#endif
