#include "runtime/manifest.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "base/json.h"

enum { MODEL_FORMAT = 1, CHECKSUM_DIGITS = 16 };

static const struct {
    const char *key, *extension;
} kinds[WF_MODEL_FILE_COUNT] = {{"graph", ".json"}, {"state", ".safetensors"}};

static bool starts_with_checksum(const char *text) {
    return strspn(text, "0123456789abcdef") == CHECKSUM_DIGITS;
}

wf_phrase wf_manifest_file_name(const wf_manifest *manifest, wf_model_file file) {
    wf_phrase name;
    (void)snprintf(name.text, sizeof name.text, "%s-%016" PRIx64 "%s", kinds[file].key,
                   manifest->files[file].checksum, kinds[file].extension);
    return name;
}

bool wf_is_model_file_name(const char *name) {
    for (size_t i = 0; i < WF_MODEL_FILE_COUNT; i++) {
        size_t size = strlen(kinds[i].key);
        if (strncmp(name, kinds[i].key, size) == 0 && name[size] == '-' &&
            starts_with_checksum(name + size + 1) &&
            strcmp(name + size + 1 + CHECKSUM_DIGITS, kinds[i].extension) == 0)
            return true;
    }
    return strcmp(name, WF_UNFINISHED_NAME) == 0;
}

void wf_manifest_write(const wf_manifest *manifest, wf_text *out) {
    wf_text_format(out, "{\n  \"weft_model\": %d", MODEL_FORMAT);
    for (wf_model_file i = 0; i < WF_MODEL_FILE_COUNT; i++)
        wf_text_format(out,
                       ",\n  \"%s\": {\"file\": \"%s\", \"bytes\": %" PRIu64
                       ", \"xxh3\": \"%016" PRIx64 "\"}",
                       kinds[i].key, wf_manifest_file_name(manifest, i).text,
                       manifest->files[i].size, manifest->files[i].checksum);
    wf_text_append(out, "\n}\n");
}

static wf_error *read_entry(const wf_json *entry, wf_model_file file, wf_manifest *manifest) {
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

static wf_error *read_manifest(const wf_json *json, wf_manifest *manifest) {
    int64_t version = 0;
    WF_TRY(
        wf_error_wrap(wf_json_int64(wf_json_get(json, "weft_model"), &version), "\"weft_model\""));
    if (version != MODEL_FORMAT)
        return wf_fail(WF_BAD_MODEL,
                       "the model has format version %" PRId64
                       ", but this version of Weft reads version %d",
                       version, MODEL_FORMAT);
    for (wf_model_file i = 0; i < WF_MODEL_FILE_COUNT; i++)
        WF_TRY(wf_error_wrap(read_entry(wf_json_get(json, kinds[i].key), i, manifest), "\"%s\"",
                             kinds[i].key));
    return NULL;
}

wf_error *wf_manifest_parse(const char *text, size_t size, wf_manifest *manifest) {
    wf_json *json = NULL;
    wf_error *error = wf_json_parse(text, size, WF_MANIFEST_NAME, &json);
    if (!error)
        error = wf_error_wrap(read_manifest(json, manifest), WF_MANIFEST_NAME);
    wf_json_free(json);
    return wf_error_recode(error, WF_BAD_MODEL);
}

wf_error *wf_model_folder_open(const char *path, bool writing, int *folder) {
    *folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*folder < 0)
        return wf_fail_errno(errno, "cannot open the folder");
    // Some network file systems cannot lock a folder. Saves are still atomic there, one at a time.
    while (flock(*folder, writing ? LOCK_EX : LOCK_SH) != 0 && errno == EINTR) {
    }
    return NULL;
}
