// wf_format's detection hooks for the formats that have a record on each line, and no header.
#ifndef WF_IO_LINES_H
#define WF_IO_LINES_H

#include "io/format.h"

wf_error *wf_lines_detect(const wf_schema *schema, const wf_head *head, wf_arena *arena,
                          wf_text *notices, const wf_layout **layout);
wf_error *wf_lines_detect_loose(const wf_schema *schema, const wf_records *records,
                                wf_layout *layout);

#endif
