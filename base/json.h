// Strict JSON over cJSON. Trees that come from wf_json_parse know each value's line, keep every
// number's exact text, and hold no duplicate keys. Nothing else in the library calls cJSON.
#ifndef WF_BASE_JSON_H
#define WF_BASE_JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/json_write.h"

typedef struct cJSON wf_json;

typedef enum {
    WF_JSON_NULL,
    WF_JSON_BOOL,
    WF_JSON_NUMBER,
    WF_JSON_STRING,
    WF_JSON_LIST,
    WF_JSON_OBJECT,
} wf_json_kind;

// Parses UTF-8 text, which needs no terminator. Errors are WF_BAD_DATA and start with "name:line",
// unless `name` is NULL, in which case every value's line is 0.
wf_error *wf_json_parse(const char *text, size_t size, const char *name, wf_json **root);
// The same for what has been written to `text`, which it leaves empty.
wf_error *wf_json_parse_written(wf_text *text, wf_json **root);
void wf_json_free(wf_json *root);

// False for NULL.
bool wf_json_is(const wf_json *json, wf_json_kind kind);
int wf_json_line(const wf_json *json);
// How a message names the value: a scalar's own text, "a list" or "an object".
wf_phrase wf_json_describe(const wf_json *json);

// Lists and objects are linked: iterate, and do not index. NULL and scalars have no members.
const wf_json *wf_json_first(const wf_json *json);
const wf_json *wf_json_next(const wf_json *member);
#define WF_JSON_EACH(member, json)                                                                 \
    for (const wf_json *(member) = wf_json_first(json); (member); (member) = wf_json_next(member))
size_t wf_json_count(const wf_json *json);
const char *wf_json_key(const wf_json *member);
// NULL if absent, or if `object` is not an object.
const wf_json *wf_json_get(const wf_json *object, const char *key);
// Adds or replaces a member of an object in a tree that the caller owns. Consumes `value`.
wf_error *wf_json_set(const wf_json *object, const char *key, wf_json *value);
void wf_json_remove(const wf_json *object, const char *key);
// The same for a list. Both consume `value`.
wf_error *wf_json_append(const wf_json *list, wf_json *value);
void wf_json_replace_item(const wf_json *list, const wf_json *item, wf_json *value);

// Gives what a copy has in place of `value`, or NULL to keep it.
typedef const wf_json *wf_json_replacer(const void *context, const wf_json *value);
// Copies a tree, for wf_json_free. A replacement takes the line of what it replaces, and nothing
// within it is replaced. `replace` may be NULL.
wf_error *wf_json_copy(const wf_json *json, wf_json_replacer *replace, const void *context,
                       wf_json **copy);
// About how much memory a value takes, without its members.
size_t wf_json_own_bytes(const wf_json *json);
// Whether both would be written alike. NULL equals only NULL.
bool wf_json_equal(const wf_json *a, const wf_json *b);

// A string's contents, or NULL for anything else.
const char *wf_json_string(const wf_json *json);
// These fail with "expected ..., got ...". Integers may be quoted, and are read exactly.
wf_error *wf_json_bool(const wf_json *json, bool *value);
wf_error *wf_json_float(const wf_json *json, float *value);
wf_error *wf_json_double(const wf_json *json, double *value);
wf_error *wf_json_int64(const wf_json *json, int64_t *value);
wf_error *wf_json_id(const wf_json *json, uint64_t *value);
// "expected <what>, got <json>". `json` may be NULL, for "nothing".
WF_FAILS wf_error *wf_json_expected(const char *what, const wf_json *json);

// Writes on one line.
void wf_json_write(wf_text *out, const wf_json *json);

#endif
