#include "runtime/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/memory.h"

enum { MODEL_FORMAT = 1, CHECKSUM_DIGITS = 16 };

static const struct {
    const char *key, *extension;
} kinds[] = {{"graph", ".json"}, {"state", ".safetensors"}, {"delta", ".safetensors"}};

static bool starts_with_checksum(const char *text) {
    return strspn(text, "0123456789abcdef") == CHECKSUM_DIGITS;
}

wf_phrase wf_manifest_file_name(const wf_manifest *manifest, size_t file) {
    size_t kind = WF_MIN(file, WF_FIRST_DELTA);
    wf_phrase name;
    (void)snprintf(name.text, sizeof name.text, "%s-%016" PRIx64 "%s", kinds[kind].key,
                   manifest->files[file].checksum, kinds[kind].extension);
    return name;
}

bool wf_is_model_file_name(const char *name) {
    for (size_t i = 0; i < WF_COUNT(kinds); i++) {
        size_t size = strlen(kinds[i].key);
        if (strncmp(name, kinds[i].key, size) == 0 && name[size] == '-' &&
            starts_with_checksum(name + size + 1) &&
            strcmp(name + size + 1 + CHECKSUM_DIGITS, kinds[i].extension) == 0)
            return true;
    }
    return strcmp(name, WF_UNFINISHED_NAME) == 0;
}

static void write_entry(const wf_manifest *manifest, size_t file, wf_text *out) {
    wf_text_format(out, "{\"file\": \"%s\", \"bytes\": %" PRIu64 ", \"xxh3\": \"%016" PRIx64 "\"}",
                   wf_manifest_file_name(manifest, file).text, manifest->files[file].size,
                   manifest->files[file].checksum);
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
    for (size_t i = WF_FIRST_DELTA; i < manifest->file_count; i++) {
        wf_text_append(out, i == WF_FIRST_DELTA ? ",\n  \"deltas\": [\n    " : ",\n    ");
        write_entry(manifest, i, out);
    }
    wf_text_append(out, manifest->file_count > WF_FIRST_DELTA ? "\n  ]\n}\n" : "\n}\n");
}

static wf_error *read_entry(const wf_json *entry, wf_manifest *manifest) {
    size_t file = manifest->file_count++;
    WF_TRY(wf_error_wrap(wf_json_id(wf_json_get(entry, "bytes"), &manifest->files[file].size),
                         "\"bytes\""));
    const char *digits = wf_json_string(wf_json_get(entry, "xxh3"));
    if (!digits || !starts_with_checksum(digits) || digits[CHECKSUM_DIGITS])
        return wf_json_expected("an \"xxh3\" of 16 hexadecimal digits", wf_json_get(entry, "xxh3"));
    manifest->files[file].checksum = strtoull(digits, NULL, 16);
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

static wf_error *read_members(const wf_json *json, wf_manifest *manifest) {
    const wf_json *for_serving = wf_json_get(json, "for_serving");
    const wf_json *deltas = wf_json_get(json, "deltas");
    *manifest = (wf_manifest){0};
    WF_TRY(wf_error_wrap(wf_json_int64(wf_json_get(json, "step"), &manifest->step), "\"step\""));
    if (for_serving)
        WF_TRY(wf_error_wrap(wf_json_bool(for_serving, &manifest->for_serving), "\"for_serving\""));
    for (size_t i = 0; i < WF_FIRST_DELTA; i++)
        WF_TRY(wf_error_wrap(read_entry(wf_json_get(json, kinds[i].key), manifest), "\"%s\"",
                             kinds[i].key));
    return deltas ? wf_error_wrap(read_deltas(deltas, manifest), "\"deltas\"") : NULL;
}

static wf_error *read_manifest(const wf_json *json, wf_manifest *manifest) {
    int64_t version = 0;
    WF_TRY(
        wf_error_wrap(wf_json_int64(wf_json_get(json, "weft_model"), &version), "\"weft_model\""));
    if (version != MODEL_FORMAT)
        return wf_fail(WF_BAD_MODEL,
                       "the model has format version %" PRId64
                       ", but this version of Weft reads version %d",
                       version, MODEL_FORMAT);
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
