// cJSON's nodes have no room for extras, so a value's line is kept in `valueint`, and a number's
// text in `valuestring`, which cJSON frees with the node.
#include "base/json.h"

#include <cJSON.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "base/json_scan.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/utf8.h"

typedef struct {
    const char *text;
    size_t size;
    bool keeps_lines;
    wf_json_marks marks;
    size_t next_mark;
    int line; // after a failure, the line at fault
} parser;

WF_FAILS static wf_error *out_of_memory(const parser *p) {
    return wf_fail(WF_NO_MEMORY, "out of memory: cannot hold %zu bytes of JSON", p->size);
}

// cJSON reads numbers by the locale, and gives up on long ones, so it sees only zeros.
static void mask_numbers(char *text, const wf_json_marks *marks) {
    for (size_t i = 0; i < marks->count; i++) {
        const wf_json_mark *mark = &marks->items[i];
        if (mark->size > 0) {
            memset(text + mark->offset, ' ', (size_t)mark->size);
            text[mark->offset] = '0';
        }
    }
}

static wf_json *build_tree(const char *text) {
    // Every parse writes to a global in cJSON.
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    wf_json *root = cJSON_Parse(text);
    pthread_mutex_unlock(&lock);
    return root;
}

static wf_error *note_key(wf_map *seen, wf_json *member) {
    size_t size = strlen(member->string);
    if (wf_map_get(seen, member->string, size))
        return wf_fail(WF_BAD_DATA, "duplicate key %s", wf_quote(member->string).text);
    return wf_map_put(seen, member->string, size, member);
}

static wf_error *check_keys(parser *p, const wf_json *object) {
    wf_map seen = {0};
    wf_error *error = NULL;
    for (wf_json *member = object->child; member && !error; member = member->next) {
        p->line = member->valueint;
        error = note_key(&seen, member);
    }
    wf_map_free(&seen);
    return error;
}

static wf_error *attach_marks(parser *p, wf_json *json) {
    const wf_json_mark *mark = &p->marks.items[p->next_mark++];
    json->valueint = p->keeps_lines ? mark->line : 0;
    if (mark->size > 0) {
        size_t size = (size_t)mark->size;
        json->valuestring = cJSON_malloc(size + 1);
        if (!json->valuestring)
            return out_of_memory(p);
        memcpy(json->valuestring, p->text + mark->offset, size);
        json->valuestring[size] = '\0';
    }
    for (wf_json *member = json->child; member; member = member->next)
        WF_TRY(attach_marks(p, member));
    return cJSON_IsObject(json) ? check_keys(p, json) : NULL;
}

static wf_error *parse(parser *p, char **copy, wf_json **root) {
    if (p->size >= INT_MAX)
        return wf_fail(WF_BAD_DATA, "the JSON text is larger than the limit of 2 GiB");
    WF_TRY(WF_NEW(copy, p->size + 1));
    if (p->size > 0)
        memcpy(*copy, p->text, p->size);
    WF_TRY(wf_json_scan(*copy, p->size, &p->marks, &p->line));
    mask_numbers(*copy, &p->marks);
    *root = build_tree(*copy);
    // The scan has ruled out every other cause of failure.
    return *root ? attach_marks(p, *root) : out_of_memory(p);
}

wf_error *wf_json_parse(const char *text, size_t size, const char *name, wf_json **root) {
    size_t bom = wf_utf8_bom(text, size);
    parser p = {.text = bom ? text + bom : text,
                .size = size - bom,
                .keeps_lines = name != NULL,
                .line = 1};
    char *copy = NULL;
    *root = NULL;
    wf_error *error = parse(&p, &copy, root);
    wf_free(copy);
    wf_free(p.marks.items);
    if (error) {
        wf_json_free(*root);
        *root = NULL;
    }
    return name ? wf_error_wrap(error, "%s:%d", name, p.line) : error;
}

wf_error *wf_json_parse_written(wf_text *text, wf_json **root) {
    char *json = NULL;
    WF_TRY(wf_text_finish(text, &json));
    wf_error *error = wf_json_parse(json, strlen(json), NULL, root);
    wf_free(json);
    return error;
}

void wf_json_free(wf_json *root) {
    cJSON_Delete(root);
}
