// Finding a csv file's delimiter, header and width. These are wf_csv_format's hooks.
#ifndef WF_IO_CSV_DETECT_H
#define WF_IO_CSV_DETECT_H

#include "io/format.h"

wf_error *wf_csv_detect(const wf_schema *schema, const wf_head *head, wf_arena *arena,
                        wf_text *notices, const wf_layout **layout);
wf_error *wf_csv_detect_loose(const wf_schema *schema, const wf_records *records,
                              wf_layout *layout);

#endif
