// The input is a bundle that describes a model, from which a folder with true checksums is made.
//
// Its first part is the graph. A part named "state", "delta" or "shard" starts such a file, with
// its own bytes or, if it has none, with the tensors that follow it. Those are named as in
// "F32 3,2 h1/kernel", and their bytes are repeated or cut to fit that shape. Any other part is a
// file: data, of which a `read` node gets the first, or else a "manifest.json" that replaces the
// true one, whose step is the last "$step".
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/memory.h"
#include "runtime/model/files.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/exercise.h"

enum { MOST_SHARDS = 4, MOST_TENSOR_BYTES = 1 << 16 };

typedef struct {
    wf_manifest manifest;
    wf_listed_file shards[MOST_SHARDS];
    bool in_file, is_shard;
    weft_string raw;
    wf_text header, tensors;
} model_writer;

static void write_in_model(const char *name, weft_string bytes) {
    char path[sizeof(wf_phrase) + 8];
    (void)snprintf(path, sizeof path, "model/%s", name);
    fuzz_write_file(path, bytes);
}

static void add_file(model_writer *w, weft_string bytes) {
    wf_manifest *m = &w->manifest;
    if (m->shard_count == MOST_SHARDS || m->file_count == WF_MOST_MODEL_FILES)
        return;
    wf_listed_file listed = {bytes.size, wf_hash_bytes(bytes.bytes, bytes.size, 0)};
    if (m->shard_count || (w->is_shard && m->file_count == WF_FIRST_SHARD))
        m->shards[m->shard_count++] = listed;
    else
        m->files[m->file_count++] = listed;
    write_in_model(wf_manifest_file_name(m, wf_manifest_total(m) - 1).text, bytes);
}

static void finish_file(model_writer *w) {
    wf_text file = {0};
    wf_text_append(&w->header, w->header.size ? "}" : "{}");
    wf_text_append_bytes(&w->header, "        ", -w->header.size % 8);
    uint64_t length = w->header.size;
    wf_text_append_bytes(&file, (const char *)&length, sizeof length);
    wf_text_append_bytes(&file, w->header.bytes, w->header.size);
    wf_text_append_bytes(&file, w->tensors.bytes, w->tensors.size);
    if (w->in_file && !file.error)
        add_file(w, w->raw.size ? w->raw : (weft_string){file.bytes, file.size});
    wf_text_free(&file);
    wf_text_free(&w->header);
    wf_text_free(&w->tensors);
}

static size_t count_bytes(const char *dtype, const char *shape) {
    size_t bytes = strtoul(dtype + 1, NULL, 10) / 8;
    for (char *end = NULL; *shape; shape = end + (*end != '\0'))
        bytes *= strtoul(shape, &end, 10);
    return WF_MIN(bytes, MOST_TENSOR_BYTES);
}

static bool add_tensor(model_writer *w, bundle_part *part) {
    char *shape = strchr(part->name, ' ');
    char *name = shape ? strchr(shape + 1, ' ') : NULL;
    if (!name)
        return false;
    *shape++ = *name++ = '\0';
    size_t begin = w->tensors.size;
    size_t size = count_bytes(part->name, shape);
    weft_string fill = part->bytes.size ? part->bytes : (weft_string){"\0\0\0\0\0\0\0", 8};
    for (size_t done = 0; done < size; done += fill.size)
        wf_text_append_bytes(&w->tensors, fill.bytes, WF_MIN(fill.size, size - done));
    if (strcmp(name, WF_STEP_TENSOR) == 0 && size == sizeof w->manifest.step && !w->tensors.error)
        memcpy(&w->manifest.step, w->tensors.bytes + begin, size);
    wf_text_format(&w->header,
                   "%c\"%s\":{\"dtype\":\"%s\",\"shape\":[%s],\"data_offsets\":[%zu,%zu]}",
                   w->header.size ? ',' : '{', name, part->name, shape, begin, begin + size);
    return true;
}

static bool start_file(model_writer *w, const bundle_part *part) {
    bool is_shard = strcmp(part->name, "shard") == 0;
    if (!is_shard && strcmp(part->name, "state") != 0 && strcmp(part->name, "delta") != 0)
        return false;
    finish_file(w);
    w->in_file = true;
    w->is_shard = is_shard;
    w->raw = part->bytes;
    return true;
}

static void write_model(weft_string input, bool for_serving) {
    if (mkdir("model", 0700) != 0)
        fuzz_fail("cannot make the model's folder");
    model_writer w = {.manifest = {.for_serving = for_serving, .shards = w.shards}};
    bundle_part part = bundle_first(input);
    add_file(&w, part.bytes);
    while (bundle_next(&part))
        if (!start_file(&w, &part) && !add_tensor(&w, &part))
            bundle_write(&part);
    finish_file(&w);
    wf_text manifest = {0};
    wf_manifest_write(&w.manifest, &manifest);
    if (rename(WF_MANIFEST_NAME, "model/" WF_MANIFEST_NAME) != 0 && !manifest.error)
        write_in_model(WF_MANIFEST_NAME, (weft_string){manifest.bytes, manifest.size});
    wf_text_free(&manifest);
}

static wf_error *check_size(void) {
    weft_graph *graph = NULL;
    WF_TRY(weft_graph_load("model", NULL, &graph));
    wf_error *error = exercise_check_size(graph);
    weft_graph_free(graph);
    return error;
}

static wf_error *open_and_use(weft_session_options options, const char *data) {
    weft_session *session = NULL;
    WF_TRY(check_size());
    WF_TRY(weft_session_open("model", &options, &session));
    exercise_states(session);
    wf_error *error = exercise_runs(session, data, !options.read_only);
    if (!options.read_only)
        wf_error_free(weft_session_save(
            session, "model", &(weft_save_options){sizeof(weft_save_options), .delta = true}));
    weft_session_free(session);
    return error;
}

// Mostly in the usual way for its kind, and else in one of the others.
static wf_error *fuzz_model(weft_string input, bool for_serving) {
    enum { OTHER_MODE = 1, IN_MEMORY_OR_WARM, WAYS = 5 };
    write_model(input, for_serving);
    weft_session_options options = fuzz_session_options();
    options.read_only = for_serving != (input.size % WAYS == OTHER_MODE);
    if (input.size % WAYS == IN_MEMORY_OR_WARM) {
        options.in_memory = for_serving;
        options.warm_start = for_serving ? NULL : "model";
    }
    return open_and_use(options, bundle_first_file(input).name);
}

wf_error *fuzz_checkpoint(const char *name, weft_string input) {
    (void)name;
    return fuzz_model(input, false);
}

wf_error *fuzz_export(const char *name, weft_string input) {
    (void)name;
    return fuzz_model(input, true);
}
