// The version, errors, and the checks on arguments that every part of the API makes.
#include <stdarg.h>
#include <string.h>

#include "api/internal.h"
#include "base/utf8.h"

_Static_assert((int)WEFT_INVALID_ARGUMENT == WF_INVALID_ARGUMENT &&
                   (int)WEFT_CANCELLED == WF_CANCELLED,
               "weft_code mirrors wf_code");

// A caller's padding may hold anything, so a member that took its place would read garbage from
// older programs. Add members only at the end, with no gap before or after them: fill the word of
// a lone bool with a `reserved` array.
#define ENDS_WITH(type, last)                                                                      \
    _Static_assert(offsetof(type, last) + sizeof(__typeof__((type){0}.last)) == sizeof(type),      \
                   #type " must end with " #last ", and no padding")

ENDS_WITH(weft_function_definition, free_state);
ENDS_WITH(weft_op_definition, free_user);
ENDS_WITH(weft_graph_options, group);
ENDS_WITH(weft_draft_options, user);
ENDS_WITH(weft_session_options, user);
ENDS_WITH(weft_save_options, keep);
ENDS_WITH(weft_context_options, max_bad_rows);
ENDS_WITH(weft_loop_options, best_path);
ENDS_WITH(weft_dot_options, device);
ENDS_WITH(weft_plan_options, ranks);
ENDS_WITH(weft_profile_options, skip_steps);
ENDS_WITH(weft_trace_options, steps);

const char *weft_version(void) {
    return PACKAGE_VERSION;
}

void weft_text_free(char *text) {
    wf_free(text);
}

void weft_text_sanitize(char *text, size_t size) {
    if (text)
        wf_utf8_sanitize(text, size);
}

weft_code weft_error_code(const weft_error *error) {
    return error ? (weft_code)wf_error_code(error) : WEFT_OK;
}

const char *weft_error_message(const weft_error *error) {
    return error ? wf_error_message(error) : "";
}

void weft_error_free(weft_error *error) {
    wf_error_free(error);
}

weft_error *weft_error_create(weft_code code, const char *format, ...) {
    WF_REQUIRE(format);
    bool known = code > WEFT_OK && code <= WEFT_CANCELLED;
    va_list args;
    va_start(args, format);
    wf_error *error = wf_fail_list(known ? (wf_code)code : WF_INVALID_ARGUMENT, format, args);
    va_end(args);
    return error;
}

wf_error *wf_read_options(const void *given, void *options, size_t size) {
    size_t given_size = 0;
    memset(options, 0, size);
    if (!given)
        return NULL;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size)
        return wf_fail(WF_INVALID_ARGUMENT, "an options struct's `size` must be set to its sizeof");
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return wf_fail(WF_INVALID_ARGUMENT, "an option is set that Weft %s does not have",
                           PACKAGE_VERSION);
    memcpy(options, given, WF_MIN(size, given_size));
    return NULL;
}

wf_error *wf_read_strings(const char *const *items, size_t count, const char *what,
                          wf_strings *strings) {
    for (size_t i = 0; i < count; i++)
        if (!items || !items[i])
            return wf_fail(WF_INVALID_ARGUMENT, "%s[%zu] is NULL", what, i);
    *strings = (wf_strings){items, count};
    return NULL;
}
