#include "base/fields.h"

#include <string.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/suggestion.h"
#include "base/value.h"

const char *wf_field_kind_text(wf_field_kind kind) {
    static const char *const texts[] = {
        [WF_FIELD_BOOL] = "true or false",
        [WF_FIELD_INT] = "a whole number",
        [WF_FIELD_COUNT] = "a whole number of at least 1",
        [WF_FIELD_FLOAT] = "a number",
        [WF_FIELD_NON_NEGATIVE] = "a number of at least 0",
        [WF_FIELD_STRING] = "a string",
        [WF_FIELD_CHOICE] = "a choice",
        [WF_FIELD_SHAPE] = "a list of sizes",
        [WF_FIELD_INTS] = "a whole number or a list of them",
        [WF_FIELD_STRINGS] = "a string or a list of strings",
        [WF_FIELD_PATHS] = "a path or a list of paths",
        [WF_FIELD_JSON] = "any JSON",
    };
    return texts[kind];
}

// One field on its way from JSON to its member.
typedef struct {
    wf_field_reader *reader;
    const wf_field *field;
    bool is_default; // its JSON does not outlive the call
} reading;

WF_FAILS static wf_error *wrong_kind(const reading *r, const wf_json *json) {
    return wf_json_expected(wf_field_kind_text(r->field->kind), json);
}

static wf_error *read_count(const reading *r, const wf_json *json, int64_t *count) {
    WF_TRY(wf_json_int64(json, count));
    if (*count > WF_MOST_ELEMENTS)
        return wf_json_expected("a whole number of at most 2^40", json);
    return *count < 1 ? wrong_kind(r, json) : NULL;
}

static wf_error *read_non_negative(const reading *r, const wf_json *json, float *value) {
    WF_TRY(wf_json_float(json, value));
    return *value < 0 ? wrong_kind(r, json) : NULL;
}

static wf_error *read_string(const reading *r, const wf_json *json, const char **string) {
    *string = wf_json_string(json);
    if (!*string)
        return wf_json_expected("a string", json);
    return r->is_default ? wf_arena_format(r->reader->arena, string, "%s", *string) : NULL;
}

static wf_error *read_path(const reading *r, const wf_json *json, const char **joined) {
    const char *path = wf_json_string(json);
    if (!path || !path[0])
        return wf_json_expected("a path", json);
    WF_TRY(wf_path_join(r->reader->arena, r->reader->folder, path, joined));
    // Only a command line may name standard input.
    if (strcmp(*joined, "-") == 0)
        *joined = "./-";
    return NULL;
}

WF_FAILS static wf_error *refuse_choice(const char *const *choices, const wf_json *json) {
    wf_suggestion suggestion = {.typed = wf_json_string(json)};
    wf_text listed = {0};
    for (size_t i = 0; choices[i]; i++) {
        if (i > 0)
            wf_text_append(&listed, choices[i + 1] ? ", " : " or ");
        wf_text_format(&listed, "\"%s\"", choices[i]);
        if (suggestion.typed)
            wf_suggestion_offer(&suggestion, choices[i]);
    }
    char *list = NULL;
    WF_TRY(wf_text_finish(&listed, &list));
    wf_error *error = wf_fail(WF_BAD_DATA, "expected %s, got %s%s", list,
                              wf_json_describe(json).text, wf_suggestion_text(&suggestion).text);
    wf_free(list);
    return error;
}

static wf_error *read_choice(const char *const *choices, const wf_json *json, void *member) {
    const char *name = wf_json_string(json);
    for (int index = 0; name && choices[index]; index++) {
        if (strcmp(name, choices[index]) == 0) {
            memcpy(member, &index, sizeof index);
            return NULL;
        }
    }
    return refuse_choice(choices, json);
}

static wf_error *read_int_list(const reading *r, const wf_json *json, wf_shape *list) {
    if (!wf_json_is(json, WF_JSON_LIST))
        return wrong_kind(r, json);
    if (wf_json_count(json) > WF_MAX_RANK)
        return wf_fail(WF_BAD_DATA, "expected at most %d numbers, got %zu", WF_MAX_RANK,
                       wf_json_count(json));
    *list = (wf_shape){0};
    WF_JSON_EACH (item, json) {
        r->reader->line = wf_json_line(item);
        int64_t *number = &list->dims[list->rank++];
        WF_TRY(wf_json_int64(item, number));
        if (r->field->kind == WF_FIELD_SHAPE && *number < WF_RUNTIME_DIM)
            return wf_json_expected("a size, or -1 for one known at run time", item);
    }
    return NULL;
}

static wf_error *read_shape(const reading *r, const wf_json *json, wf_shape *shape) {
    WF_TRY(read_int_list(r, json, shape));
    return wf_shape_check_size(shape);
}

static wf_error *read_ints(const reading *r, const wf_json *json, wf_shape *list) {
    if (!wf_json_is(json, WF_JSON_NUMBER) && !wf_json_is(json, WF_JSON_STRING))
        return read_int_list(r, json, list);
    *list = (wf_shape){.rank = 1};
    return wf_json_int64(json, &list->dims[0]);
}

