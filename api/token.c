#include "api/token.h"

#include <string.h>

#include "api/internal.h"
#include "base/hash.h"
#include "base/suggestion.h"
#include "io/cell.h"
#include "ops/read.h"

typedef struct {
    wf_suggestion suggestion; // whose `typed` is the name sought
    wf_token_field found;
} search;

static bool is_named(const char *name, const wf_column *column, const char *field) {
    size_t size = strlen(column->name);
    return strcmp(name, field) == 0 || (strncmp(name, column->name, size) == 0 &&
                                        name[size] == ':' && strcmp(name + size + 1, field) == 0);
}

static bool read_alike(wf_token_field a, wf_token_field b) {
    return a.seed == b.seed && a.column->type == b.column->type &&
           a.column->integers == b.column->integers &&
           a.column->spellings.count + b.column->spellings.count == 0;
}

static wf_error *search_column(search *s, const wf_columns *columns, const wf_column *column) {
    if (column->type != WF_COLUMN_TOKEN && column->type != WF_COLUMN_ID)
        return NULL;
    for (size_t i = 0; i < column->field_count; i++) {
        const char *field = columns->fields[column->fields[i]].name;
        wf_suggestion_offer(&s->suggestion, field);
        if (!is_named(s->suggestion.typed, column, field))
            continue;
        wf_token_field match = {column, column->seeds[i]};
        if (s->found.column && !read_alike(s->found, match))
            return wf_fail(WF_INVALID_ARGUMENT,
                           "the columns %s and %s make different ids of the field %s; name one, "
                           "as COLUMN:FIELD",
                           wf_quote(s->found.column->name).text, wf_quote(column->name).text,
                           wf_quote(field).text);
        s->found = match;
    }
    return NULL;
}

wf_error *wf_token_field_find(const wf_graph *graph, const char *name, wf_token_field *field) {
    search s = {.suggestion = {.typed = name}};
    for (size_t i = 0; i < graph->node_count; i++) {
        const wf_columns *columns = wf_read_node_columns(graph->nodes[i]);
        for (size_t c = 0; columns && c < columns->count; c++)
            WF_TRY(search_column(&s, columns, &columns->items[c]));
    }
    if (!s.found.column)
        return wf_fail(WF_INVALID_ARGUMENT, "no column of tokens or ids reads a field %s%s",
                       wf_quote(name).text, wf_suggestion_text(&s.suggestion).text);
    *field = s.found;
    return NULL;
}

wf_error *wf_token_field_read(const void *context, wf_string text, uint64_t *id) {
    const wf_token_field *field = context;
    wf_datum value;
    bool present = false;
    WF_TRY(wf_cell_read(field->column, WF_DECIMAL_POINT_GIVEN, text, &value, &present));
    if (!present)
        return wf_fail(WF_BAD_DATA, "%s has no id: the column %s reads it as missing",
                       wf_quote_bytes(text.bytes, text.size).text,
                       wf_quote(field->column->name).text);
    *id = field->column->type == WF_COLUMN_TOKEN
              ? wf_hash_bytes(value.text.bytes, value.text.size, field->seed)
              : value.id;
    return NULL;
}

weft_error *weft_graph_token_id(const weft_graph *graph, const char *field, weft_string token,
                                uint64_t *id) {
    WF_REQUIRE(graph);
    WF_REQUIRE(field);
    WF_REQUIRE(token.bytes);
    WF_REQUIRE(id);
    wf_token_field found = {0};
    wf_error *error = wf_token_field_find(wf_from_public_graph(graph), field, &found);
    if (!found.column)
        return error;
    return wf_token_field_read(&found, (wf_string){token.bytes, token.size}, id);
}
