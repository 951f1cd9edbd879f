#include "io/names.h"

#include <inttypes.h>
#include <string.h>

#include "base/number.h"

// A name that ends in a number.
typedef struct {
    int stem_size, digits;
    int64_t number;
} numbered_name;

typedef struct {
    numbered_name first;
    size_t count;
} name_range;

bool wf_names_is_range(const char *name) {
    return strstr(name, "..") != NULL;
}

static bool read_numbered(const char *name, size_t size, numbered_name *parts) {
    size_t stem = size;
    while (stem > 0 && name[stem - 1] >= '0' && name[stem - 1] <= '9')
        stem--;
    parts->stem_size = (int)stem;
    parts->digits = (int)(size - stem);
    return wf_parse_int64(name + stem, size - stem, &parts->number);
}

// A plain name is a range of one.
static wf_error *read_range(const char *name, name_range *range) {
    *range = (name_range){.count = 1};
    if (!name[0] || strlen(name) > WF_LONGEST_FIELD_NAME)
        return wf_fail(WF_BAD_GRAPH, "a field's name has from 1 to %d bytes, unlike %s",
                       WF_LONGEST_FIELD_NAME, wf_quote(name).text);
    const char *dots = strstr(name, "..");
    if (!dots)
        return NULL;
    numbered_name *first = &range->first;
    numbered_name last;
    if (!read_numbered(name, (size_t)(dots - name), first) ||
        !read_numbered(dots + 2, strlen(dots + 2), &last) || first->stem_size != last.stem_size ||
        memcmp(name, dots + 2, (size_t)last.stem_size) != 0 || first->number > last.number)
        return wf_fail(WF_BAD_GRAPH,
                       "%s is not a range: write one name with two rising numbers, as in "
                       "\"I1..I13\"",
                       wf_quote(name).text);
    range->count = (size_t)(last.number - first->number) + 1;
    return NULL;
}

static wf_error *write_range(const char *name, wf_arena *arena, const char **items, size_t *count) {
    if (!wf_names_is_range(name)) {
        items[(*count)++] = name;
        return NULL;
    }
    name_range range;
    WF_TRY(read_range(name, &range));
    for (size_t i = 0; i < range.count; i++)
        WF_TRY(wf_arena_format(arena, &items[(*count)++], "%.*s%0*" PRId64, range.first.stem_size,
                               name, range.first.digits, range.first.number + (int64_t)i));
    return NULL;
}

wf_error *wf_names_expand(wf_strings names, wf_arena *arena, wf_strings *expanded) {
    size_t total = 0;
    for (size_t i = 0; i < names.count; i++) {
        name_range range;
        WF_TRY(read_range(names.items[i], &range));
        total += range.count;
        if (total > WF_MOST_FIELDS)
            return wf_fail(WF_BAD_GRAPH, "%s goes past the limit of %d fields",
                           wf_quote(names.items[i]).text, WF_MOST_FIELDS);
    }
    const char **items = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &items, total));
    *expanded = (wf_strings){items, 0};
    for (size_t i = 0; i < names.count; i++)
        WF_TRY(write_range(names.items[i], arena, items, &expanded->count));
    return NULL;
}
