// A model's manifest, and the names of the files in its folder.
#ifndef WF_RUNTIME_MODEL_MANIFEST_H
#define WF_RUNTIME_MODEL_MANIFEST_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

#define WF_MANIFEST_NAME "manifest.json"
// Where a file is written before it is renamed.
#define WF_UNFINISHED_NAME "weft-unfinished.tmp"

// A model's files, in order. After the state come either deltas, from the oldest, or the shards
// that a group's ranks wrote.
enum { WF_GRAPH_FILE, WF_STATE_FILE, WF_FIRST_DELTA, WF_MOST_MODEL_FILES = WF_FIRST_DELTA + 64 };
enum { WF_FIRST_SHARD = WF_FIRST_DELTA };

typedef struct {
    uint64_t size, checksum;
} wf_listed_file;

typedef struct {
    int64_t step;
    bool for_serving;
    wf_listed_file files[WF_MOST_MODEL_FILES]; // all but the shards
    size_t file_count;
    wf_listed_file *shards; // for wf_free
    size_t shard_count;
} wf_manifest;

static inline size_t wf_manifest_total(const wf_manifest *manifest) {
    return manifest->file_count + manifest->shard_count;
}

static inline wf_listed_file wf_manifest_file(const wf_manifest *manifest, size_t file) {
    return file < manifest->file_count ? manifest->files[file]
                                       : manifest->shards[file - manifest->file_count];
}

// It is equal for manifests that list the same files.
uint64_t wf_manifest_hash(const wf_manifest *manifest);

// The name follows from the checksum, so a manifest cannot point outside its folder.
wf_phrase wf_manifest_file_name(const wf_manifest *manifest, size_t file);

wf_phrase wf_shard_name(size_t rank, uint64_t checksum);
bool wf_manifest_lists(const wf_manifest *manifest, const char *name);

// As WF_UNFINISHED_NAME, for one of several writers.
wf_phrase wf_unfinished_name(uint64_t writer);
bool wf_is_unfinished_name(const char *name);

// Whether a save could have made a file of this name, the manifest apart.
bool wf_is_model_file_name(const char *name);

static inline bool wf_listed_file_equal(wf_listed_file a, wf_listed_file b) {
    return a.size == b.size && a.checksum == b.checksum;
}

void wf_manifest_write(const wf_manifest *manifest, wf_text *out);
// The shards are to be freed even after a failure.
wf_error *wf_manifest_parse(const char *text, size_t size, wf_manifest *manifest);

#endif
