// Whole files and paths.
#ifndef WF_BASE_FILE_H
#define WF_BASE_FILE_H

#include <stddef.h>

#include "base/error.h"
#include "base/memory.h"

// Reads a file or pipe of at most `most_bytes`. The bytes are terminated, and are for wf_free.
wf_error *wf_file_read(const char *path, size_t most_bytes, char **bytes, size_t *size);
// The text of a small file of the system's, for wf_free, or NULL if it cannot be read.
char *wf_file_read_if_present(const char *path);
WF_FAILS wf_error *wf_file_too_large(const char *name, size_t most_bytes);

// Writes all of the bytes to an open file.
wf_error *wf_file_write(int file, const void *bytes, size_t size);

// `path` as seen from `folder`, which may be NULL for the working folder.
wf_error *wf_path_join(wf_arena *arena, const char *folder, const char *path, const char **joined);

// The folder that holds `path`, or NULL for the working folder.
wf_error *wf_path_folder(wf_arena *arena, const char *path, const char **folder);

#endif
