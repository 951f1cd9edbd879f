// The forms in which a profile is shown. Each appends to `out`, which keeps any failure.
#ifndef WF_REPORT_RENDER_H
#define WF_REPORT_RENDER_H

#include "report/report.h"

void wf_report_write_text(const wf_report *report, wf_text *out);
// `json` is what the report was read from.
void wf_report_write_html(const wf_report *report, const wf_json *json, wf_text *out);

// How the time of one step changed, in all and by node.
wf_error *wf_report_compare_text(const wf_report *before, const wf_report *after, wf_text *out);
wf_error *wf_report_compare_json(const wf_report *before, const wf_report *after, wf_text *out);

#endif
