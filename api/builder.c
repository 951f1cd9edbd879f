// Graphs from code. A builder edits the JSON of a graph file, which the ordinary loader then
// checks.
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "api/registry.h"
#include "base/float_mode.h"
#include "base/json_path.h"
#include "base/suggestion.h"
#include "base/utf8.h"

struct weft_builder {
    wf_json *document;
    wf_arena arena;          // holds the nodes' names
    wf_map nodes;            // their JSON, by name
    const char *folder;      // the base's
    wf_extension *extension; // likewise
    wf_error *error;         // the first, after which nothing changes
};

// ---- Values

// Each writes the item at `index` as JSON.
typedef wf_error *item_writer(wf_text *out, const void *items, size_t index);

static wf_error *write_bool(wf_text *out, const void *items, size_t index) {
    wf_text_append(out, ((const bool *)items)[index] ? "true" : "false");
    return NULL;
}

static wf_error *write_int(wf_text *out, const void *items, size_t index) {
    wf_text_format(out, "%" PRId64, ((const int64_t *)items)[index]);
    return NULL;
}

static wf_error *write_float(wf_text *out, const void *items, size_t index) {
    WF_USE_EXACT_FLOATS();
    float value = ((const float *)items)[index];
    if (!isfinite(value))
        return wf_fail(WF_INVALID_ARGUMENT, "a number is not finite");
    wf_json_write_float(out, value);
    return NULL;
}

static wf_error *check_text(const char *text, const char *what) {
    if (!text)
        return wf_fail(WF_INVALID_ARGUMENT, "%s is NULL", what);
    for (size_t at = 0, size = strlen(text), length = 0; at < size; at += length) {
        length = wf_utf8_length(text + at, size - at);
        if (length == 0)
            return wf_fail(WF_INVALID_ARGUMENT, "%s is not UTF-8: %s", what, wf_quote(text).text);
    }
    return NULL;
}

static wf_error *write_string(wf_text *out, const void *items, size_t index) {
    const char *text = ((const char *const *)items)[index];
    WF_TRY(check_text(text, "a string"));
    wf_json_write_text(out, text);
    return NULL;
}

static wf_error *write_json(wf_text *out, const void *items, size_t index) {
    const char *text = ((const char *const *)items)[index];
    WF_TRY(check_text(text, "the JSON"));
    wf_text_append(out, text);
    return NULL;
}

// One of the caller's items, or a list of them.
typedef struct {
    item_writer *write;
    const void *items;
    bool is_list;
    size_t count;
} given_value;

static given_value one(item_writer *write, const void *item) {
    return (given_value){.write = write, .items = item};
}

static given_value list(item_writer *write, const void *items, size_t count) {
    return (given_value){write, items, true, count};
}

static wf_error *write_value(wf_text *out, given_value value) {
    if (!value.is_list)
        return value.write(out, value.items, 0);
    if (!value.items && value.count > 0)
        return wf_fail(WF_INVALID_ARGUMENT, "the list is NULL");
    wf_text_append(out, "[");
    for (size_t i = 0; i < value.count; i++) {
        wf_text_append(out, i ? ", " : "");
        WF_TRY(wf_error_wrap(value.write(out, value.items, i), "item %zu", i));
    }
    wf_text_append(out, "]");
    return NULL;
}

static wf_error *parse(const char *text, wf_json **json) {
    return wf_json_parse(text, strlen(text), NULL, json);
}

static wf_error *to_json(given_value value, wf_json **json) {
    wf_text out = {0};
    char *text = NULL;
    wf_error *error = write_value(&out, value);
    if (!error)
        error = wf_text_finish(&out, &text);
    if (!error)
        error = parse(text, json);
    wf_text_free(&out);
    wf_free(text);
    return error;
}

static wf_error *set_text(const wf_json *object, const char *key, const char *text) {
    wf_json *json = NULL;
    WF_TRY(to_json(one(write_string, (const void *)&text), &json));
    return wf_json_set(object, key, json);
}

// The member called `key`, which is made from the text `empty` if it is absent.
static wf_error *find_or_add(const wf_json *object, const char *key, const char *empty,
                             const wf_json **member) {
    *member = wf_json_get(object, key);
    if (*member)
        return NULL;
    wf_json *added = NULL;
    WF_TRY(parse(empty, &added));
    *member = added;
    return wf_json_set(object, key, added);
}

static wf_error *append_text(const wf_json *object, const char *key, const char *text) {
    const wf_json *items = NULL;
    wf_json *item = NULL;
    WF_TRY(find_or_add(object, key, "[]", &items));
    WF_TRY(to_json(one(write_string, (const void *)&text), &item));
    return wf_json_append(items, item);
}

