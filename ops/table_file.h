// The attributes by which a lookup table or vocabulary names its text file.
#ifndef WF_OPS_TABLE_FILE_H
#define WF_OPS_TABLE_FILE_H

#include "base/fields.h"
#include "io/text_table.h"

typedef struct {
    wf_strings paths;
    const wf_json *trim;
    wf_text_table text; // its path is NULL if there is no file
} wf_table_file;

// For a struct whose wf_table_file is called `file`.
#define WF_TABLE_FILE_FIELDS(type)                                                                 \
    WF_FIELD_AS("file", type, file.paths, PATHS,                                                   \
                "A text file with one entry a line. A saved model keeps its contents."),           \
        WF_FIELD_AS("header", type, file.text.header, BOOL,                                        \
                    "Whether the file's first line is to be skipped.", .fallback = "false"),       \
        WF_FIELD_AS("limit", type, file.text.limit, COUNT,                                         \
                    "Reads this many entries, which the file must have."),                         \
        WF_FIELD_AS("trim", type, file.trim, JSON,                                                 \
                    "`true` drops spaces and CSV quotes round the file's strings, and `false` "    \
                    "keeps them. Without it, a file that has any is refused.")

// Sets the path and `trim` of file->text.
wf_error *wf_table_file_check(wf_table_file *file);

#endif
