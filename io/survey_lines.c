// Surveying the formats whose lines describe themselves: jsonl, libsvm and libffm.
#include <string.h>

#include "base/json.h"
#include "base/number.h"
#include "io/names.h"
#include "io/survey_formats.h"

// ---- libsvm and libffm

// Takes the first word off `rest`. It is empty at the end, or at a comment.
static wf_string next_word(wf_string *rest) {
    const char *at = rest->bytes;
    const char *end = at + rest->size;
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    const char *start = at;
    while (at < end && *at != ' ' && *at != '\t' && *at != '#')
        at++;
    *rest = (wf_string){at, (size_t)(end - at)};
    return (wf_string){start, (size_t)(at - start)};
}

// How many numbers the word joins with colons, or 0 if it is anything else.
static size_t count_numbers(wf_string word, double *first) {
    size_t count = 0;
    for (size_t at = 0; at <= word.size; count++) {
        const char *colon = memchr(word.bytes + at, ':', word.size - at);
        size_t end = colon ? (size_t)(colon - word.bytes) : word.size;
        double later = 0;
        if (!wf_parse_double(word.bytes + at, end - at, count ? &later : first))
            return 0;
        at = end + 1;
    }
    return count;
}

wf_survey_format wf_survey_line_format(wf_string line) {
    wf_string word = next_word(&line);
    if (word.size && word.bytes[0] == '{')
        return WF_SURVEY_JSONL;
    double number = 0;
    if (count_numbers(word, &number) != 1)
        return WF_SURVEY_CSV;
    size_t parts = 0;
    while ((word = next_word(&line)).size) {
        if (word.size > 4 && memcmp(word.bytes, "qid:", 4) == 0)
            continue;
        size_t count = count_numbers(word, &number);
        if (count < 2 || count > 3 || (parts && count != parts))
            return WF_SURVEY_CSV;
        parts = count;
    }
    return parts == 0 ? WF_SURVEY_CSV : parts == 2 ? WF_SURVEY_LIBSVM : WF_SURVEY_LIBFFM;
}

wf_error *wf_survey_libsvm(wf_survey *survey, const wf_records *records) {
    static const char label[] = "$label";
    WF_TRY(wf_survey_add_field(survey, (wf_string){label, strlen(label)}));
    for (size_t row = 0; row < records->count; row++) {
        wf_string line = wf_survey_record(records, row);
        WF_TRY(wf_survey_field_add(survey->fields, next_word(&line), WF_DECIMAL_PLAIN,
                                   &survey->arena));
        survey->rows++;
        for (wf_string word; (word = next_word(&line)).size;) {
            double field = 0;
            if (count_numbers(word, &field) == 3 && field >= 0 && field < WF_MOST_FIELDS)
                survey->feature_fields = WF_MAX(survey->feature_fields, (size_t)field + 1);
        }
    }
    return NULL;
}

// ---- jsonl

static wf_error *find_field(wf_survey *survey, const char *key, wf_survey_field **field) {
    size_t size = strlen(key);
    size_t *index = wf_map_get(&survey->keys, key, size);
    if (!index) {
        WF_TRY(WF_ARENA_NEW(&survey->arena, &index, 1));
        *index = survey->field_count;
        WF_TRY(wf_survey_add_field(survey, (wf_string){key, size}));
        WF_TRY(wf_map_put(&survey->keys, survey->fields[*index].name, size, index));
        if (size == 0 || size > WF_LONGEST_FIELD_NAME || wf_names_is_range(key))
            survey->fields[*index].role = WF_ROLE_UNNAMED;
    }
    *field = &survey->fields[*index];
    return NULL;
}

static wf_error *count_scalar(wf_survey *survey, wf_survey_field *field, const wf_json *value) {
    if (wf_json_is(value, WF_JSON_NULL))
        return NULL;
    if (wf_json_is(value, WF_JSON_OBJECT) || wf_json_is(value, WF_JSON_LIST)) {
        if (field->role != WF_ROLE_UNNAMED)
            field->role = WF_ROLE_NESTED;
        return NULL;
    }
    const char *string = wf_json_string(value);
    const char *text = NULL;
    WF_TRY(wf_arena_format(&survey->arena, &text, "%s",
                           string ? string : wf_json_describe(value).text));
    return wf_survey_field_add(field, (wf_string){text, strlen(text)}, WF_DECIMAL_PLAIN,
                               &survey->arena);
}

static wf_error *count_members(wf_survey *survey, const wf_json *object) {
    WF_JSON_EACH (member, object) {
        wf_survey_field *field = NULL;
        WF_TRY(find_field(survey, wf_json_key(member), &field));
        if (!wf_json_is(member, WF_JSON_LIST)) {
            WF_TRY(count_scalar(survey, field, member));
            continue;
        }
        field->is_list = true;
        WF_JSON_EACH (entry, member)
            WF_TRY(count_scalar(survey, field, entry));
    }
    survey->rows++;
    return NULL;
}

wf_error *wf_survey_jsonl(wf_survey *survey, const wf_records *records) {
    for (size_t row = 0; row < records->count; row++) {
        wf_string line = wf_survey_record(records, row);
        wf_json *json = NULL;
        wf_error *error = wf_json_parse(line.bytes, line.size, NULL, &json);
        if (error && wf_error_code(error) != WF_BAD_DATA)
            return error;
        wf_error_free(error);
        error = NULL;
        if (wf_json_is(json, WF_JSON_OBJECT))
            error = count_members(survey, json);
        else
            wf_survey_count_bad_row(survey, &records->items[row]);
        wf_json_free(json);
        WF_TRY(error);
    }
    return NULL;
}
