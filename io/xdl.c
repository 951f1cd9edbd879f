// XDL's text format: "key|group|name@id:weight,id;...|name@x,y;...|labels|time".
#include <inttypes.h>

#include "base/ascii.h"
#include "io/lines.h"
#include "io/row.h"
#include "io/schema.h"

enum { KEY, GROUP, LABEL, TIME, OWN_FIELDS };
static const char *const own_fields[] = {"$key", "$group", "$label", "$time", NULL};

// A line's parts: the format's own fields, then its two lists of features.
enum { SPARSE = OWN_FIELDS, DENSE, PARTS };

static bool cut_parts(wf_string line, wf_string parts[PARTS]) {
    static const int order[PARTS] = {KEY, GROUP, SPARSE, DENSE, LABEL, TIME};
    for (size_t i = 0; i < PARTS; i++)
        parts[order[i]] = wf_trim_spaces(wf_take_until(&line, '|'));
    return parts[TIME].bytes && !line.bytes;
}

static wf_error *find_features(wf_row *row, wf_string features) {
    while (features.size) {
        wf_string feature = wf_trim_spaces(wf_take_until(&features, ';'));
        wf_string values = feature;
        wf_string name = wf_take_until(&values, '@');
        if (feature.size && !values.bytes)
            return wf_fail(WF_BAD_DATA, "expected name@values, got %s",
                           wf_quote_text(feature).text);
        size_t field = 0;
        wf_mention mention = wf_row_mention(row, wf_trim_spaces(name), &field);
        if (mention == WF_MENTION_REPEATED)
            return wf_fail(WF_BAD_DATA, "the feature %s occurs twice", wf_quote_text(name).text);
        if (mention == WF_MENTION_FIRST)
            row->texts[field] = values;
    }
    return NULL;
}

static wf_error *split(wf_row *row, wf_string line) {
    wf_string parts[PARTS];
    if (!cut_parts(line, parts))
        return wf_fail(WF_BAD_DATA,
                       "expected the six parts key|group|sparse|dense|labels|time, got %s",
                       wf_quote_text(line).text);
    wf_row_forget_names(row);
    for (size_t field = 0; field < OWN_FIELDS; field++) {
        row->texts[field] = parts[field];
        row->cell_of[field] = WF_NAMED_EXACTLY;
    }
    WF_TRY(find_features(row, parts[SPARSE]));
    return find_features(row, parts[DENSE]);
}

static wf_error *list_text(wf_row *row, size_t field, wf_string text) {
    return field < OWN_FIELDS && field != LABEL ? wf_row_add(row, field, text, 1)
                                                : wf_row_add_each(row, field, text);
}

static wf_error *list(wf_row *row, size_t field) {
    return list_text(row, field, row->texts[field]);
}

// ---- Groups

static bool has_feature(const wf_string parts[PARTS], const wf_data_field *field) {
    for (size_t part = SPARSE; part < PARTS; part++) {
        for (wf_string features = parts[part]; features.size;) {
            wf_string values = wf_trim_spaces(wf_take_until(&features, ';'));
            wf_string name = wf_trim_spaces(wf_take_until(&values, '@'));
            if (values.size && name.size == field->name_size &&
                wf_bytes_are_alike(name.bytes, field->name, name.size))
                return true;
        }
    }
    return false;
}

// A shared feature that one line has, and the next of its group leaves out.
static const wf_data_field *find_left_out(const wf_columns *columns, const wf_string lines[2]) {
    wf_string first[PARTS];
    wf_string next[PARTS];
    if (!cut_parts(lines[0], first) || !cut_parts(lines[1], next) || first[GROUP].size == 0 ||
        !wf_same_text(first[GROUP], next[GROUP]))
        return NULL;
    for (const wf_column *column = columns->items; column < columns->items + columns->count;
         column++) {
        for (size_t i = 0; column->shared && i < column->field_count; i++) {
            const wf_data_field *field = &columns->fields[column->fields[i]];
            if (has_feature(first, field) && !has_feature(next, field))
                return field;
        }
    }
    return NULL;
}

// A batch notices such lines only beside their group's first, which shuffling takes from them.
static wf_error *inspect(const wf_schema *schema, const wf_sample *sample, wf_layout *layout) {
    const wf_columns *columns = &schema->columns;
    for (size_t i = 1; i < sample->count && columns->group == &columns->fields[GROUP]; i++) {
        const wf_data_field *field = find_left_out(columns, &sample->lines[i - 1]);
        if (field)
            return wf_fail(WF_BAD_DATA,
                           "%s:%" PRId64 ": the feature %s is left out; every line of a group must "
                           "repeat its \"shared\" features, since a batch can start at any line",
                           layout->name, sample->numbers[i], wf_quote(field->name).text);
    }
    return NULL;
}

const wf_format wf_xdl_format = {
    .rules = {.lists = true, .weights = true, .own_fields = own_fields},
    .groups = true,
    .detect = wf_lines_detect,
    .detect_loose = wf_lines_detect_loose,
    .inspect = inspect,
    .split = split,
    .list = list,
    .list_raw = list_text,
};
