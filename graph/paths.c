#include "graph/paths.h"

#include <string.h>

#include "base/file.h"

static const wf_field *paths_field(const wf_node *node) {
    for (const wf_field *field = node->op->attrs; field && field->name; field++)
        if (field->kind == WF_FIELD_PATHS)
            return field;
    return NULL;
}

wf_strings wf_node_paths(const wf_node *node) {
    const wf_field *field = paths_field(node);
    return field ? *(const wf_strings *)((const char *)node->attrs + field->offset)
                 : (wf_strings){0};
}

// Going by the text, and not by the attribute, covers paths that pass through blocks' parameters.
wf_error *wf_graph_allow_paths(wf_graph *graph, const wf_json *value) {
    WF_JSON_EACH (member, value)
        WF_TRY(wf_graph_allow_paths(graph, member));
    const char *path = wf_json_string(value);
    if (!path)
        return NULL;
    WF_TRY(wf_path_join(&graph->arena, graph->folder, path, &path));
    return wf_map_put(&graph->allowed_paths, path, strlen(path), graph);
}

static const char *first_forbidden(const wf_graph *graph, const wf_node *node) {
    const wf_strings paths = wf_node_paths(node);
    for (size_t i = 0; graph->in_model && i < paths.count; i++)
        if (!wf_map_get(&graph->allowed_paths, paths.items[i], strlen(paths.items[i])))
            return paths.items[i];
    return NULL;
}

bool wf_graph_may_read_paths(const wf_graph *graph, const wf_node *node) {
    return !first_forbidden(graph, node);
}

wf_error *wf_graph_check_paths(const wf_graph *graph, const wf_node *node) {
    const char *path = first_forbidden(graph, node);
    if (!path)
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT,
                   "the model names %s, but a model reads nothing outside its folder unless it is "
                   "told to: give %sa setting of its \"%s\" (--set)",
                   wf_quote(path).text,
                   node->op->flags & WF_OP_READS_FILES ? "the data (--data), or " : "",
                   paths_field(node)->name);
}
