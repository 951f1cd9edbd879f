// Drafting the `read` node: a column for each kind of field.
#include <string.h>

#include "api/draft.h"
#include "base/json.h"

// The fields of one role that share a column.
typedef struct {
    wf_field_role role;
    char split;
    const char *name, *type, *comment;
} group;

static const group groups[] = {
    {WF_ROLE_NUMBER, 0, "numbers", "float32", NULL},
    {WF_ROLE_CATEGORY, 0, "tokens", "token", NULL},
    {WF_ROLE_CODE, 0, "codes", "token",
     "Whole numbers that look like categories: by their names, their digits or how they repeat."},
    {WF_ROLE_BAG, 0, "lists", "token", NULL},
    {WF_ROLE_BAG, '|', "bar_lists", "token", NULL},
    {WF_ROLE_BAG, ';', "semicolon_lists", "token", NULL},
    {WF_ROLE_BAG, ',', "comma_lists", "token", NULL},
    {WF_ROLE_BAG, ' ', "words", "token", NULL},
    {WF_ROLE_ROW_ID, 0, "row_ids", "skip", "Different in every row, so there is nothing to learn."},
    {WF_ROLE_CONSTANT, 0, "constants", "skip", "The same in every row, or empty."},
    {WF_ROLE_UNNAMED, 0, "unnamed", "skip",
     "Their names in the file are empty, repeated or hold two dots. Rename them to use them."},
    {WF_ROLE_NESTED, 0, "nested", "skip",
     "They hold objects, lists of lists, or lists of fractions, which need a column with a count."},
    {WF_ROLE_UNWANTED, 0, "unwanted", "skip", "Left out on request."},
};

static bool belongs(const wf_survey_field *field, const group *kind) {
    return field->role == kind->role && (field->role != WF_ROLE_BAG || field->split == kind->split);
}

static void write_member(wf_text *out, const char *key, const char *bytes, size_t size) {
    wf_text_format(out, ", \"%s\": ", key);
    wf_json_write_string(out, bytes, size);
}

static bool is_listed(const wf_string *texts, size_t count, wf_string text) {
    for (size_t i = 0; i < count; i++)
        if (texts[i].size == text.size && memcmp(texts[i].bytes, text.bytes, text.size) == 0)
            return true;
    return false;
}

static void write_missing(const wf_survey *survey, const group *kind, wf_text *out) {
    enum { MOST = 256 };
    wf_string listed[MOST];
    size_t count = 0;
    for (const wf_survey_field *field = survey->fields;
         field < survey->fields + survey->field_count; field++)
        for (const wf_survey_value *value = field->first; value && belongs(field, kind);
             value = value->next)
            if (value->missing && count < MOST && !is_listed(listed, count, value->text)) {
                wf_draft_start_item(out, "missing", count);
                wf_json_write_string(out, value->text.bytes, value->text.size);
                listed[count++] = value->text;
            }
    wf_text_append(out, count ? "]" : "");
}

static void write_group(wf_draft *draft, const group *kind, wf_paragraph *columns) {
    const wf_survey *survey = &draft->survey;
    size_t count = 0;
    for (size_t i = 0; i < survey->field_count; i++)
        count += belongs(&survey->fields[i], kind);
    // Fields that go by name need no skipping, and a jsonl key may be no legal name.
    if (count == 0 || (kind->role == WF_ROLE_UNNAMED && survey->format == WF_SURVEY_JSONL))
        return;
    wf_draft_line *line = wf_paragraph_add(columns, kind->name, kind->type);
    wf_name_list from = {.out = &line->rest, .key = "from"};
    for (size_t i = 0; i < survey->field_count; i++)
        if (belongs(&survey->fields[i], kind))
            wf_name_list_add(&from, survey->fields[i].name);
    wf_name_list_end(&from);
    if (kind->comment)
        wf_text_append(&line->comment, kind->comment);
    if (kind->split)
        write_member(&line->rest, "split", &kind->split, 1);
    if (kind->role == WF_ROLE_CODE)
        wf_text_append(&line->rest, ", \"integers\": true");
    if (kind->role == WF_ROLE_NUMBER) {
        write_missing(survey, kind, &line->rest);
        wf_text_append(&line->rest, ", \"default\": 0");
        draft->number_count = count;
    } else if (kind->role < WF_ROLE_ROW_ID) {
        draft->sparse[draft->sparse_count++] = kind->name;
        draft->sparse_fields += count;
    }
}

// Writes the spelling again, with its full stop added or removed, unless the sample has both.
static void write_twin(const wf_survey_field *field, wf_string text, bool positive, wf_text *out) {
    char twin[64];
    if (text.size >= sizeof twin || memchr(text.bytes, '.', text.size - 1))
        return;
    memcpy(twin, text.bytes, text.size);
    twin[text.size] = '.';
    size_t size = text.bytes[text.size - 1] == '.' ? text.size - 1 : text.size + 1;
    if (size == 0 || wf_map_get(&field->values, twin, size))
        return;
    wf_text_append(out, ", ");
    wf_json_write_string(out, twin, size);
    wf_text_format(out, ": %d", positive);
}