static wf_error *read_strings(const reading *r, const wf_json *json, wf_strings *strings) {
    bool bare = wf_json_is(json, WF_JSON_STRING);
    if (!bare && !wf_json_is(json, WF_JSON_LIST))
        return wrong_kind(r, json);
    size_t count = bare ? 1 : wf_json_count(json);
    const char **items = NULL;
    WF_TRY(WF_ARENA_NEW(r->reader->arena, &items, count));
    const wf_json *item = bare ? json : wf_json_first(json);
    for (size_t i = 0; i < count; i++, item = wf_json_next(item)) {
        r->reader->line = wf_json_line(item);
        WF_TRY(r->field->kind == WF_FIELD_PATHS ? read_path(r, item, &items[i])
                                                : read_string(r, item, &items[i]));
    }
    *strings = (wf_strings){items, count};
    return NULL;
}

static wf_error *read_value(const reading *r, const wf_json *json, void *member) {
    r->reader->line = wf_json_line(json);
    switch (r->field->kind) {
    case WF_FIELD_BOOL:
        return wf_json_bool(json, member);
    case WF_FIELD_INT:
        return wf_json_int64(json, member);
    case WF_FIELD_COUNT:
        return read_count(r, json, member);
    case WF_FIELD_FLOAT:
        return wf_json_float(json, member);
    case WF_FIELD_NON_NEGATIVE:
        return read_non_negative(r, json, member);
    case WF_FIELD_STRING:
        return read_string(r, json, member);
    case WF_FIELD_CHOICE:
        return read_choice(r->field->choices, json, member);
    case WF_FIELD_SHAPE:
        return read_shape(r, json, member);
    case WF_FIELD_INTS:
        return read_ints(r, json, member);
    case WF_FIELD_STRINGS:
    case WF_FIELD_PATHS:
        return read_strings(r, json, member);
    case WF_FIELD_JSON:
        *(const wf_json **)member = r->is_default ? NULL : json;
        break;
    }
    return NULL;
}

static wf_error *read_default(wf_field_reader *reader, const wf_field *field, void *member) {
    wf_json *json = NULL;
    WF_TRY(wf_json_parse(field->fallback, strlen(field->fallback), NULL, &json));
    wf_error *error = read_value(&(reading){reader, field, true}, json, member);
    wf_json_free(json);
    return error;
}

static wf_error *read_field(wf_field_reader *reader, const wf_field *field, const wf_json *object,
                            void *member) {
    const wf_json *json = wf_json_get(object, field->name);
    if (json)
        return wf_error_wrap(read_value(&(reading){reader, field, false}, json, member), "\"%s\"",
                             field->name);
    reader->line = wf_json_line(object);
    if (field->required)
        return wf_fail(WF_BAD_DATA, "\"%s\" is required", field->name);
    if (field->fallback)
        return wf_error_wrap(read_default(reader, field, member), "the default of \"%s\"",
                             field->name);
    if (field->kind == WF_FIELD_SHAPE || field->kind == WF_FIELD_INTS)
        ((wf_shape *)member)->rank = WF_ABSENT_RANK;
    return NULL;
}

// Whether `name` is the key that was typed. If not, it may be the one that was meant.
static bool offer_key(wf_suggestion *suggestion, const char *name) {
    if (strcmp(suggestion->typed, name) == 0)
        return true;
    wf_suggestion_offer(suggestion, name);
    return false;
}

static wf_error *check_key(const wf_field_reader *reader, const wf_field *fields, const char *key) {
    wf_suggestion suggestion = {.typed = key};
    for (const wf_field *field = fields; field && field->name; field++)
        if (offer_key(&suggestion, field->name))
            return NULL;
    for (const char *const *other = reader->other; other && *other; other++)
        if (offer_key(&suggestion, *other))
            return NULL;
    if (offer_key(&suggestion, "comment"))
        return NULL;
    return wf_fail(WF_BAD_DATA, "unknown attribute %s%s", wf_quote(key).text,
                   wf_suggestion_text(&suggestion).text);
}

wf_error *wf_fields_read(wf_field_reader *reader, const wf_field *fields, const wf_json *object,
                         void *out) {
    reader->line = wf_json_line(object);
    if (object && !wf_json_is(object, WF_JSON_OBJECT))
        return wf_json_expected("an object", object);
    // Keys come first, so that a mistyped one is not reported as a missing one.
    WF_JSON_EACH (member, object) {
        reader->line = wf_json_line(member);
        WF_TRY(check_key(reader, fields, wf_json_key(member)));
    }
    for (const wf_field *field = fields; field && field->name; field++)
        WF_TRY(read_field(reader, field, object, (char *)out + field->offset));
    reader->line = 0;
    return NULL;
}

wf_error *wf_strings_copy(wf_arena *arena, wf_strings *strings) {
    const char **copies = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &copies, strings->count));
    for (size_t i = 0; i < strings->count; i++)
        WF_TRY(wf_arena_format(arena, &copies[i], "%s", strings->items[i]));
    strings->items = copies;
    return NULL;
}
