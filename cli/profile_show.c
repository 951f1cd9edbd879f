#include "cli/profile_show.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static status print(weft_error *error, char *text, output *out) {
    TRY(checked(error));
    output_text(out, text);
    weft_text_free(text);
    return STATUS_DONE;
}

static status write_page(const char *path, const char *json) {
    char *page = NULL;
    TRY(checked(weft_profile_render(json, WEFT_PROFILE_HTML, &page)));
    output file = {0};
    status outcome = output_open(&file, path, false);
    if (outcome == STATUS_DONE) {
        output_text(&file, page);
        outcome = output_close(&file);
    }
    weft_text_free(page);
    return outcome;
}

static weft_profile_format printed_format(const options *given) {
    return given->json ? WEFT_PROFILE_JSON : WEFT_PROFILE_TEXT;
}

// The page comes last, so that a failure to write it does not lose the profile.
status profile_show(const options *given, const char *json, output *out) {
    char *text = NULL;
    weft_error *error = weft_profile_render(json, printed_format(given), &text);
    TRY(print(error, text, out));
    return given->html ? write_page(given->html, json) : STATUS_DONE;
}

// ---- Saved profiles

// `*json` is for free, whatever this returns.
static status read_profile(const char *path, char **json) {
    FILE *file = fopen(path, "re");
    if (!file)
        return FAILURE("cannot read %s: %s", path, strerror(errno));
    size_t capacity = 0;
    bool is_read = getdelim(json, &capacity, '\0', file) > 0;
    const char *cause = ferror(file) ? strerror(errno) : "it is empty";
    (void)fclose(file);
    if (!is_read)
        return FAILURE("cannot read %s: %s", path, cause);
    char *text = NULL; // Showing it alone checks it, so that the message can name the file.
    weft_error *error = weft_profile_render(*json, WEFT_PROFILE_JSON, &text);
    weft_text_free(text);
    status outcome = error ? FAILURE("%s: %s", path, weft_error_message(error)) : STATUS_DONE;
    weft_error_free(error);
    return outcome;
}

static status show_saved(const options *given, char *jsons[2], output *out) {
    for (size_t i = 0; i < given->operands.count; i++)
        TRY(read_profile(given->operands.items[i], &jsons[i]));
    if (given->show)
        return profile_show(given, jsons[0], out);
    char *text = NULL;
    weft_error *error = weft_profile_compare(jsons[0], jsons[1], printed_format(given), &text);
    return print(error, text, out);
}

status profile_show_saved(const options *given, output *out) {
    if (given->compare && (given->show || given->html))
        return MISUSE("--compare cannot go with %s", given->show ? "--show" : "--html");
    if (given->operands.count != (given->compare ? 2 : 1))
        return MISUSE("%s", given->compare ? "--compare needs two profiles, as --json wrote them"
                                           : "--show needs one profile, as --json wrote it");
    if (given->data.count || given->steps || given->epochs || given->warm_up)
        return MISUSE("%s runs nothing, so it takes no --data, --steps, --epochs or --warm-up",
                      given->compare ? "--compare" : "--show");
    char *jsons[2] = {NULL, NULL};
    status outcome = show_saved(given, jsons, out);
    free(jsons[0]);
    free(jsons[1]);
    return outcome;
}
