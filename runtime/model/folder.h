// A model's folder: where one may be made, its lock, and writing its files safely.
#ifndef WF_RUNTIME_MODEL_FOLDER_H
#define WF_RUNTIME_MODEL_FOLDER_H

#include "runtime/model/manifest.h"

// Fails unless `path` is a model, an empty folder, or a place where one can be made.
wf_error *wf_folder_check(const char *path);

// Both open a folder and lock it until it is closed: for any number of readers, or for one writer.
wf_error *wf_folder_open_to_read(const char *path, int *folder);
// This also checks it, and makes it if need be.
wf_error *wf_folder_open_to_write(const char *path, int *folder);
// Opens, without a lock, a folder that another process is writing and has put the file `mark` in.
wf_error *wf_folder_open_to_help(const char *path, const char *mark, int *folder);
void wf_folder_close(int folder);

// A file that is being written under an unfinished name.
typedef struct {
    int folder, file;
    wf_phrase name;
} wf_new_file;

// `unfinished` is WF_UNFINISHED_NAME, or a wf_unfinished_name.
wf_error *wf_folder_begin_file(int folder, const char *unfinished, wf_new_file *file);
// Closes the file and, unless writing it gave `error`, names it once it is safely on the disk.
wf_error *wf_folder_end_file(const wf_new_file *file, const char *name, wf_error *error);
// Both of those, for bytes that are at hand.
wf_error *wf_folder_write_file(int folder, const char *name, const void *bytes, size_t size);

wf_error *wf_folder_sync(int folder);

// Makes the listed files, which have been written, the folder's model, and removes the old one's.
wf_error *wf_folder_commit(const char *path, int folder, const wf_manifest *manifest);

// Removes the files of Weft's own that are not listed. What it cannot goes with the next save.
void wf_folder_remove_unlisted(const char *path, int folder, const wf_manifest *manifest);

// Removes a model, as far as it can, and then its folder if nothing else is there.
void wf_folder_remove(const char *path);

#endif
