// The jsonl format: a JSON object on each line, whose keys are the fields.
#include <inttypes.h>

#include "io/json_walk.h"
#include "io/lines.h"
#include "io/row.h"
#include "io/schema.h"

static wf_error *note_member(wf_row *row, wf_string key, wf_string value) {
    size_t field = 0;
    wf_mention mention = wf_row_mention(row, key, &field);
    if (mention == WF_MENTION_REPEATED)
        return wf_fail(WF_BAD_DATA, "the key %s occurs twice", wf_quote_text(key).text);
    if (mention == WF_MENTION_FIRST)
        row->texts[field] = value.bytes[0] == 'n' ? (wf_string){0} : value;
    return NULL;
}

static wf_error *take_member(wf_row *row, wf_json_walk *walk) {
    wf_string key = {0};
    wf_string value = {0};
    WF_TRY(wf_json_take_key(walk, &key));
    key = wf_json_unquote(key, row->copy);
    wf_error *error = wf_json_take_value(walk, &value);
    return error ? wf_error_wrap(error, "field %s", wf_quote_text(key).text)
                 : note_member(row, key, value);
}

static wf_error *split(wf_row *row, wf_string line) {
    wf_row_forget_names(row);
    wf_json_walk walk = {line.bytes, line.bytes + line.size};
    if (!wf_json_take(&walk, '{'))
        return wf_json_unexpected(&walk, "a JSON object");
    if (!wf_json_take(&walk, '}')) {
        do
            WF_TRY(take_member(row, &walk));
        while (wf_json_take(&walk, ','));
        if (!wf_json_take(&walk, '}'))
            return wf_json_unexpected(&walk, "\",\" or \"}\"");
    }
    return wf_json_peek(&walk) < 0 ? NULL
                                   : wf_json_unexpected(&walk, "the line to end after its object");
}

static wf_error *add_scalar(wf_row *row, size_t field, wf_string text) {
    static const char digits[2 + WF_RECORD_SLACK] =
        "01"; // with the bytes that may be read after an entry
    char first = text.bytes[0];
    if (first == '[' || first == '{')
        return wf_fail(WF_BAD_DATA, "expected a number, a string or a flat list of them, got %s",
                       wf_quote_text(row->texts[field]).text);
    if (first == '"') {
        char *room = row->copy + row->copied;
        text = wf_json_unquote(text, room);
        row->copied += text.bytes == room ? text.size : 0;
    } else if (first == 't' || first == 'f' || first == 'n') {
        text = (wf_string){digits + (first == 't'), first != 'n'};
    }
    return wf_row_add(row, field, text, 1);
}

static wf_error *list(wf_row *row, size_t field) {
    wf_string text = row->texts[field];
    if (text.bytes[0] != '[')
        return add_scalar(row, field, text);
    wf_json_walk walk = {text.bytes + 1, text.bytes + text.size - 1};
    for (; wf_json_peek(&walk) >= 0; wf_json_take(&walk, ',')) {
        WF_TRY(wf_json_take_value(&walk, &text));
        WF_TRY(add_scalar(row, field, text));
    }
    return NULL;
}

// JSON that is not one object to a line is wrong as a whole, and not row by row.
static wf_error *inspect(const wf_schema *schema, const wf_sample *sample, wf_layout *layout) {
    (void)schema;
    if (sample->count == 0 || sample->loose)
        return NULL;
    wf_string line = wf_trim_spaces(sample->lines[0]);
    bool goes_on = sample->count > 1 && wf_trim_spaces(sample->lines[1]).bytes[0] != '{';
    const char *cause = NULL;
    if (line.bytes[0] == '[')
        cause = "the file is a JSON array; `jq -c '.[]'`";
    else if (line.bytes[0] == '{' && line.bytes[line.size - 1] != '}' && goes_on)
        cause = "an object is spread over several lines; `jq -c .`";
    if (!cause)
        return NULL;
    return wf_fail(WF_BAD_DATA, "%s:%" PRId64 ": %s puts one object on each line, as jsonl needs",
                   layout->name, sample->numbers[0], cause);
}

const wf_format wf_jsonl_format = {
    .rules = {.lists = true},
    .groups = true,
    .detect = wf_lines_detect,
    .detect_loose = wf_lines_detect_loose,
    .inspect = inspect,
    .split = split,
    .list = list,
};
