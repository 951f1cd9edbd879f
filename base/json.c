// Looking into trees and writing them. json_parse.c says where lines and numbers' text are kept.
#include "base/json.h"

#include <cJSON.h>
#include <stdio.h>
#include <string.h>

#include "base/number.h"

bool wf_json_is(const wf_json *json, wf_json_kind kind) {
    static const int types[] = {
        [WF_JSON_NULL] = cJSON_NULL,     [WF_JSON_BOOL] = cJSON_False | cJSON_True,
        [WF_JSON_NUMBER] = cJSON_Number, [WF_JSON_STRING] = cJSON_String,
        [WF_JSON_LIST] = cJSON_Array,    [WF_JSON_OBJECT] = cJSON_Object,
    };
    return json && (json->type & types[kind]);
}

int wf_json_line(const wf_json *json) {
    return json ? json->valueint : 0;
}

// The text of a number, a boolean or null.
static const char *bare_text(const wf_json *json) {
    if (wf_json_is(json, WF_JSON_NUMBER))
        return json->valuestring;
    if (wf_json_is(json, WF_JSON_BOOL))
        return cJSON_IsTrue(json) ? "true" : "false";
    return "null";
}

wf_phrase wf_json_describe(const wf_json *json) {
    enum { LONGEST = 60 };
    if (!json)
        return (wf_phrase){"nothing"};
    if (wf_json_is(json, WF_JSON_LIST))
        return (wf_phrase){"a list"};
    if (wf_json_is(json, WF_JSON_OBJECT))
        return (wf_phrase){"an object"};
    if (wf_json_is(json, WF_JSON_STRING))
        return wf_quote(json->valuestring);
    wf_phrase phrase;
    const char *text = bare_text(json);
    (void)snprintf(phrase.text, sizeof phrase.text, "%.*s%s", LONGEST, text,
                   strlen(text) > LONGEST ? "..." : "");
    return phrase;
}

// ---- Members

const wf_json *wf_json_first(const wf_json *json) {
    return json ? json->child : NULL;
}

const wf_json *wf_json_next(const wf_json *member) {
    return member ? member->next : NULL;
}

size_t wf_json_count(const wf_json *json) {
    return (size_t)cJSON_GetArraySize(json);
}

const char *wf_json_key(const wf_json *member) {
    return member->string;
}

