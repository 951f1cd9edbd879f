// The input is a saved profile. It is shown in every format, and compared with itself or, if it is
// a bundle, with its second part.
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "tests/fuzz/bundle.h"
#include "tests/fuzz/target.h"

static void check_text(const char *text) {
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' && *at != '\n')
            fuzz_fail("a profile's text has the control character %d", *at);
}

static void check_json(const char *text) {
    wf_json *json = NULL;
    wf_error_free(fuzz_must(wf_json_parse(text, strlen(text), "output", &json), "read it back"));
    wf_json_free(json);
}

static wf_error *check_shown(wf_error *error, weft_profile_format format, char **text) {
    if (!error && format != WEFT_PROFILE_HTML)
        (format == WEFT_PROFILE_TEXT ? check_text : check_json)(*text);
    weft_text_free(*text);
    return error;
}

static wf_error *show(const char *before, const char *after) {
    char *text = NULL;
    for (weft_profile_format format = 0; format <= WEFT_PROFILE_JSON; format++) {
        WF_TRY(check_shown(weft_profile_render(before, format, &text), format, &text));
        if (format != WEFT_PROFILE_HTML)
            WF_TRY(check_shown(weft_profile_compare(before, after, format, &text), format, &text));
    }
    return NULL;
}

wf_error *fuzz_profile(const char *name, weft_string input) {
    (void)name;
    bundle_part part = bundle_first(input);
    char *before = strndup(part.bytes.bytes, part.bytes.size);
    (void)bundle_next(&part);
    char *after = strndup(part.bytes.bytes, part.bytes.size);
    wf_error *error = show(before, after);
    free(before);
    free(after);
    return error;
}
