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

WF_FAILS static wf_error *refuse_feature(const char *form, wf_string word) {
    return wf_fail(WF_BAD_DATA, "expected %s, got %s", form, wf_quote_text(word).text);
}

static wf_error *blame_features(const wf_row *row, wf_error *error) {
    return error ? wf_row_blame_field(row, FEATURES, error) : NULL;
}

static wf_error *add_libsvm_features(wf_row *row, wf_string text, bool needed) {
    for (wf_string word; (word = wf_take_word(&text)).size;) {
        wf_string value = word;
        wf_string index = wf_take_part(&value, ':');
        if (!value.bytes)
            return refuse_feature("index:value", word);
        if (wf_same_text(index, (wf_string){"qid", 3}))
            WF_TRY(wf_row_add(row, QUERY, value, 1));
        else if (needed)
            WF_TRY(wf_row_add_weighted(row, FEATURES, word));
    }
    return NULL;
}

static wf_error *add_libffm_features(wf_row *row, wf_string text) {
    const wf_columns *columns = &row->schema->columns;
    for (wf_string word; (word = wf_take_word(&text)).size;) {
        wf_string pair = word;
        wf_string number = wf_take_part(&pair, ':');
        int64_t field = 0;
        if (!pair.bytes || wf_find_either(pair.bytes, pair.size, ':', ':') == pair.size ||
            !wf_parse_int64(number.bytes, number.size, &field) || field < 0)
            return refuse_feature("field:index:value", word);
        if ((size_t)field >= columns->most_subfields)
            return wf_fail(WF_BAD_DATA,
                           "%s is past the last field: they start at 0, and the column's "
                           "\"count\" is %zu",
                           wf_quote_text(word).text, columns->most_subfields);
        WF_TRY(wf_row_add_weighted(row, columns->field_count + (size_t)field, pair));
    }
    return NULL;
}

static wf_error *split_libsvm(wf_row *row, wf_string line) {
    WF_TRY(take_labels(row, &line));
    return blame_features(row, add_libsvm_features(row, line, is_needed(row, FEATURES)));
}

static wf_error *split_libffm(wf_row *row, wf_string line) {
    WF_TRY(take_labels(row, &line));
    return is_needed(row, FEATURES) ? blame_features(row, add_libffm_features(row, line)) : NULL;
}

static wf_error *list_raw(wf_row *row, size_t field, wf_string text) {
    if (field != FEATURES)
        return wf_row_add_each(row, field, text);
    return row->schema->format->rules.subfields ? add_libffm_features(row, text)
                                                : add_libsvm_features(row, text, true);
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
    .list_raw = list_raw,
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
    .list_raw = list_raw,
};
