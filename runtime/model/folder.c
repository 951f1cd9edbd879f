#include "runtime/model/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

// ---- Where a model may go

static wf_error *check_entries(DIR *entries) {
    bool has_manifest = false;
    bool has_own = false;
    wf_phrase foreign = {""};
    for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
        if (wf_is_model_file_name(entry->d_name))
            has_own |= !wf_is_unfinished_name(entry->d_name);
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

wf_error *wf_folder_check(const char *path) {
    char copy[PATH_MAX];
    if (!path[0] || strlen(path) >= sizeof copy)
        return wf_fail(WF_INVALID_ARGUMENT, "the path is empty or too long");
    DIR *entries = opendir(path);
    if (!entries && errno == ENOTDIR)
        return wf_fail_errno(errno, "a model is a folder, and this cannot be opened as one");
    if (!entries && errno != ENOENT)
        return wf_fail_errno(errno, "cannot list the folder");
    struct stat link;
    if (!entries && lstat(path, &link) == 0)
        return wf_fail(WF_INVALID_ARGUMENT, "it is a link to nothing");
    wf_error *error = entries ? check_entries(entries) : NULL;
    if (entries)
        closedir(entries);
    memcpy(copy, path, strlen(path) + 1);
    return error ? error : check_writable(copy);
}

// A new folder is only safe on the disk once its parent has been synced.
static wf_error *make_folder(const char *path) {
    char parent[PATH_MAX + sizeof "/.."];
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return wf_fail_errno(errno, "cannot make the folder %s", path);
    (void)snprintf(parent, sizeof parent, "%s/..", path);
    int folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) // One may be allowed to write there, and not to read.
        return NULL;
    wf_error *error = wf_folder_sync(folder);
    close(folder);
    return error;
}

static wf_error *make_folders(const char *path) {
    char prefix[PATH_MAX];
    for (size_t end = 1; end <= strlen(path); end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        (void)snprintf(prefix, sizeof prefix, "%.*s", (int)end, path);
        if (access(prefix, F_OK) != 0)
            WF_TRY(make_folder(prefix));
    }
    return NULL;
}

// ---- Opening

static wf_error *open_locked(const char *path, int flags, int lock, int *folder) {
    *folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
    if (*folder < 0)
        return wf_fail_errno(errno, "cannot open the folder");
    // Some network file systems cannot lock a folder. Saves are still atomic there, one at a time.
    while (flock(*folder, lock) != 0 && errno == EINTR) {
    }
    return NULL;
}

// Closing alone would leave the lock with any process that the host has forked meanwhile.
void wf_folder_close(int folder) {
    flock(folder, LOCK_UN);
    close(folder);
}

wf_error *wf_folder_open_to_read(const char *path, int *folder) {
    return open_locked(path, 0, LOCK_SH, folder);
}

wf_error *wf_folder_open_to_write(const char *path, int *folder) {
    WF_TRY(wf_folder_check(path));
    WF_TRY(make_folders(path));
    WF_TRY(open_locked(path, 0, LOCK_EX, folder));
    wf_error *error =
        wf_folder_check(path); // Again, now that all of the path exists and is locked.
    if (error)
        wf_folder_close(*folder);
    return error;
}

wf_error *wf_folder_open_to_help(const char *path, const char *mark, int *folder) {
    *folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*folder >= 0 && faccessat(*folder, mark, F_OK, 0) == 0)
        return NULL;
    wf_error *error = wf_fail_errno(errno, "all ranks must share the folder, but this one does not "
                                           "see what rank 0 has written there");
    if (*folder >= 0)
        close(*folder);
    return error;
}

// ---- Writing

wf_error *wf_folder_begin_file(int folder, const char *unfinished, wf_new_file *file) {
    (void)snprintf(file->name.text, sizeof file->name.text, "%s", unfinished);
    unlinkat(folder, unfinished, 0);
    file->folder = folder;
    file->file = openat(folder, unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return file->file < 0 ? wf_fail_errno(errno, "cannot create %s", unfinished) : NULL;
}

wf_error *wf_folder_end_file(const wf_new_file *file, const char *name, wf_error *error) {
    if (error && wf_error_code(error) == WF_IO_FAILED)
        error = wf_error_wrap(error, "%s", file->name.text);
    if (!error && fsync(file->file) != 0)
        error = wf_fail_errno(errno, "cannot write %s", name);
    if (close(file->file) != 0 && !error)
        error = wf_fail_errno(errno, "cannot write %s", name);
    if (!error && renameat(file->folder, file->name.text, file->folder, name) != 0)
        error = wf_fail_errno(errno, "cannot create %s", name);
    if (error)
        unlinkat(file->folder, file->name.text, 0);
    return error;
}

wf_error *wf_folder_write_file(int folder, const char *name, const void *bytes, size_t size) {
    wf_new_file file;
    WF_TRY(wf_folder_begin_file(folder, WF_UNFINISHED_NAME, &file));
    return wf_folder_end_file(&file, name, wf_file_write(file.file, bytes, size));
}

wf_error *wf_folder_sync(int folder) {
    // EINVAL is from a file system that has nothing to do for a folder.
    return fsync(folder) == 0 || errno == EINVAL ? NULL
                                                 : wf_fail_errno(errno, "cannot write the folder");
}

static wf_error *write_manifest(int folder, const wf_manifest *manifest) {
    wf_text text = {0};
    char *json = NULL;
    wf_manifest_write(manifest, &text);
    WF_TRY(wf_text_finish(&text, &json));
    wf_error *error = wf_folder_write_file(folder, WF_MANIFEST_NAME, json, strlen(json));
    wf_free(json);
    return error;
}

void wf_folder_remove_unlisted(const char *path, int folder, const wf_manifest *manifest) {
    DIR *entries = opendir(path);
    if (!entries)
        return;
    for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries))
        if (wf_is_model_file_name(entry->d_name) && !wf_manifest_lists(manifest, entry->d_name))
            unlinkat(folder, entry->d_name, 0);
    closedir(entries);
}

wf_error *wf_folder_commit(const char *path, int folder, const wf_manifest *manifest) {
    WF_TRY(
        wf_folder_sync(folder)); // The manifest must not reach the disk before the names it lists.
    WF_TRY(write_manifest(folder, manifest));
    WF_TRY(
        wf_error_wrap(wf_folder_sync(folder), WF_MANIFEST_NAME " is in place, but may not last"));
    wf_folder_remove_unlisted(path, folder, manifest);
    return NULL;
}

void wf_folder_remove(const char *path) {
    int folder = -1;
    wf_error *error = wf_folder_check(path);
    if (!error)
        error = open_locked(path, O_NOFOLLOW, LOCK_EX, &folder);
    if (!error) {
        if (unlinkat(folder, WF_MANIFEST_NAME, 0) == 0 || errno == ENOENT)
            wf_folder_remove_unlisted(path, folder, &(wf_manifest){0});
        rmdir(path);
        wf_folder_close(folder);
    }
    wf_error_free(error);
}
