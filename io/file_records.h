// The records of a list of files, in order.
#ifndef WF_IO_FILE_RECORDS_H
#define WF_IO_FILE_RECORDS_H

#include "base/encoding.h"
#include "io/format.h"
#include "io/raw_input.h"
#include "io/supply.h"

typedef struct {
    const wf_schema *schema;
    wf_strings files;         // or folders, or globs; "-" is standard input
    const char *pipe_command; // or NULL
    wf_encoding encoding;
} wf_file_options;

typedef struct {
    const char *path;
    int64_t size; // 0 if it streams
    bool streams;
    const wf_layout *layout; // NULL until the file is first opened
    uint64_t version;        // of the file that the layout describes
    bool guess_told;         // about its encoding
} wf_data_file;

// What the supplies that read a list of files share. Records point into it.
typedef struct {
    wf_file_options options;
    wf_data_file *files;
    size_t count;
    int64_t bytes;
    const char *pipe; // the name of the first file that streams, or NULL
    uint64_t fingerprint;
    wf_arena arena;
    wf_interrupt interrupt; // makes their reads fail soon
} wf_file_set;

// Checks that every file can be read, and does not block. What `options` points to outlives the
// set.
wf_error *wf_file_set_open(const wf_file_options *options, wf_file_set **set);
void wf_file_set_close(wf_file_set *set);

// Whether a file can be read by byte ranges, as far as its start shows.
wf_error *wf_file_set_can_cut(wf_file_set *set, size_t file, bool *can);

// Some consecutive files of a set, or a part of one.
typedef struct {
    size_t first, count;
    wf_byte_range *range; // or NULL
    int64_t bytes;
} wf_file_span;

// `set` outlives the supply. Without a span, it reads all of it.
wf_error *wf_supply_files(wf_file_set *set, const wf_file_span *span, wf_supply **supply);

#endif
