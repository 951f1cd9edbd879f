#include "io/columns.h"

#include <string.h>

#include "base/hash.h"
#include "base/suggestion.h"
#include "base/text.h"
#include "io/names.h"

// A column as the graph file has it.
typedef struct {
    const char *name, *split, *space;
    wf_column_type type;
    wf_strings from, missing;
    const wf_json *fallback, *map;
    int64_t count, cutoff;
    int keep;
    bool listed, sparse, shared, integers;
} definition;

static const char *const type_names[] = {"float32", "int64", "string", "id", "token", "skip", NULL};

enum { KEEP_FIRST, KEEP_LAST };
static const char *const keep_names[] = {"first", "last", NULL};

static const wf_field definition_fields[] = {
    WF_FIELD(definition, name, STRING, "The output's name.", .required = true),
    WF_FIELD(definition, type, CHOICE, "What it gives.", .required = true, .choices = type_names),
    WF_FIELD(definition, from, STRINGS, "The fields that it reads; by default, its name."),
    WF_FIELD_AS("default", definition, fallback, JSON, "The value of an empty or missing cell."),
    WF_FIELD(definition, missing, STRINGS, "Texts that count as empty."),
    WF_FIELD(definition, map, JSON, "Texts, and the values that they stand for."),
    WF_FIELD(definition, count, COUNT, "The values in each field.", .fallback = "1"),
    WF_FIELD(definition, split, STRING, "What separates the entries of a cell."),
    WF_FIELD_AS("namespace", definition, space, STRING, "What tokens are hashed with."),
    WF_FIELD(definition, integers, BOOL, "Makes 3.0 the same token as 3."),
    WF_FIELD(definition, sparse, BOOL, "Gives bags of strings or integers."),
    WF_FIELD(definition, cutoff, COUNT, "The most entries that a bag keeps."),
    WF_FIELD(definition, keep, CHOICE, "Which entries those are.", .choices = keep_names),
    WF_FIELD(definition, shared, BOOL, "Gives a row for each group."),
    {0},
};

const wf_form wf_columns_form = {definition_fields, .is_list = true};

wf_type wf_column_output_type(const wf_column *column) {
    static const wf_dtype dtypes[] = {[WF_COLUMN_FLOAT32] = WF_FLOAT32,
                                      [WF_COLUMN_INT64] = WF_INT64,
                                      [WF_COLUMN_STRING] = WF_STRING,
                                      [WF_COLUMN_ID] = WF_ID,
                                      [WF_COLUMN_TOKEN] = WF_ID};
    wf_type type = {column->sparse ? WF_SPARSE : WF_DENSE, dtypes[column->type],
                    WF_SHAPE(WF_RUNTIME_DIM, (int64_t)(column->field_count * column->count))};
    if (type.kind == WF_SPARSE && !column->listed)
        type.shape = WF_SHAPE(WF_RUNTIME_DIM);
    return type;
}

// ---- Fields

static void fold_case(wf_string name, char *folded) {
    for (size_t i = 0; i < name.size; i++) {
        char c = name.bytes[i];
        folded[i] = (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
    }
}

static wf_data_field *find_namesakes(const wf_columns *columns, wf_string name) {
    char folded[WF_LONGEST_FIELD_NAME];
    if (name.size == 0 || name.size > sizeof folded)
        return NULL;
    fold_case(name, folded);
    return wf_map_get(&columns->by_folded_name, folded, name.size);
}

const wf_data_field *wf_columns_find(const wf_columns *columns, wf_string name) {
    return find_namesakes(columns, name);
}

static wf_data_field *find_exactly(const wf_columns *columns, wf_string name) {
    wf_data_field *field = find_namesakes(columns, name);
    while (field && memcmp(field->name, name.bytes, name.size) != 0)
        field = field->namesake;
    return field;
}

const wf_data_field *wf_columns_find_exactly(const wf_columns *columns, wf_string name) {
    return find_exactly(columns, name);
}

static wf_data_field *find_field(const wf_columns *columns, const char *name) {
    return find_exactly(columns, (wf_string){name, strlen(name)});
}

static wf_error *add_field(wf_columns *columns, const char *name, wf_arena *arena) {
    wf_string text = {name, strlen(name)};
    wf_data_field *field = &columns->fields[columns->field_count++];
    *field = (wf_data_field){
        .name = name, .name_size = text.size, .namesake = find_namesakes(columns, text)};
    char *folded = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &folded, text.size));
    fold_case(text, folded);
    return wf_map_put(&columns->by_folded_name, folded, text.size, field);
}

