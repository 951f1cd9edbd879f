// What a profile says to fix, in a few plain sentences.
#ifndef WF_REPORT_FINDINGS_H
#define WF_REPORT_FINDINGS_H

#include "base/json.h"

// Sets the "findings" of a tree from wf_json_parse, the most important first. There is always one.
wf_error *wf_profile_add_findings(wf_json *profile);

#endif
