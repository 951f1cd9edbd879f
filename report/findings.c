#include "report/findings.h"

#include <string.h>

#include "report/finders.h"

enum { MOST_FINDINGS = 5 };

// Lists them by weight, and returns how many there are.
static size_t find_all(const wf_report *report, wf_finding list[WF_FINDER_COUNT]) {
    size_t count = 0;
    for (size_t i = 0; i < WF_FINDER_COUNT && report->steps > 0; i++) {
        wf_finding found = {0};
        wf_finders[i](report, &found);
        if (!found.kind)
            continue;
        size_t place = count++;
        for (; place && list[place - 1].weight < found.weight; place--)
            list[place] = list[place - 1];
        list[place] = found;
    }
    if (!count)
        wf_find_nothing(report, &list[count++]);
    return count;
}

static void put_finding(wf_text *out, const wf_finding *found) {
    wf_text text = {0};
    if (strcmp(found->kind, "none") != 0)
        wf_text_format(&text, "%s: ", found->kind);
    wf_text_append_bytes(&text, found->text.bytes, found->text.size);
    wf_text_inherit_error(out, &found->text);
    wf_text_inherit_error(out, &text);
    wf_json_put(out, NULL, "{");
    wf_json_put_text(out, "kind", found->kind);
    if (found->node)
        wf_json_put_text(out, "node", found->node);
    wf_json_put_number(out, "share", found->share);
    wf_json_put_text(out, "text", text.bytes);
    wf_text_append(out, "}");
    wf_text_free(&text);
}

static wf_error *list_findings(const wf_report *report, wf_json **findings) {
    wf_finding list[WF_FINDER_COUNT];
    size_t count = find_all(report, list);
    wf_text out = {0};
    wf_text_append(&out, "[");
    for (size_t i = 0; i < count; i++) {
        if (i < MOST_FINDINGS)
            put_finding(&out, &list[i]);
        wf_text_free(&list[i].text);
    }
    wf_text_append(&out, "]");
    return wf_json_parse_written(&out, findings);
}

wf_error *wf_profile_add_findings(wf_json *profile) {
    wf_report report;
    wf_json *findings = NULL;
    wf_error *error = wf_report_read(profile, &report);
    if (!error)
        error = list_findings(&report, &findings);
    wf_report_free(&report);
    return error ? error : wf_json_set(profile, "findings", findings);
}
