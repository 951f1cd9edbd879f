#include "ops/table_file.h"

wf_error *wf_table_file_check(wf_table_file *file) {
    bool trim = false;
    if (file->paths.count > 1)
        return wf_fail(WF_BAD_GRAPH, "\"file\" must be one path");
    if (file->paths.count == 0 && (file->trim || file->text.header || file->text.limit))
        return wf_fail(WF_BAD_GRAPH, "\"header\", \"limit\" and \"trim\" need a \"file\"");
    if (file->trim)
        WF_TRY(wf_error_wrap(wf_json_bool(file->trim, &trim), "\"trim\""));
    file->text.trim = !file->trim ? WF_TRIM_ASK : trim ? WF_TRIM_YES : WF_TRIM_NO;
    file->text.path = file->paths.count ? file->paths.items[0] : NULL;
    return NULL;
}