// ---- Starting and finishing

static wf_error *index_node(weft_builder *builder, const wf_json *node, const char **name) {
    WF_TRY(wf_arena_format(&builder->arena, name, "%s", wf_json_string(wf_json_get(node, "name"))));
    return wf_map_put(&builder->nodes, *name, strlen(*name), (void *)node);
}

static wf_error *start_empty(weft_builder *builder) {
    const char *text = NULL;
    WF_TRY(
        wf_arena_format(&builder->arena, &text, "{\"weft\": %d, \"nodes\": []}", WF_GRAPH_FORMAT));
    return parse(text, &builder->document);
}

static wf_error *start_from(weft_builder *builder, const wf_graph *base) {
    builder->extension = wf_extension_retain(base->extension);
    if (base->folder)
        WF_TRY(wf_arena_format(&builder->arena, &builder->folder, "%s", base->folder));
    WF_TRY(wf_json_copy(base->document, NULL, NULL, &builder->document));
    const char *name = NULL;
    WF_JSON_EACH (node, wf_json_get(builder->document, "nodes"))
        WF_TRY(index_node(builder, node, &name));
    return NULL;
}

weft_error *weft_builder_create(const weft_graph *base, weft_builder **builder) {
    WF_REQUIRE(builder);
    WF_TRY(WF_NEW(builder, 1));
    wf_error *error =
        base ? start_from(*builder, wf_from_public_graph(base)) : start_empty(*builder);
    if (error) {
        weft_builder_free(*builder);
        *builder = NULL;
    }
    return error;
}

void weft_builder_free(weft_builder *builder) {
    if (!builder)
        return;
    wf_json_free(builder->document);
    wf_map_free(&builder->nodes);
    wf_arena_free(&builder->arena);
    wf_extension_release(builder->extension);
    wf_error_free(builder->error);
    wf_free(builder);
}

weft_error *weft_builder_finish(const weft_builder *builder, const weft_graph_options *options,
                                weft_graph **graph) {
    WF_REQUIRE(graph);
    *graph = NULL;
    WF_REQUIRE(builder);
    if (builder->error)
        return wf_error_copy(builder->error);
    wf_graph_source source;
    WF_TRY(wf_describe_graph_source("graph", options, &source));
    if (!source.extension)
        wf_registry_offer((weft_registry *)builder->extension, &source);
    source.folder = builder->folder;

    wf_text out = {0};
    char *text = NULL;
    wf_graph_write_document(builder->document, &out);
    WF_TRY(wf_text_finish(&out, &text));
    wf_graph *parsed = NULL;
    wf_error *error = wf_graph_parse(text, strlen(text), &source, &parsed);
    wf_free(text);
    *graph = (weft_graph *)parsed;
    return error;
}

// ---- Remembering the first error

static bool is_working(const weft_builder *builder) {
    return builder && !builder->error;
}

// Puts `what` and its name before the message.
static wf_error *about(const char *what, const char *name, wf_error *error) {
    if (!error || !name)
        return error;
    return wf_error_wrap(error, "%s %s", what, wf_quote(name).text);
}

static void remember(weft_builder *builder, const char *what, const char *name, wf_error *error) {
    builder->error = wf_error_recode(about(what, name, error), WF_BAD_GRAPH);
}

// ---- Nodes

static wf_error *find_node(const weft_builder *builder, const char *name, const wf_json **node) {
    WF_TRY(check_text(name, "a node's name"));
    *node = wf_map_get(&builder->nodes, name, strlen(name));
    if (*node)
        return NULL;
    wf_suggestion suggestion = {.typed = name};
    WF_JSON_EACH (each, wf_json_get(builder->document, "nodes"))
        wf_suggestion_offer(&suggestion, wf_json_string(wf_json_get(each, "name")));
    return wf_fail(WF_BAD_GRAPH, "the builder has no such node%s",
                   wf_suggestion_text(&suggestion).text);
}

static wf_error *add_node(weft_builder *builder, const char *name, const char *op, va_list inputs,
                          const char **kept_name) {
    WF_TRY(check_text(name, "a node's name"));
    WF_TRY(check_text(op, "the op"));
    if (wf_map_get(&builder->nodes, name, strlen(name)))
        return wf_fail(WF_BAD_GRAPH, "there is already a node of that name");
    wf_json *node = NULL;
    WF_TRY(parse("{}", &node));
    WF_TRY(wf_json_append(wf_json_get(builder->document, "nodes"), node));
    WF_TRY(set_text(node, "name", name));
    WF_TRY(set_text(node, "op", op));
    for (const char *input = NULL; (input = va_arg(inputs, const char *));)
        WF_TRY(wf_error_wrap(append_text(node, "inputs", input), "\"inputs\""));
    return index_node(builder, node, kept_name);
}

