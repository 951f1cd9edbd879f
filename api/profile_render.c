// Showing and comparing profiles, from their JSON alone.
#include <string.h>

#include "api/internal.h"
#include "report/render.h"

typedef struct {
    wf_json *json;
    wf_report report;
} opened;

// For close_profile, also after a failure.
static wf_error *open_profile(const char *text, const char *name, opened *profile) {
    WF_TRY(wf_json_parse(text, strlen(text), name, &profile->json));
    return wf_error_wrap(wf_report_read(profile->json, &profile->report), "%s", name);
}

static void close_profile(opened *profile) {
    wf_report_free(&profile->report);
    wf_json_free(profile->json);
}

static wf_error *finish(wf_error *error, wf_text *out, char **text) {
    if (!error)
        return wf_text_finish(out, text);
    wf_text_free(out);
    return error;
}

static wf_error *render(const opened *profile, weft_profile_format format, wf_text *out) {
    switch (format) {
    case WEFT_PROFILE_TEXT:
        wf_report_write_text(&profile->report, out);
        return NULL;
    case WEFT_PROFILE_HTML:
        wf_report_write_html(&profile->report, profile->json, out);
        return NULL;
    case WEFT_PROFILE_JSON:
        wf_json_write(out, profile->json);
        wf_text_append(out, "\n");
        return NULL;
    default:
        return wf_fail(WF_INVALID_ARGUMENT, "weft_profile_render: there is no format %d",
                       (int)format);
    }
}

weft_error *weft_profile_render(const char *json, weft_profile_format format, char **text) {
    WF_REQUIRE(text);
    *text = NULL;
    WF_REQUIRE(json);
    opened profile = {0};
    wf_text out = {0};
    wf_error *error = open_profile(json, "profile", &profile);
    if (!error)
        error = render(&profile, format, &out);
    close_profile(&profile);
    return finish(error, &out, text);
}

weft_error *weft_profile_compare(const char *before_json, const char *after_json,
                                 weft_profile_format format, char **text) {
    WF_REQUIRE(text);
    *text = NULL;
    WF_REQUIRE(before_json);
    WF_REQUIRE(after_json);
    if (format != WEFT_PROFILE_TEXT && format != WEFT_PROFILE_JSON)
        return wf_fail(WF_INVALID_ARGUMENT, "a comparison of profiles is either text or JSON");
    opened before = {0}, after = {0};
    wf_text out = {0};
    wf_error *error = open_profile(before_json, "first profile", &before);
    if (!error)
        error = open_profile(after_json, "second profile", &after);
    if (!error)
        error = format == WEFT_PROFILE_TEXT
                    ? wf_report_compare_text(&before.report, &after.report, &out)
                    : wf_report_compare_json(&before.report, &after.report, &out);
    close_profile(&before);
    close_profile(&after);
    return finish(error, &out, text);
}
