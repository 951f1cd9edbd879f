#include "runtime/model/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fields.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"

enum { MODEL_FORMAT = 1, CHECKSUM_DIGITS = 16 };

#define SHARD_PREFIX "shard-"
#define UNFINISHED_PREFIX "weft-unfinished-"

static const struct {
    const char *key, *extension;
} kinds[] = {{"graph", ".json"}, {"state", ".safetensors"}, {"delta", ".safetensors"}};

static bool starts_with_checksum(const char *text) {
    return strspn(text, "0123456789abcdef") == CHECKSUM_DIGITS;
}

uint64_t wf_manifest_hash(const wf_manifest *manifest) {
    uint64_t hash = 0;
    for (size_t i = 0; i < wf_manifest_total(manifest); i++)
        hash = wf_random(hash, wf_manifest_file(manifest, i).checksum);
    return hash;
}

// ---- Names

wf_phrase wf_shard_name(size_t rank, uint64_t checksum) {
    wf_phrase name;
    (void)snprintf(name.text, sizeof name.text, SHARD_PREFIX "%zu-%016" PRIx64 ".safetensors", rank,
                   checksum);
    return name;
}

wf_phrase wf_manifest_file_name(const wf_manifest *manifest, size_t file) {
    uint64_t checksum = wf_manifest_file(manifest, file).checksum;
    if (file >= manifest->file_count)
        return wf_shard_name(file - manifest->file_count, checksum);
    size_t kind = WF_MIN(file, WF_FIRST_DELTA);
    wf_phrase name;
    (void)snprintf(name.text, sizeof name.text, "%s-%016" PRIx64 "%s", kinds[kind].key, checksum,
                   kinds[kind].extension);
    return name;
}

wf_phrase wf_unfinished_name(uint64_t writer) {
    wf_phrase name;
    (void)snprintf(name.text, sizeof name.text, UNFINISHED_PREFIX "%016" PRIx64 ".tmp", writer);
    return name;
}