const wf_json *wf_json_get(const wf_json *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

wf_error *wf_json_set(const wf_json *object, const char *key, wf_json *value) {
    if (!cJSON_IsObject(object)) {
        wf_json_free(value);
        return wf_json_expected("an object", object);
    }
    wf_json *old = cJSON_GetObjectItemCaseSensitive(object, key);
    if (old) {
        // Taking over the old key keeps the member's place, and cannot fail.
        value->string = old->string;
        old->string = NULL;
        cJSON_ReplaceItemViaPointer((wf_json *)object, old, value);
    } else if (!cJSON_AddItemToObject((wf_json *)object, key, value)) {
        wf_json_free(value);
        return wf_fail(WF_NO_MEMORY, "out of memory: cannot add the key %s", wf_quote(key).text);
    }
    return NULL;
}

void wf_json_remove(const wf_json *object, const char *key) {
    cJSON_DeleteItemFromObjectCaseSensitive((wf_json *)object, key);
}

wf_error *wf_json_append(const wf_json *list, wf_json *value) {
    if (cJSON_IsArray(list) && cJSON_AddItemToArray((wf_json *)list, value))
        return NULL;
    wf_json_free(value);
    return wf_json_expected("a list", list);
}

void wf_json_replace_item(const wf_json *list, const wf_json *item, wf_json *value) {
    cJSON_ReplaceItemViaPointer((wf_json *)list, (wf_json *)item, value);
}

// ---- Whole trees

// NULL without memory. With a `replaced`, every value takes its line.
static wf_json *copy_tree(const wf_json *json, const wf_json *replaced, wf_json_replacer *replace,
                          const void *context) {
    const wf_json *replacement = replace ? replace(context, json) : NULL;
    if (replacement)
        return copy_tree(replacement, json, NULL, NULL);
    wf_json *copy = cJSON_Duplicate(json, false);
    if (!copy)
        return NULL;
    copy->valueint = wf_json_line(replaced ? replaced : json);
    WF_JSON_EACH (member, json) {
        wf_json *item = copy_tree(member, replaced, replace, context);
        if (cJSON_IsObject(json) ? cJSON_AddItemToObject(copy, member->string, item)
                                 : cJSON_AddItemToArray(copy, item))
            continue;
        wf_json_free(item);
        wf_json_free(copy);
        return NULL;
    }
    return copy;
}

wf_error *wf_json_copy(const wf_json *json, wf_json_replacer *replace, const void *context,
                       wf_json **copy) {
    *copy = copy_tree(json, NULL, replace, context);
    return *copy ? NULL : wf_fail(WF_NO_MEMORY, "out of memory: cannot copy JSON");
}

size_t wf_json_own_bytes(const wf_json *json) {
    enum { ALLOCATOR_OVERHEAD = 48 };
    return sizeof *json + ALLOCATOR_OVERHEAD + (json->string ? strlen(json->string) : 0) +
           (json->valuestring ? strlen(json->valuestring) : 0);
}

bool wf_json_equal(const wf_json *a, const wf_json *b) {
    if (!a || !b)
        return a == b;
    if (a->type != b->type || (a->valuestring && strcmp(a->valuestring, b->valuestring) != 0))
        return false;
    const wf_json *other = b->child;
    WF_JSON_EACH (member, a) {
        if (!other || !wf_json_equal(member, other) ||
            (cJSON_IsObject(a) && strcmp(member->string, other->string) != 0))
            return false;
        other = other->next;
    }
    return !other;
}

// ---- Scalars

wf_error *wf_json_expected(const char *what, const wf_json *json) {
    return wf_fail(WF_BAD_DATA, "expected %s, got %s", what, wf_json_describe(json).text);
}

const char *wf_json_string(const wf_json *json) {
    return wf_json_is(json, WF_JSON_STRING) ? json->valuestring : NULL;
}

wf_error *wf_json_bool(const wf_json *json, bool *value) {
    if (!wf_json_is(json, WF_JSON_BOOL))
        return wf_json_expected("true or false", json);
    *value = cJSON_IsTrue(json);
    return NULL;
}

wf_error *wf_json_float(const wf_json *json, float *value) {
    if (!wf_json_is(json, WF_JSON_NUMBER))
        return wf_json_expected("a number", json);
    if (!wf_parse_float(json->valuestring, strlen(json->valuestring), value))
        return wf_json_expected("a number that fits float32", json);
    return NULL;
}

wf_error *wf_json_double(const wf_json *json, double *value) {
    if (!wf_json_is(json, WF_JSON_NUMBER))
        return wf_json_expected("a number", json);
    if (!wf_parse_double(json->valuestring, strlen(json->valuestring), value))
        return wf_json_expected("a number that fits float64", json);
    return NULL;
}

static const char *integer_text(const wf_json *json) {
    return json && json->valuestring ? json->valuestring : "";
}

WF_FAILS static wf_error *refuse_integer(const wf_json *json, const char *in_range) {
    const char *text = integer_text(json);
    if (wf_json_is(json, WF_JSON_NUMBER) && strpbrk(text, "eE"))
        return wf_json_expected("a whole number without an exponent", json);
    text += text[0] == '-';
    bool all_digits = text[0] && !text[strspn(text, "0123456789")];
    return wf_json_expected(all_digits ? in_range : "a whole number", json);
}

wf_error *wf_json_int64(const wf_json *json, int64_t *value) {
    const char *text = integer_text(json);
    if (!wf_parse_int64(text, strlen(text), value))
        return refuse_integer(json, "a whole number from -2^63 to 2^63 - 1");
    return NULL;
}

wf_error *wf_json_id(const wf_json *json, uint64_t *value) {
    const char *text = integer_text(json);
    if (!wf_parse_id(text, strlen(text), value))
        return refuse_integer(json, "a whole number from -2^63 to 2^64 - 1");
    return NULL;
}

// ---- Writing

static void write_members(wf_text *out, const wf_json *json, bool keyed) {
    wf_text_append(out, keyed ? "{" : "[");
    WF_JSON_EACH (member, json) {
        if (keyed) {
            wf_json_write_text(out, member->string);
            wf_text_append(out, ": ");
        }
        wf_json_write(out, member);
        if (member->next)
            wf_text_append(out, ", ");
    }
    wf_text_append(out, keyed ? "}" : "]");
}

void wf_json_write(wf_text *out, const wf_json *json) {
    if (wf_json_is(json, WF_JSON_LIST) || wf_json_is(json, WF_JSON_OBJECT))
        write_members(out, json, wf_json_is(json, WF_JSON_OBJECT));
    else if (wf_json_is(json, WF_JSON_STRING))
        wf_json_write_text(out, json->valuestring);
    else
        wf_text_append(out, bare_text(json));
}
