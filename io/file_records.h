// The records of a list of files, in order.
#ifndef WF_IO_FILE_RECORDS_H
#define WF_IO_FILE_RECORDS_H

#include "base/encoding.h"
#include "io/format.h"
#include "io/supply.h"

typedef struct {
    const wf_schema *schema;
    wf_strings files;         // or folders, or globs; "-" is standard input
    const char *pipe_command; // or NULL
    const char *why_again;    // what they will be read again for, such as "repeat"; NULL if never
    wf_encoding encoding;
} wf_file_options;

// Checks that every file can be read, and does not block. What `options` points to outlives the
// supply.
wf_error *wf_supply_files(const wf_file_options *options, wf_supply **supply);

#endif