// In C4.5's layout, which has no header and puts the class last, a row may end in a full stop.
static void write_map(const wf_draft *draft, wf_text *out) {
    const wf_survey *survey = &draft->survey;
    const wf_draft_label *label = &draft->label;
    bool may_be_dotted = survey->format == WF_SURVEY_CSV && !survey->has_header &&
                         label->field == &survey->fields[survey->field_count - 1] &&
                         label->field->numbers == 0;
    for (size_t i = 0; i < label->map_size; i++) {
        wf_string text = label->map[i].text;
        wf_text_append(out, i ? ", " : ", \"map\": {");
        wf_json_write_string(out, text.bytes, text.size);
        wf_text_format(out, ": %d", label->map[i].positive);
        if (may_be_dotted)
            write_twin(label->field, text, label->map[i].positive, out);
    }
    wf_text_append(out, label->map_size ? "}" : "");
}

static void write_label(const wf_draft *draft, wf_paragraph *columns) {
    const wf_draft_label *label = &draft->label;
    wf_draft_line *line = wf_paragraph_add(columns, "label", "float32");
    if (strcmp(label->field->name, "label") != 0)
        write_member(&line->rest, "from", label->field->name, strlen(label->field->name));
    write_map(draft, &line->rest);
    if (label->real) {
        wf_text_append(&line->comment, "It takes many values, so the model is a regression.");
    } else if (label->map_size) {
        wf_text_append(&line->comment, "The model predicts the chance of 1, which ");
        wf_draft_write_number(&line->comment, 100 * label->all.mean, 3);
        wf_text_append(&line->comment, "% of the rows have.");
    }
}

static void write_features(wf_draft *draft, wf_paragraph *columns) {
    wf_draft_line *line = wf_paragraph_add(columns, "features", "id");
    wf_text_append(&line->rest, ", \"from\": \"$features\"");
    if (draft->survey.format == WF_SURVEY_LIBFFM) {
        draft->sparse_fields = draft->survey.feature_fields;
        wf_text_format(&line->rest, ", \"count\": %zu", draft->sparse_fields);
    }
    wf_text_append(&line->comment, "Their values weigh them as they are, so should be near 1.");
    draft->sparse[draft->sparse_count++] = "features";
}

static bool has_localized_numbers(const wf_survey *survey) {
    for (size_t i = 0; i < survey->field_count; i++) {
        const wf_survey_field *field = &survey->fields[i];
        bool converted = field->role == WF_ROLE_NUMBER || field->role == WF_ROLE_LABEL;
        for (const wf_survey_value *value = field->first; value && converted; value = value->next)
            if (value->localized)
                return true;
    }
    return false;
}

static void write_csv_layout(const wf_survey *survey, wf_text *out) {
    if (has_localized_numbers(survey))
        write_member(out, "decimal", survey->decimal == WF_DECIMAL_COMMA_GIVEN ? "," : ".", 1);
    if (survey->delimiter_in_doubt)
        write_member(out, "delimiter", &survey->delimiter, 1);
    if (survey->header_in_doubt)
        wf_text_append(out, ", \"header\": true");
    wf_name_list fields = {.out = out, .key = "fields"};
    for (size_t i = 0; i < survey->field_count; i++)
        wf_name_list_add(&fields, survey->fields[i].name);
    wf_name_list_end(&fields);
}

void wf_draft_write_reader(wf_draft *draft, wf_text *out) {
    enum { SHUFFLED_ROWS = 100000 };
    static const char *const formats[] = {[WF_SURVEY_CSV] = "csv",
                                          [WF_SURVEY_JSONL] = "jsonl",
                                          [WF_SURVEY_LIBSVM] = "libsvm",
                                          [WF_SURVEY_LIBFFM] = "libffm"};
    const wf_survey *survey = &draft->survey;
    wf_text_format(out, "    {\"name\": \"data\", \"op\": \"read\", \"format\": \"%s\"",
                   formats[survey->format]);
    if (strcmp(draft->path, "-") != 0)
        write_member(out, "files", draft->path, strlen(draft->path));
    wf_text_format(out, ", \"batch_size\": %zu, \"shuffle\": %d", draft->batch_size, SHUFFLED_ROWS);
    if (survey->format == WF_SURVEY_CSV)
        write_csv_layout(survey, out);
    wf_text_append(out, ",\n     \"columns\": [");

    wf_paragraph columns = {.indent = 6, .kind_key = "type"};
    _Static_assert(WF_COUNT(groups) < WF_PARAGRAPH_MOST_LINES, "every group has a line");
    write_label(draft, &columns);
    if (wf_draft_has_features(draft))
        write_features(draft, &columns);
    for (size_t i = 0; i < WF_COUNT(groups); i++)
        write_group(draft, &groups[i], &columns);
    wf_paragraph_write(&columns, out);
    wf_text_append(out, "]}");
}
