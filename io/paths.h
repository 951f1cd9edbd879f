// Finding the files that folders and globs stand for.
#ifndef WF_IO_PATHS_H
#define WF_IO_PATHS_H

#include "base/fields.h"
#include "base/memory.h"

// Replaces each folder or glob by its files, sorted by the bytes of their paths, and fails if it
// has none. Other paths, and "-", are kept whether or not they exist.
wf_error *wf_paths_expand(wf_strings given, wf_arena *arena, wf_strings *files);

// Whether one such path stands for the file at `path`, by whatever name.
wf_error *wf_paths_include(const char *given, const char *path, bool *includes);

#endif