// What follows the prefix, or NULL if the name does not start with it.
static const char *after(const char *name, const char *prefix) {
    return name && strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

static bool is_checksum_and(const char *text, const char *extension) {
    return text && starts_with_checksum(text) && strcmp(text + CHECKSUM_DIGITS, extension) == 0;
}

// SIZE_MAX unless the name is a shard's.
static size_t rank_in_name(const char *name) {
    const char *digits = after(name, SHARD_PREFIX);
    size_t count = digits ? strspn(digits, "0123456789") : 0;
    bool is_shard = count && is_checksum_and(after(digits + count, "-"), ".safetensors");
    return is_shard ? strtoull(digits, NULL, 10) : SIZE_MAX;
}

bool wf_manifest_lists(const wf_manifest *manifest, const char *name) {
    size_t rank = rank_in_name(name);
    if (rank < manifest->shard_count)
        return strcmp(name, wf_shard_name(rank, manifest->shards[rank].checksum).text) == 0;
    for (size_t i = 0; i < manifest->file_count; i++)
        if (strcmp(name, wf_manifest_file_name(manifest, i).text) == 0)
            return true;
    return false;
}

bool wf_is_unfinished_name(const char *name) {
    return strcmp(name, WF_UNFINISHED_NAME) == 0 ||
           is_checksum_and(after(name, UNFINISHED_PREFIX), ".tmp");
}

bool wf_is_model_file_name(const char *name) {
    for (size_t i = 0; i < WF_COUNT(kinds); i++)
        if (is_checksum_and(after(after(name, kinds[i].key), "-"), kinds[i].extension))
            return true;
    return rank_in_name(name) != SIZE_MAX || wf_is_unfinished_name(name);
}

// ---- Writing and reading

static void write_entry(const wf_manifest *manifest, size_t file, wf_text *out) {
    wf_listed_file listed = wf_manifest_file(manifest, file);
    wf_text_format(out, "{\"file\": \"%s\", \"bytes\": %" PRIu64 ", \"xxh3\": \"%016" PRIx64 "\"}",
                   wf_manifest_file_name(manifest, file).text, listed.size, listed.checksum);
}

void wf_manifest_write(const wf_manifest *manifest, wf_text *out) {
    wf_text_format(out, "{\n  \"weft_model\": %d,\n  \"step\": %" PRId64, MODEL_FORMAT,
                   manifest->step);
    if (manifest->for_serving)
        wf_text_append(out, ",\n  \"for_serving\": true");
    for (size_t i = 0; i < WF_FIRST_DELTA; i++) {
        wf_text_format(out, ",\n  \"%s\": ", kinds[i].key);
        write_entry(manifest, i, out);
    }
    size_t total = wf_manifest_total(manifest);
    if (total > WF_FIRST_DELTA)
        wf_text_format(out, ",\n  \"%s\": [", manifest->shard_count ? "shards" : "deltas");
    for (size_t i = WF_FIRST_DELTA; i < total; i++) {
        wf_text_append(out, "\n    ");
        write_entry(manifest, i, out);
        wf_text_append(out, i + 1 < total ? "," : "\n  ]");
    }
    wf_text_append(out, "\n}\n");
}

// Once there is room for shards, the entry is one.
static wf_error *read_entry(const wf_json *entry, wf_manifest *manifest) {
    size_t file = wf_manifest_total(manifest);
    wf_listed_file *listed = manifest->shards ? &manifest->shards[manifest->shard_count++]
                                              : &manifest->files[manifest->file_count++];
    WF_TRY(wf_error_wrap(wf_json_id(wf_json_get(entry, "bytes"), &listed->size), "\"bytes\""));
    const char *digits = wf_json_string(wf_json_get(entry, "xxh3"));
    if (!is_checksum_and(digits, ""))
        return wf_json_expected("an \"xxh3\" of 16 hexadecimal digits", wf_json_get(entry, "xxh3"));
    listed->checksum = strtoull(digits, NULL, 16);
    const char *name = wf_json_string(wf_json_get(entry, "file"));
    if (!name || strcmp(name, wf_manifest_file_name(manifest, file).text) != 0)
        return wf_json_expected("a \"file\" named by its checksum", wf_json_get(entry, "file"));
    return NULL;
}

static wf_error *read_deltas(const wf_json *deltas, wf_manifest *manifest) {
    if (!wf_json_is(deltas, WF_JSON_LIST) ||
        wf_json_count(deltas) > WF_MOST_MODEL_FILES - WF_FIRST_DELTA)
        return wf_json_expected("a list of at most 64 files", deltas);
    WF_JSON_EACH (entry, deltas)
        WF_TRY(read_entry(entry, manifest));
    return NULL;
}

static wf_error *read_shards(const wf_json *shards, wf_manifest *manifest) {
    if (!wf_json_is(shards, WF_JSON_LIST) || wf_json_count(shards) == 0)
        return wf_json_expected("a list of files", shards);
    if (manifest->file_count > WF_FIRST_SHARD)
        return wf_fail(WF_BAD_MODEL, "a model cannot also have \"deltas\"");
    WF_TRY(WF_NEW(&manifest->shards, wf_json_count(shards)));
    WF_JSON_EACH (entry, shards)
        WF_TRY(read_entry(entry, manifest));
    return NULL;
}

// Otherwise a slip in "deltas" would quietly give the model as it was before them.
static wf_error *check_keys(const wf_json *json) {
    static const char *const keys[] = {"weft_model", "step",   "for_serving", "graph",
                                       "state",      "deltas", "shards",      NULL};
    static const wf_field none[] = {{0}};
    return wf_fields_read(&(wf_field_reader){.other = keys}, none, json, NULL);
}

static wf_error *read_members(const wf_json *json, wf_manifest *manifest) {
    const wf_json *for_serving = wf_json_get(json, "for_serving");
    const wf_json *deltas = wf_json_get(json, "deltas");
    const wf_json *shards = wf_json_get(json, "shards");
    *manifest = (wf_manifest){0};
    WF_TRY(wf_error_wrap(wf_json_int64(wf_json_get(json, "step"), &manifest->step), "\"step\""));
    if (for_serving)
        WF_TRY(wf_error_wrap(wf_json_bool(for_serving, &manifest->for_serving), "\"for_serving\""));
    for (size_t i = 0; i < WF_FIRST_DELTA; i++)
        WF_TRY(wf_error_wrap(read_entry(wf_json_get(json, kinds[i].key), manifest), "\"%s\"",
                             kinds[i].key));
    if (deltas)
        WF_TRY(wf_error_wrap(read_deltas(deltas, manifest), "\"deltas\""));
    return shards ? wf_error_wrap(read_shards(shards, manifest), "\"shards\"") : NULL;
}

static wf_error *read_manifest(const wf_json *json, wf_manifest *manifest) {
    int64_t version = 0;
    WF_TRY(
        wf_error_wrap(wf_json_int64(wf_json_get(json, "weft_model"), &version), "\"weft_model\""));
    if (version != MODEL_FORMAT)
        return wf_fail(WF_BAD_MODEL,
                       "the model has format version %" PRId64
                       ", but this version of Weft reads version %d%s",
                       version, MODEL_FORMAT, version > MODEL_FORMAT ? "; use a newer one" : "");
    WF_TRY(check_keys(json));
    return read_members(json, manifest);
}

wf_error *wf_manifest_parse(const char *text, size_t size, wf_manifest *manifest) {
    wf_json *json = NULL;
    wf_error *error = wf_json_parse(text, size, WF_MANIFEST_NAME, &json);
    if (!error)
        error = wf_error_wrap(read_manifest(json, manifest), WF_MANIFEST_NAME);
    wf_json_free(json);
    return wf_error_recode(error, WF_BAD_MODEL);
}