static wf_error *add_listed_fields(wf_columns *columns, wf_strings names, wf_arena *arena) {
    for (size_t i = 0; i < names.count; i++) {
        if (find_field(columns, names.items[i]))
            return wf_fail(WF_BAD_GRAPH, "\"fields\" lists %s twice",
                           wf_quote(names.items[i]).text);
        WF_TRY(add_field(columns, names.items[i], arena));
    }
    return NULL;
}

static wf_strings own_fields(const wf_column_rules *rules) {
    wf_strings names = {rules->own_fields, 0};
    while (names.items && names.items[names.count])
        names.count++;
    return names;
}

WF_FAILS static wf_error *refuse_unlisted(const wf_columns *columns, wf_strings own,
                                          const char *name) {
    wf_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < columns->field_count; i++)
        wf_suggestion_offer(&suggestion, columns->fields[i].name);
    if (own.count == 0)
        return wf_fail(WF_BAD_GRAPH, "%s is not in \"fields\"%s", wf_quote(name).text,
                       wf_suggestion_text(&suggestion).text);
    wf_text list = {0};
    for (size_t i = 0; i < own.count; i++)
        wf_text_format(&list, "%s\"%s\"", i ? ", " : "", own.items[i]);
    wf_error *error = wf_fail(WF_BAD_GRAPH, "the format has no field %s; its own are %s",
                              wf_quote(name).text, list.bytes ? list.bytes : "");
    wf_text_free(&list);
    return error;
}

static wf_error *mention_fields(wf_columns *columns, const wf_columns_request *request,
                                wf_strings names, wf_arena *arena) {
    wf_strings own = own_fields(request->rules);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        bool closed =
            request->fields.count || request->rules->only_own || (own.count && name[0] == '$');
        if (!find_field(columns, name))
            WF_TRY(closed ? refuse_unlisted(columns, own, name) : add_field(columns, name, arena));
    }
    return NULL;
}

// ---- Definitions

static bool reads_subfields(const definition *d, const wf_column_rules *rules) {
    for (size_t i = 0; i < d->from.count && rules->subfields; i++)
        if (strcmp(d->from.items[i], "$features") == 0)
            return true;
    return false;
}

static const char *fault_of_shape(const definition *d, const wf_column_rules *rules) {
    bool by_subfield = reads_subfields(d, rules);
    if (by_subfield && (!d->sparse || d->from.count > 1))
        return "\"$features\" needs a column of ids or tokens to itself";
    if (d->sparse && d->type == WF_COLUMN_FLOAT32)
        return "\"sparse\" is for strings and integers";
    if (d->sparse && d->fallback)
        return "bags take no \"default\": an empty cell is an empty bag";
    if (d->sparse && d->count > 1 && !by_subfield)
        return "bags take no \"count\": they have any number of entries, up to a \"cutoff\"";
    if (!d->sparse && d->cutoff)
        return "\"cutoff\" is only for bags";
    if (d->keep == KEEP_LAST && !d->cutoff)
        return "\"keep\" needs \"cutoff\"";
    if (d->count > 1 && !d->split && !rules->lists)
        return "\"count\" needs \"split\", the separator of a cell's values";
    return d->count > WF_MOST_BAG_ENTRIES ? "\"count\" is past the limit of 2^20" : NULL;
}

static wf_error *check_definition(const definition *d, const wf_columns_request *request) {
    const char *cause = NULL;
    if (d->type != WF_COLUMN_SKIP && !wf_is_name(d->name))
        cause = "a name has only letters, digits, \"_\", \"-\" and \"/\"; put the field's own name "
                "in \"from\"";
    else if (d->space && d->type != WF_COLUMN_TOKEN)
        cause = "\"namespace\" is only for tokens";
    else if (d->integers && d->type != WF_COLUMN_TOKEN)
        cause = "\"integers\" is only for tokens";
    else if (d->split && !d->split[0])
        cause = "\"split\" is empty";
    else if (d->map && !wf_json_is(d->map, WF_JSON_OBJECT))
        cause = "\"map\" must be an object, such as {\"yes\": 1, \"no\": 0}";
    else if (d->shared && !request->group_by)
        cause = "\"shared\" needs the node's \"group_by\", the field that tells groups apart";
    else
        cause = fault_of_shape(d, request->rules);
    return cause ? wf_fail(WF_BAD_GRAPH, "%s", cause) : NULL;
}

