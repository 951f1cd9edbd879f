// The formats, and the attributes of a node that say how its text is parsed.
#ifndef WF_IO_SCHEMA_H
#define WF_IO_SCHEMA_H

#include "io/format.h"

extern const wf_format wf_csv_format, wf_jsonl_format, wf_libsvm_format, wf_libffm_format,
    wf_multislot_format, wf_slot_format, wf_xdl_format;

// Ends with NULL.
extern const char *const wf_format_names[];

typedef struct {
    int format; // in wf_format_names
    const wf_json *columns, *header;
    wf_strings fields;
    const char *delimiter, *decimal, *group_by;
    bool value_first;
} wf_schema_attrs;

// Fills a zeroed schema. Free its columns even after a failure.
wf_error *wf_schema_read(wf_schema *schema, const wf_schema_attrs *attrs, wf_arena *arena);

#endif
