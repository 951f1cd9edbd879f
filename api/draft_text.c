#include "api/draft_text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/number.h"
#include "io/names.h"

wf_draft_line *wf_paragraph_add(wf_paragraph *paragraph, const char *name, const char *kind) {
    wf_draft_line *line = &paragraph->lines[paragraph->count++];
    *line = (wf_draft_line){.kind = kind};
    (void)snprintf(line->name.text, sizeof line->name.text, "%s", name);
    return line;
}

void wf_draft_end_part(wf_text *part, wf_text *out) {
    if (part->error && !out->error)
        out->error = wf_error_copy(part->error);
    wf_text_free(part);
}

void wf_paragraph_write(wf_paragraph *paragraph, wf_text *out) {
    wf_draft_line *end = paragraph->lines + paragraph->count;
    size_t name_width = 0;
    size_t kind_width = 0;
    for (const wf_draft_line *line = paragraph->lines; line < end; line++) {
        name_width = WF_MAX(name_width, strlen(line->name.text));
        kind_width = WF_MAX(kind_width, strlen(line->kind));
    }
    for (wf_draft_line *line = paragraph->lines; line < end; line++) {
        wf_text_format(out, "%s\n%*s{\"name\": \"%s\", %*s\"%s\": \"%s\"",
                       line > paragraph->lines ? "," : "", paragraph->indent, "", line->name.text,
                       (int)(name_width - strlen(line->name.text)), "", paragraph->kind_key,
                       line->kind);
        if (line->rest.size)
            wf_text_format(out, ",%*s%s", (int)(kind_width - strlen(line->kind)), "",
                           line->rest.bytes + 1);
        if (line->comment.size) {
            wf_text_format(out, ",\n%*s \"comment\": ", paragraph->indent, "");
            wf_json_write_string(out, line->comment.bytes, line->comment.size);
        }
        wf_text_append(out, "}");
        wf_draft_end_part(&line->rest, out);
        wf_draft_end_part(&line->comment, out);
    }
    paragraph->count = 0;
}

void wf_draft_start_item(wf_text *out, const char *key, size_t index) {
    // LEAD is about what precedes a line's other members.
    enum { WIDTH = 104, LEAD = 44, KEY_ROOM = 32 };
    const char *newline = out->size ? strrchr(out->bytes, '\n') : NULL;
    size_t column = newline ? (size_t)(out->bytes + out->size - newline) : LEAD + out->size;
    bool wraps = column >= (index ? WIDTH : WIDTH - KEY_ROOM);
    wf_text_append(out, !wraps ? ", " : index ? ",\n        " : ",\n     ");
    if (index == 0)
        wf_text_format(out, "\"%s\": [", key);
}

void wf_draft_write_number(wf_text *out, double number, int digits) {
    if (fabs(number) >= FLT_MIN) {
        double unit = pow(10, floor(log10(fabs(number))) + 1 - digits);
        number = round(number / unit) * unit;
    }
    wf_json_write_float(out, (float)fmax(-FLT_MAX, fmin(number, FLT_MAX)));
}

// Whether `name` is what a range that starts with `first` has at `place`.
static bool continues_range(const char *first, size_t place, const char *name) {
    enum { MOST_DIGITS = 9 };
    size_t size = strlen(first);
    size_t stem = size;
    while (stem > 0 && first[stem - 1] >= '0' && first[stem - 1] <= '9')
        stem--;
    int64_t number = 0;
    if (size - stem > MOST_DIGITS || 2 * (size + MOST_DIGITS) > WF_LONGEST_FIELD_NAME ||
        !wf_parse_int64(first + stem, size - stem, &number) || strncmp(first, name, stem) != 0)
        return false;
    char digits[WF_NUMBER_TEXT_SIZE];
    (void)snprintf(digits, sizeof digits, "%0*" PRId64, (int)(size - stem),
                   number + (int64_t)place);
    return strcmp(name + stem, digits) == 0;
}

static void write_name(wf_name_list *list, const char *name) {
    wf_draft_start_item(list->out, list->key, list->written++);
    wf_json_write_text(list->out, name);
}

static void end_run(wf_name_list *list) {
    if (list->run > 2) {
        char range[WF_LONGEST_FIELD_NAME];
        (void)snprintf(range, sizeof range, "%s..%s", list->first, list->last);
        write_name(list, range);
        return;
    }
    if (list->run > 0)
        write_name(list, list->first);
    if (list->run > 1)
        write_name(list, list->last);
}

void wf_name_list_add(wf_name_list *list, const char *name) {
    if (list->run == 0 || !continues_range(list->first, list->run, name)) {
        end_run(list);
        list->first = name;
        list->run = 0;
    }
    list->last = name;
    list->run++;
}

void wf_name_list_end(wf_name_list *list) {
    end_run(list);
    wf_text_append(list->out, "]");
}
