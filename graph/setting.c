// NODE.ATTRIBUTE=JSON: changing a graph file's document before it is read.
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_path.h"
#include "base/limits.h"
#include "base/suggestion.h"
#include "graph/load.h"
#include "graph/paths.h"

static wf_error *find_node(const wf_graph *graph, const char *name, const wf_json **found) {
    wf_suggestion suggestion = {.typed = name};
    const char *above = NULL;
    WF_JSON_EACH (node, wf_json_get(graph->document, "nodes")) {
        const char *candidate = wf_json_string(wf_json_get(node, "name"));
        if (candidate && strcmp(candidate, name) == 0) {
            *found = node;
            return NULL;
        }
        if (!candidate)
            continue;
        wf_suggestion_offer(&suggestion, candidate);
        if (strncmp(candidate, name, strlen(candidate)) == 0 && name[strlen(candidate)] == '/')
            above = candidate;
    }
    if (above)
        return wf_fail(WF_INVALID_ARGUMENT,
                       "%s is not in the file's \"nodes\"; set an attribute or parameter of %s",
                       wf_quote(name).text, wf_quote(above).text);
    return wf_fail(WF_INVALID_ARGUMENT, "no node is called %s%s", wf_quote(name).text,
                   wf_suggestion_text(&suggestion).text);
}

// Shells strip quotes, so a bare word that is not JSON stands for that string.
static wf_error *parse_value(const char *text, wf_json **value) {
    wf_error *error = wf_json_parse(text, strlen(text), NULL, value);
    if (!error || wf_error_code(error) == WF_NO_MEMORY || !text[0] || strchr("[{\"", text[0]))
        return error;
    wf_error_free(error);
    wf_text quoted = {0};
    wf_json_write_text(&quoted, text);
    return wf_json_parse_written(&quoted, value);
}

// NULL for a block, or for a bad op, which loading reports.
static const wf_op *op_of(wf_registry registry, const wf_json *node) {
    const char *name = wf_json_string(wf_json_get(node, "op"));
    const wf_op *op = NULL;
    wf_error_free(wf_registry_find(registry, name ? name : "", &op));
    return op;
}

static bool holds_paths(const wf_op *op, const char *attribute) {
    for (const wf_field *field = op ? op->attrs : NULL; field && field->name; field++)
        if (strcmp(field->name, attribute) == 0)
            return field->kind == WF_FIELD_PATHS;
    return false;
}

static wf_error *write_absolute(wf_graph *graph, const wf_json *json, wf_text *out) {
    char folder[PATH_MAX];
    const char *path = wf_json_string(json);
    if (!path)
        return wf_json_expected("a path", json);
    const char *start =
        graph->working_folder ? graph->working_folder : getcwd(folder, sizeof folder);
    if (!start)
        return wf_fail_errno(errno, "cannot find the working folder");
    WF_TRY(wf_path_join(&graph->arena, start, path, &path));
    wf_json_write_text(out, path);
    return NULL;
}

// A setting's paths start at the working folder, and not, like the file's, at the graph's.
static wf_error *make_absolute(wf_graph *graph, wf_json **paths) {
    wf_text list = {0};
    wf_text_append(&list, "[");
    wf_error *error =
        wf_json_is(*paths, WF_JSON_LIST) ? NULL : write_absolute(graph, *paths, &list);
    for (const wf_json *path = wf_json_first(*paths); path && !error; path = wf_json_next(path)) {
        error = write_absolute(graph, path, &list);
        wf_text_append(&list, wf_json_next(path) ? "," : "");
    }
    wf_text_append(&list, "]");
    wf_json_free(*paths);
    *paths = NULL;
    if (!error)
        return wf_json_parse_written(&list, paths);
    wf_text_free(&list);
    return error;
}

// NOLINTNEXTLINE(misc-no-recursion): the parser has bounded the depth
static bool nests_within(const wf_json *json, int levels) {
    bool fits = levels > 0 || !(wf_json_is(json, WF_JSON_LIST) || wf_json_is(json, WF_JSON_OBJECT));
    WF_JSON_EACH (member, json)
        fits = fits && nests_within(member, levels - 1);
    return fits;
}