static wf_error *read_definition(const wf_json *json, const wf_columns_request *request,
                                 wf_arena *arena, definition *d) {
    if (!wf_json_is(json, WF_JSON_OBJECT))
        return wf_json_expected("an object", json);
    wf_field_reader reader = {.arena = arena};
    WF_TRY(wf_fields_read(&reader, definition_fields, json, d));
    bool always_sparse = d->type == WF_COLUMN_ID || d->type == WF_COLUMN_TOKEN;
    if (always_sparse && !d->sparse && wf_json_get(json, "sparse"))
        return wf_fail(WF_BAD_GRAPH, "ids and tokens are always sparse");
    d->sparse |= always_sparse;
    const wf_json *from = wf_json_get(json, "from");
    wf_strings names = from ? d->from : (wf_strings){&d->name, 1};
    if (names.count == 0)
        return wf_fail(WF_BAD_GRAPH, "\"from\" is empty");
    d->listed = wf_json_is(from, WF_JSON_LIST) || wf_names_is_range(names.items[0]);
    WF_TRY(wf_names_expand(names, arena, &d->from));
    return check_definition(d, request);
}

static wf_error *read_datum(wf_column_type type, const wf_json *json, wf_datum *value) {
    if (type == WF_COLUMN_FLOAT32)
        return wf_json_float(json, &value->real);
    if (type == WF_COLUMN_INT64)
        return wf_json_int64(json, &value->integer);
    if (type == WF_COLUMN_ID)
        return wf_json_id(json, &value->id);
    const char *text = wf_json_string(json);
    if (!text)
        return wf_json_expected("a string", json);
    value->text = (wf_string){text, strlen(text)};
    return NULL;
}

// A NULL `value` is for a text that means "missing".
static wf_error *add_spelling(wf_column *column, const char *text, const wf_json *value,
                              wf_arena *arena) {
    size_t size = strlen(text);
    if (value && wf_map_get(&column->spellings, text, size))
        return wf_fail(WF_BAD_GRAPH, "it is also in \"missing\"");
    wf_spelling *spelling = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &spelling, 1));
    spelling->missing = !value;
    if (value)
        WF_TRY(read_datum(column->type, value, &spelling->value));
    column->spelling_sizes |= wf_size_bit(size);
    return wf_map_put(&column->spellings, text, size, spelling);
}

static wf_error *set_values(wf_column *column, const definition *d, wf_arena *arena) {
    column->has_default = d->fallback || d->type == WF_COLUMN_STRING;
    if (d->fallback)
        WF_TRY(wf_error_wrap(read_datum(d->type, d->fallback, &column->fallback), "\"default\""));
    for (size_t i = 0; i < d->missing.count; i++)
        WF_TRY(add_spelling(column, d->missing.items[i], NULL, arena));
    WF_JSON_EACH (member, d->map) {
        const char *text = wf_json_key(member);
        WF_TRY(wf_error_wrap(add_spelling(column, text, member, arena), "%s in \"map\"",
                             wf_quote(text).text));
    }
    return NULL;
}

