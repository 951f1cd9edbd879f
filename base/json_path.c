#include "base/json_path.h"

#include <string.h>

#include "base/memory.h"
#include "base/number.h"

enum { MOST_STEPS = 16 };

typedef struct {
    wf_arena arena;
    const char *steps[MOST_STEPS];
    size_t count;
} route;

static wf_error *split(const char *path, route *r) {
    do {
        size_t size = strcspn(path, ".");
        if (r->count == MOST_STEPS)
            return wf_fail(WF_INVALID_ARGUMENT, "the path has more than %d steps", MOST_STEPS);
        WF_TRY(wf_arena_format(&r->arena, &r->steps[r->count++], "%.*s", (int)size, path));
        if (size == 0)
            return wf_fail(WF_INVALID_ARGUMENT, "a step of the path is empty");
        path += size;
    } while (*path++);
    return NULL;
}

static bool is_position(const char *step) {
    return !step[strspn(step, "0123456789")];
}

// `item` is NULL just past the end.
static wf_error *find_item(const wf_json *list, const char *step, const wf_json **item) {
    size_t count = wf_json_count(list);
    int64_t position = 0;
    if (!is_position(step) || !wf_parse_int64(step, strlen(step), &position) ||
        (size_t)position > count)
        return wf_fail(WF_INVALID_ARGUMENT, "expected a position from 0 to %zu, got %s", count,
                       wf_quote(step).text);
    for (*item = wf_json_first(list); position > 0; position--)
        *item = wf_json_next(*item);
    return NULL;
}

static wf_error *find(const wf_json *parent, const char *step, const wf_json **member) {
    if (wf_json_is(parent, WF_JSON_LIST))
        return find_item(parent, step, member);
    if (!wf_json_is(parent, WF_JSON_OBJECT))
        return wf_fail(WF_INVALID_ARGUMENT, "%s has no member %s", wf_json_describe(parent).text,
                       wf_quote(step).text);
    *member = wf_json_get(parent, step);
    return NULL;
}

// Consumes `value`. `old` is what it replaces, or NULL.
static wf_error *put(const wf_json *parent, const char *step, const wf_json *old, wf_json *value) {
    if (wf_json_is(parent, WF_JSON_OBJECT))
        return wf_json_set(parent, step, value);
    if (!old)
        return wf_json_append(parent, value);
    wf_json_replace_item(parent, old, value);
    return NULL;
}

// Finds what the last step is taken in and what it leads to. Unless `makes_way`, both are NULL if
// something before them is absent.
static wf_error *follow(const route *r, bool makes_way, const wf_json **parent,
                        const wf_json **member) {
    for (size_t i = 0; i + 1 < r->count; i++) {
        const wf_json *next = NULL;
        WF_TRY(find(*parent, r->steps[i], &next));
        if (!next && !makes_way) {
            *parent = NULL;
            return NULL;
        }
        if (!next) {
            wf_json *made = NULL;
            WF_TRY(wf_json_parse(is_position(r->steps[i + 1]) ? "[]" : "{}", 2, NULL, &made));
            WF_TRY(put(*parent, r->steps[i], NULL, made));
            next = made;
        }
        *parent = next;
    }
    return find(*parent, r->steps[r->count - 1], member);
}

// Sets `*value` to NULL once it has consumed it.
static wf_error *set_at(const wf_json *parent, const route *r, wf_json **value) {
    const char *last = r->steps[r->count - 1];
    bool is_null = wf_json_is(*value, WF_JSON_NULL);
    const wf_json *old = NULL;
    WF_TRY(follow(r, !is_null, &parent, &old));
    if (is_null && !wf_json_is(parent, WF_JSON_LIST)) {
        if (old)
            wf_json_remove(parent, last);
        return NULL;
    }
    wf_json *taken = *value;
    *value = NULL;
    return put(parent, last, old, taken);
}

wf_error *wf_json_set_at(const wf_json *root, const char *path, wf_json *value) {
    route r = {0};
    wf_error *error = split(path, &r);
    if (!error)
        error = set_at(root, &r, &value);
    wf_json_free(value);
    wf_arena_free(&r.arena);
    return error;
}
