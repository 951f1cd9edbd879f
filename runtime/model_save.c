#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "runtime/manifest.h"
#include "runtime/model.h"

// ---- Where a model may go

static wf_error *check_entries(DIR *entries) {
    bool has_manifest = false;
    bool has_own = false;
    wf_phrase foreign = {""};
    for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
        if (wf_is_model_file_name(entry->d_name))
            has_own |= strcmp(entry->d_name, WF_UNFINISHED_NAME) != 0;
        else if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            foreign = wf_quote(entry->d_name);
        has_manifest |= strcmp(entry->d_name, WF_MANIFEST_NAME) == 0;
    }
    // Without a manifest, files of Weft's own are what is left of a first save that was killed.
    if (!foreign.text[0] || (has_manifest && has_own))
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT, "the folder is not a model, and is not empty: it holds %s",
                   foreign.text);
}

// Checks the nearest folder that exists at or above `path`, which is cut short to find it.
static wf_error *check_writable(char *path) {
    while (access(path, F_OK) != 0 && errno == ENOENT && strrchr(path, '/') > path)
        *strrchr(path, '/') = '\0';
    const char *folder = access(path, F_OK) == 0 ? path : path[0] == '/' ? "/" : ".";
    return access(folder, W_OK | X_OK) == 0 ? NULL
                                            : wf_fail_errno(errno, "cannot write in %s", folder);
}

static wf_error *check_destination(const char *path) {
    char copy[PATH_MAX];
    if (!path[0] || strlen(path) >= sizeof copy)
        return wf_fail(WF_INVALID_ARGUMENT, "the path is empty or too long");
    DIR *entries = opendir(path);
    if (!entries && errno != ENOENT)
        return wf_fail_errno(errno, "a model is a folder, and this cannot be opened as one");
    struct stat link;
    if (!entries && lstat(path, &link) == 0)
        return wf_fail(WF_INVALID_ARGUMENT, "it is a link to nothing");
    wf_error *error = entries ? check_entries(entries) : NULL;
    if (entries)
        closedir(entries);
    memcpy(copy, path, strlen(path) + 1);
    return error ? error : check_writable(copy);
}

static wf_error *cannot_save(const char *path, wf_error *error) {
    return wf_error_wrap(error, "cannot save a model as %s", path);
}

wf_error *wf_model_check_destination(const char *path) {
    return cannot_save(path, check_destination(path));
}

static wf_error *make_folders(const char *path) {
    char prefix[PATH_MAX];
    for (size_t end = 1; end <= strlen(path); end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        (void)snprintf(prefix, sizeof prefix, "%.*s", (int)end, path);
        if (access(prefix, F_OK) != 0 && mkdir(prefix, 0777) != 0 && errno != EEXIST)
            return wf_fail_errno(errno, "cannot make the folder %s", prefix);
    }
    return NULL;
}

// ---- Writing

static wf_error *begin_file(int folder, int *file) {
    unlinkat(folder, WF_UNFINISHED_NAME, 0);
    *file = openat(folder, WF_UNFINISHED_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return *file < 0 ? wf_fail_errno(errno, "cannot create a file") : NULL;
}

// Closes the file and, unless writing it gave `error`, names it once it is safely on the disk.
static wf_error *end_file(int folder, int file, const char *name, wf_error *error) {
    if (!error && fsync(file) != 0)
        error = wf_fail_errno(errno, "cannot write %s", name);
    if (close(file) != 0 && !error)
        error = wf_fail_errno(errno, "cannot write %s", name);
    if (!error && renameat(folder, WF_UNFINISHED_NAME, folder, name) != 0)
        error = wf_fail_errno(errno, "cannot create %s", name);
    if (error)
        unlinkat(folder, WF_UNFINISHED_NAME, 0);
    return error;
}

static wf_error *write_text(int folder, const char *name, const wf_text *text) {
    int file = -1;
    if (text->error)
        return wf_error_copy(text->error);
    WF_TRY(begin_file(folder, &file));
    return end_file(folder, file, name, wf_file_write(file, text->bytes, text->size));
}

static wf_error *write_graph(const wf_graph *graph, int folder, wf_manifest *manifest) {
    wf_text text = {0};
    wf_graph_write(graph, &text);
    manifest->files[WF_GRAPH_FILE].size = text.size;
    manifest->files[WF_GRAPH_FILE].checksum = wf_hash_bytes(text.bytes, text.size, 0);
    wf_error *error =
        write_text(folder, wf_manifest_file_name(manifest, WF_GRAPH_FILE).text, &text);
    wf_text_free(&text);
    return error;
}

typedef struct {
    int folder;
    wf_manifest *manifest;
} destination;

static wf_error *write_state(wf_tensor_writer *writer, void *argument) {
    int folder = ((destination *)argument)->folder;
    wf_manifest *manifest = ((destination *)argument)->manifest;
    int file = -1;
    WF_TRY(begin_file(folder, &file));
    wf_error *error = wf_tensor_writer_write(writer, file, &manifest->files[WF_STATE_FILE].size,
                                             &manifest->files[WF_STATE_FILE].checksum);
    return end_file(folder, file, wf_manifest_file_name(manifest, WF_STATE_FILE).text, error);
}

static wf_error *sync_folder(int folder) {
    // EINVAL is from a file system that has nothing to do for a folder.
    return fsync(folder) == 0 || errno == EINVAL ? NULL
                                                 : wf_fail_errno(errno, "cannot write the folder");
}

static wf_error *write_manifest(int folder, const wf_manifest *manifest) {
    wf_text text = {0};
    wf_manifest_write(manifest, &text);
    wf_error *error = write_text(folder, WF_MANIFEST_NAME, &text);
    wf_text_free(&text);
    return error;
}

static bool is_listed(const wf_manifest *manifest, const char *name) {
    for (wf_model_file i = 0; i < WF_MODEL_FILE_COUNT; i++)
        if (strcmp(name, wf_manifest_file_name(manifest, i).text) == 0)
            return true;
    return false;
}

// The model is safe by now, and what cannot be removed goes with the next save.
static void remove_unlisted(const char *path, int folder, const wf_manifest *manifest) {
    DIR *entries = opendir(path);
    if (!entries)
        return;
    for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries))
        if (wf_is_model_file_name(entry->d_name) && !is_listed(manifest, entry->d_name))
            unlinkat(folder, entry->d_name, 0);
    closedir(entries);
}

static wf_error *write_model(wf_session *session, const char *path, const wf_save_options *options,
                             int folder) {
    wf_manifest manifest = {0};
    WF_TRY(check_destination(path)); // Again, now that all of the path exists and it is locked.
    WF_TRY(wf_session_write_state(session, options->form, write_state,
                                  &(destination){folder, &manifest}));
    WF_TRY(write_graph(session->graph, folder, &manifest));
    WF_TRY(sync_folder(folder)); // The manifest must not reach the disk before the names it lists.
    WF_TRY(write_manifest(folder, &manifest));
    WF_TRY(sync_folder(folder));
    remove_unlisted(path, folder, &manifest);
    return NULL;
}

static wf_error *save(wf_session *session, const char *path, const wf_save_options *options) {
    int folder = -1;
    WF_TRY(check_destination(path));
    WF_TRY(make_folders(path));
    WF_TRY(wf_model_folder_open(path, true, &folder));
    wf_error *error = write_model(session, path, options, folder);
    close(folder);
    return error;
}

wf_error *wf_model_save(wf_session *session, const char *path, const wf_save_options *options) {
    return cannot_save(path, save(session, path, options));
}
