// Paddle's multislot format: for each field in order, a count and then that many values.
#include <inttypes.h>

#include "base/number.h"
#include "io/lines.h"
#include "io/row.h"
#include "io/schema.h"

static bool take_count(wf_string *line, wf_string *word, int64_t *count) {
    *word = wf_take_word(line);
    return wf_parse_int64(word->bytes, word->size, count) && *count >= 0;
}

static wf_error *take_field(wf_row *row, size_t field, wf_string *line) {
    wf_string word;
    int64_t count = 0;
    if (!take_count(line, &word, &count))
        return wf_fail(WF_BAD_DATA, "expected a count of values, got %s",
                       word.size ? wf_quote_text(word).text : "the end of the line");
    for (int64_t i = 0; i < count; i++) {
        word = wf_take_word(line);
        if (word.size == 0)
            return wf_fail(WF_BAD_DATA, "the line ends after %" PRId64 " of its %" PRId64 " values",
                           i, count);
        if (row->needs[field])
            WF_TRY(wf_row_add(row, field, word, 1));
    }
    return NULL;
}

static wf_error *split(wf_row *row, wf_string line) {
    for (size_t field = 0; field < row->schema->columns.field_count; field++) {
        wf_error *error = row->cell_of[field] < 0 ? NULL : take_field(row, field, &line);
        if (error)
            return wf_row_blame_field(row, field, error);
    }
    line = wf_trim_spaces(line);
    wf_string rest = line;
    if (wf_take_word(&rest).size)
        return wf_fail(WF_BAD_DATA, "%s follows the last of the %zu fields",
                       wf_quote_text(line).text, row->layout->width);
    return NULL;
}

// Returns 0 for a line that is malformed.
static size_t count_fields(wf_string line) {
    size_t fields = 0;
    wf_string word;
    for (int64_t count = 0; take_count(&line, &word, &count); fields++)
        for (; count > 0; count--)
            if (wf_take_word(&line).size == 0)
                return 0;
    return word.size ? 0 : fields;
}

// Where some rows have more fields, the others are truncated.
static wf_error *inspect(const wf_schema *schema, const wf_sample *sample, wf_layout *layout) {
    size_t full = schema->columns.field_count;
    size_t width = 0;
    for (size_t i = 0; i < sample->count && width != full; i++) {
        size_t fields = count_fields(sample->lines[i]);
        width = fields == full ? full : WF_MAX(width, fields);
    }
    layout->width = width ? width : full;
    return NULL;
}

const wf_format wf_multislot_format = {
    .rules = {.lists = true},
    .by_position = true,
    .detect = wf_lines_detect,
    .detect_loose = wf_lines_detect_loose,
    .inspect = inspect,
    .split = split,
    .list_raw = wf_row_add_words,
};