// The graph is saved with its settings applied, and must load again.
static wf_error *check_depth(const wf_json *node) {
    enum { ABOVE_A_NODE = 2 }; // the document and its "nodes"
    if (nests_within(node, WF_JSON_MOST_DEPTH - ABOVE_A_NODE))
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT, "it nests the graph deeper than the limit of %d",
                   WF_JSON_MOST_DEPTH);
}

static wf_error *set_attribute(wf_graph *graph, const wf_op *op, const wf_json *node,
                               const char *attribute, const char *text) {
    wf_json *value = NULL;
    WF_TRY(parse_value(text, &value));
    if (wf_json_is(value, WF_JSON_NULL)) {
        wf_json_free(value);
        wf_json_remove(node, attribute);
        return NULL;
    }
    if (holds_paths(op, attribute))
        WF_TRY(make_absolute(graph, &value));
    WF_TRY(wf_json_set(node, attribute, value));
    return wf_graph_allow_paths(graph, wf_json_get(node, attribute));
}

// `path` leads into an attribute, as "init.stddev" does.
static wf_error *set_within(wf_graph *graph, const wf_op *op, const wf_json *node, const char *path,
                            const char *text) {
    const char *attribute = NULL;
    WF_TRY(wf_arena_format(&graph->arena, &attribute, "%.*s", (int)strcspn(path, "."), path));
    if (holds_paths(op, attribute))
        return wf_fail(WF_INVALID_ARGUMENT, "%s can be set only as a whole",
                       wf_quote(attribute).text);
    wf_json *value = NULL;
    WF_TRY(parse_value(text, &value));
    return wf_json_set_at(node, path, value);
}

// Keeps a copy of the node as the file had it, the first time that a setting changes it.
static wf_error *keep_original(wf_graph *graph, const char *name, const wf_json *node) {
    if (!graph->before_settings)
        WF_TRY(wf_json_parse("{}", 2, NULL, &graph->before_settings));
    if (wf_json_get(graph->before_settings, name))
        return NULL;
    wf_json *copy = NULL;
    WF_TRY(wf_json_copy(node, NULL, NULL, &copy));
    return wf_json_set(graph->before_settings, name, copy);
}

bool wf_graph_setting_changed(const wf_graph *graph, const wf_json *node, const char *attribute,
                              const wf_json *fallback) {
    const wf_json *original =
        wf_json_get(graph->before_settings, wf_json_string(wf_json_get(node, "name")));
    const wf_json *before = wf_json_get(original, attribute);
    const wf_json *after = wf_json_get(node, attribute);
    return original && !wf_json_equal(before ? before : fallback, after ? after : fallback);
}

static wf_error *apply(wf_graph *graph, wf_registry registry, const char *setting) {
    const char *equals = strchr(setting, '=');
    const char *dot = equals ? memchr(setting, '.', (size_t)(equals - setting)) : NULL;
    if (!dot)
        return wf_fail(WF_INVALID_ARGUMENT, "expected NODE.ATTRIBUTE=JSON");
    const char *name = NULL;
    const char *attribute = NULL;
    WF_TRY(wf_arena_format(&graph->arena, &name, "%.*s", (int)(dot - setting), setting));
    WF_TRY(wf_arena_format(&graph->arena, &attribute, "%.*s", (int)(equals - dot - 1), dot + 1));
    const wf_json *node = NULL;
    WF_TRY(find_node(graph, name, &node));
    WF_TRY(keep_original(graph, name, node));
    const wf_op *op = op_of(registry, node);
    WF_TRY(strchr(attribute, '.') ? set_within(graph, op, node, attribute, equals + 1)
                                  : set_attribute(graph, op, node, attribute, equals + 1));
    return check_depth(node);
}

wf_error *wf_graph_apply_setting(wf_graph *graph, wf_registry registry, const char *setting) {
    wf_error *error = wf_error_recode(apply(graph, registry, setting), WF_INVALID_ARGUMENT);
    return wf_error_wrap(error, "setting %s", wf_quote(setting).text);
}