static wf_error *add_column(wf_columns *columns, const definition *d, const wf_column_rules *rules,
                            wf_arena *arena) {
    if (wf_map_get(&columns->by_name, d->name, strlen(d->name)))
        return wf_fail(WF_BAD_GRAPH, "an earlier column has the same name");
    bool by_subfield = reads_subfields(d, rules);
    if (by_subfield && columns->most_subfields && columns->most_subfields != (size_t)d->count)
        return wf_fail(WF_BAD_GRAPH, "an earlier column has another \"count\" for \"$features\"");
    if (by_subfield)
        columns->most_subfields = (size_t)d->count;
    wf_column *column = &columns->items[columns->count++];
    *column = (wf_column){.name = d->name,
                          .type = d->type,
                          .field_count = d->from.count,
                          .listed = d->listed || by_subfield,
                          .sparse = d->sparse,
                          .weighted = d->sparse && rules->weights,
                          .by_subfield = by_subfield,
                          .shared = d->shared,
                          .integers = d->integers,
                          .cutoff = (size_t)d->cutoff,
                          .keeps_last = d->keep == KEEP_LAST,
                          .count = (size_t)d->count,
                          .split = {d->split, d->split ? strlen(d->split) : 0}};
    WF_TRY(wf_map_put(&columns->by_name, d->name, strlen(d->name), column));
    WF_TRY(WF_ARENA_NEW(arena, &column->fields, column->field_count));
    WF_TRY(WF_ARENA_NEW(arena, &column->seeds, column->field_count));
    for (size_t i = 0; i < column->field_count; i++) {
        wf_data_field *field = find_field(columns, d->from.items[i]);
        field->used = true;
        if (!wf_column_is_text(column))
            field->numeric = column;
        column->fields[i] = (uint32_t)(field - columns->fields);
        column->seeds[i] = wf_hash_text(d->space ? d->space : field->name, 0);
    }
    return set_values(column, d, arena);
}

static wf_error *blame_column(wf_error *error, const char *name, size_t index) {
    return name ? wf_error_wrap(error, "column %s", wf_quote(name).text)
                : wf_error_wrap(error, "column %zu", index + 1);
}

// Also counts the fields that they name, each as often as it is named.
static wf_error *read_definitions(const wf_columns_request *request, wf_arena *arena,
                                  definition *definitions, size_t *mentions) {
    size_t index = 0;
    WF_JSON_EACH (member, request->columns) {
        const char *name = wf_json_string(wf_json_get(member, "name"));
        WF_TRY(blame_column(read_definition(member, request, arena, &definitions[index]), name,
                            index));
        *mentions += definitions[index++].from.count;
        if (*mentions + (request->group_by != NULL) > WF_MOST_FIELDS)
            return wf_fail(WF_BAD_GRAPH, "the columns go past the limit of %d fields",
                           WF_MOST_FIELDS);
    }
    return NULL;
}

static wf_error *set_group(wf_columns *columns, const wf_columns_request *request,
                           wf_arena *arena) {
    wf_strings names = {0};
    WF_TRY(wf_names_expand((wf_strings){&request->group_by, 1}, arena, &names));
    if (names.count != 1)
        return wf_fail(WF_BAD_GRAPH, "expected one field, got a range");
    WF_TRY(mention_fields(columns, request, names, arena));
    wf_data_field *field = find_field(columns, names.items[0]);
    field->used = true;
    columns->group = field;
    return NULL;
}

wf_error *wf_columns_read(wf_columns *columns, const wf_columns_request *request, wf_arena *arena) {
    const wf_json *json = request->columns;
    if (!wf_json_is(json, WF_JSON_LIST))
        return wf_error_wrap(wf_json_expected("a list", json), "\"columns\"");
    size_t count = wf_json_count(json);
    size_t mentions = 0;
    definition *definitions = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &definitions, count));
    WF_TRY(read_definitions(request, arena, definitions, &mentions));
    wf_strings fields = own_fields(request->rules);
    if (request->fields.count)
        WF_TRY(wf_error_wrap(wf_names_expand(request->fields, arena, &fields), "\"fields\""));
    WF_TRY(WF_ARENA_NEW(arena, &columns->items, count));
    WF_TRY(WF_ARENA_NEW(arena, &columns->fields, fields.count + mentions + 1));
    WF_TRY(add_listed_fields(columns, fields, arena));
    for (size_t i = 0; i < count; i++) {
        const definition *d = &definitions[i];
        wf_error *error = mention_fields(columns, request, d->from, arena);
        if (!error && d->type != WF_COLUMN_SKIP)
            error = add_column(columns, d, request->rules, arena);
        WF_TRY(blame_column(error, d->name, i));
    }
    if (columns->count == 0)
        return wf_fail(WF_BAD_GRAPH, "\"columns\" needs a column that is not skipped");
    return request->group_by ? wf_error_wrap(set_group(columns, request, arena), "\"group_by\"")
                             : NULL;
}

void wf_columns_free(wf_columns *columns) {
    for (size_t i = 0; i < columns->count; i++)
        wf_map_free(&columns->items[i].spellings);
    wf_map_free(&columns->by_name);
    wf_map_free(&columns->by_folded_name);
    *columns = (wf_columns){0};
}