const char *weft_builder_add(weft_builder *builder, const char *name, const char *op, ...) {
    const char *kept_name = "";
    if (is_working(builder)) {
        va_list inputs;
        va_start(inputs, op);
        remember(builder, "node", name, add_node(builder, name, op, inputs, &kept_name));
        va_end(inputs);
    }
    return is_working(builder) ? kept_name : "";
}

static wf_error *add_input(const weft_builder *builder, const char *name, const char *input) {
    const wf_json *node = NULL;
    WF_TRY(find_node(builder, name, &node));
    return wf_error_wrap(append_text(node, "inputs", input), "\"inputs\"");
}

void weft_builder_add_input(weft_builder *builder, const char *node, const char *input) {
    if (is_working(builder))
        remember(builder, "node", node, add_input(builder, node, input));
}

// ---- Attributes

static wf_error *set_at(const wf_json *node, const char *path, given_value value) {
    if (strcmp(path, "name") == 0)
        return wf_fail(WF_BAD_GRAPH, "a node cannot be renamed");
    wf_json *json = NULL;
    WF_TRY(to_json(value, &json));
    return wf_json_set_at(node, path, json);
}

static wf_error *set_attribute(const weft_builder *builder, const char *name, const char *attribute,
                               given_value value) {
    const wf_json *node = NULL;
    WF_TRY(find_node(builder, name, &node));
    WF_TRY(check_text(attribute, "an attribute's name"));
    return wf_error_wrap(set_at(node, attribute, value), "%s", wf_quote(attribute).text);
}

static void set(weft_builder *builder, const char *node, const char *attribute, given_value value) {
    if (is_working(builder))
        remember(builder, "node", node, set_attribute(builder, node, attribute, value));
}

void weft_builder_set_bool(weft_builder *builder, const char *node, const char *attribute,
                           bool value) {
    set(builder, node, attribute, one(write_bool, &value));
}

void weft_builder_set_int(weft_builder *builder, const char *node, const char *attribute,
                          int64_t value) {
    set(builder, node, attribute, one(write_int, &value));
}

void weft_builder_set_float(weft_builder *builder, const char *node, const char *attribute,
                            float value) {
    set(builder, node, attribute, one(write_float, &value));
}

void weft_builder_set_string(weft_builder *builder, const char *node, const char *attribute,
                             const char *value) {
    set(builder, node, attribute, one(write_string, (const void *)&value));
}

void weft_builder_set_ints(weft_builder *builder, const char *node, const char *attribute,
                           const int64_t *values, size_t count) {
    set(builder, node, attribute, list(write_int, values, count));
}

void weft_builder_set_floats(weft_builder *builder, const char *node, const char *attribute,
                             const float *values, size_t count) {
    set(builder, node, attribute, list(write_float, values, count));
}

void weft_builder_set_strings(weft_builder *builder, const char *node, const char *attribute,
                              const char *const *values, size_t count) {
    set(builder, node, attribute, list(write_string, (const void *)values, count));
}

void weft_builder_set_json(weft_builder *builder, const char *node, const char *attribute,
                           const char *json) {
    set(builder, node, attribute, one(write_json, (const void *)&json));
}

// ---- Collections

static wf_error *find_collections(const weft_builder *builder, const char *name,
                                  const wf_json **collections) {
    WF_TRY(check_text(name, "a collection's name"));
    if (strcmp(name, "comment") == 0)
        return wf_fail(WF_BAD_GRAPH, "that name is kept for comments");
    return find_or_add(builder->document, "collections", "{}", collections);
}

static wf_error *collect(const weft_builder *builder, const char *name, const char *output) {
    const wf_json *collections = NULL;
    WF_TRY(find_collections(builder, name, &collections));
    return append_text(collections, name, output);
}

void weft_builder_collect(weft_builder *builder, const char *collection, const char *output) {
    if (is_working(builder))
        remember(builder, "collection", collection, collect(builder, collection, output));
}

static wf_error *remove_collection(const weft_builder *builder, const char *name) {
    const wf_json *collections = NULL;
    WF_TRY(find_collections(builder, name, &collections));
    wf_json_remove(collections, name);
    return NULL;
}

void weft_builder_remove_collection(weft_builder *builder, const char *collection) {
    if (is_working(builder))
        remember(builder, "collection", collection, remove_collection(builder, collection));
}
