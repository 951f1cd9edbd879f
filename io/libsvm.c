// The libsvm format, "label qid:query index:value...", and libffm, "label field:index:value...".
#include <inttypes.h>

#include "base/number.h"
#include "io/lines.h"
#include "io/row.h"
#include "io/schema.h"

enum { LABEL, FEATURES, QUERY };
static const char *const libsvm_fields[] = {"$label", "$features", "$qid", NULL};
static const char *const libffm_fields[] = {"$label", "$features", NULL};

static bool is_needed(const wf_row *row, size_t field) {
    return row->needs[field] != 0;
}

// Drops the line's comment, and takes its labels off it, if it has any.
static wf_error *take_labels(wf_row *row, wf_string *line) {
    const char *comment = memchr(line->bytes, '#', line->size);
    if (comment)
        *line = wf_span(line->bytes, comment);
    wf_string rest = *line;
    wf_string word = wf_take_word(&rest);
    if (memchr(word.bytes, ':', word.size))
        return NULL;
    *line = rest;
    return is_needed(row, LABEL) ? wf_row_add_each(row, LABEL, word) : NULL;
}

WF_FAILS static wf_error *refuse_feature(const wf_row *row, const char *form, wf_string word) {
    return wf_row_blame_field(
        row, FEATURES, wf_fail(WF_BAD_DATA, "expected %s, got %s", form, wf_quote_text(word).text));
}

static wf_error *add_feature(wf_row *row, size_t list, wf_string pair) {
    wf_error *error = is_needed(row, FEATURES) ? wf_row_add_weighted(row, list, pair) : NULL;
    return error ? wf_row_blame_field(row, FEATURES, error) : NULL;
}

static wf_error *split_libsvm(wf_row *row, wf_string line) {
    WF_TRY(take_labels(row, &line));
    for (wf_string word; (word = wf_take_word(&line)).size;) {
        wf_string value = word;
        wf_string index = wf_take_until(&value, ':');
        if (!value.bytes)
            return refuse_feature(row, "index:value", word);
        WF_TRY(wf_same_text(index, (wf_string){"qid", 3}) ? wf_row_add(row, QUERY, value, 1)
                                                          : add_feature(row, FEATURES, word));
    }
    return NULL;
}

static wf_error *split_libffm(wf_row *row, wf_string line) {
    const wf_columns *columns = &row->schema->columns;
    WF_TRY(take_labels(row, &line));
    for (wf_string word; is_needed(row, FEATURES) && (word = wf_take_word(&line)).size;) {
        wf_string pair = word;
        wf_string number = wf_take_until(&pair, ':');
        int64_t field = 0;
        if (!pair.bytes || !memchr(pair.bytes, ':', pair.size) ||
            !wf_parse_int64(number.bytes, number.size, &field) || field < 0)
            return refuse_feature(row, "field:index:value", word);
        if ((size_t)field >= columns->most_subfields)
            return wf_fail(WF_BAD_DATA,
                           "%s is past the last field: they start at 0, and the column's "
                           "\"count\" is %zu",
                           wf_quote_text(word).text, columns->most_subfields);
        WF_TRY(add_feature(row, columns->field_count + (size_t)field, pair));
    }
    return NULL;
}

static bool looks_delimited(wf_string line) {
    line = wf_take_until(&line, '#');
    return !memchr(line.bytes, ':', line.size) &&
           (memchr(line.bytes, ',', line.size) || memchr(line.bytes, ';', line.size) ||
            memchr(line.bytes, '|', line.size));
}

// A line of csv would pass for labels without features, and every row would get the same score.
static wf_error *inspect(const wf_schema *schema, const wf_sample *sample, wf_layout *layout) {
    (void)schema;
    if (sample->count == 0 || sample->loose)
        return NULL;
    for (size_t i = 0; i < sample->count; i++)
        if (!looks_delimited(sample->lines[i]))
            return NULL;
    return wf_fail(WF_BAD_DATA,
                   "%s:%" PRId64 ": the first rows, such as %s, have no index:value features; the "
                   "file looks like csv, which is not the node's \"format\"",
                   layout->name, sample->numbers[0], wf_quote_text(sample->lines[0]).text);
}

const wf_format wf_libsvm_format = {
    .rules = {.lists = true, .weights = true, .own_fields = libsvm_fields, .only_own = true},
    .comment = '#',
    .detect = wf_lines_detect,
    .detect_loose = wf_lines_detect_loose,
    .inspect = inspect,
    .split = split_libsvm,
};

const wf_format wf_libffm_format = {
    .rules = {.lists = true,
              .weights = true,
              .own_fields = libffm_fields,
              .only_own = true,
              .subfields = true},
    .comment = '#',
    .detect = wf_lines_detect,
    .detect_loose = wf_lines_detect_loose,
    .inspect = inspect,
    .split = split_libffm,
};
