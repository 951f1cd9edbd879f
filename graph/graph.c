// A loaded graph's lifetime, and finding things in it.
#include "graph/graph.h"

#include <string.h>

#include "base/suggestion.h"
#include "graph/load.h"

const wf_op *wf_registry_at(wf_registry registry, size_t index) {
    for (; *registry; registry++)
        for (const wf_op *const *op = *registry; *op; op++)
            if (index-- == 0)
                return *op;
    return NULL;
}

wf_error *wf_registry_find(wf_registry registry, const char *name, const wf_op **found) {
    wf_suggestion suggestion = {.typed = name};
    for (wf_registry family = registry; *family; family++)
        for (const wf_op *const *op = *family; *op; op++)
            if (strcmp((*op)->name, name) == 0) {
                *found = *op;
                return NULL;
            }
    for (size_t i = 0; wf_registry_at(registry, i); i++)
        wf_suggestion_offer(&suggestion, wf_registry_at(registry, i)->name);
    return wf_fail(WF_BAD_GRAPH, "unknown op %s%s", wf_quote(name).text,
                   wf_suggestion_text(&suggestion).text);
}

wf_extension *wf_extension_retain(wf_extension *extension) {
    if (extension)
        atomic_fetch_add(&extension->references, 1);
    return extension;
}

void wf_extension_release(wf_extension *extension) {
    if (extension && atomic_fetch_sub(&extension->references, 1) == 1)
        extension->destroy(extension);
}

wf_graph *wf_graph_retain(wf_graph *graph) {
    atomic_fetch_add(&graph->references, 1);
    return graph;
}

void wf_graph_release(wf_graph *graph) {
    if (!graph || atomic_fetch_sub(&graph->references, 1) > 1)
        return;
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i]->op->release)
            graph->nodes[i]->op->release(graph->nodes[i]);
    wf_free(graph->nodes);
    wf_map_free(&graph->by_name);
    wf_map_free(&graph->outputs);
    wf_map_free(&graph->uses);
    wf_map_free(&graph->restarted);
    wf_map_free(&graph->allowed_paths);
    for (size_t i = 0; i < graph->copy_count; i++)
        wf_json_free(graph->copies[i]);
    wf_free(graph->copies);
    wf_json_free(graph->before_settings);
    wf_json_free(graph->document);
    wf_arena_free(&graph->arena);
    wf_extension_release(graph->extension);
    wf_free(graph);
}

wf_node *wf_graph_find_node(const wf_graph *graph, const char *reference) {
    return wf_map_get(&graph->by_name, reference, strcspn(reference, ":"));
}

const wf_node *wf_graph_find_named(const wf_graph *graph, const char *name, size_t size) {
    const wf_node *node = wf_map_get(&graph->by_name, name, size);
    return node ? node : wf_map_get(&graph->uses, name, size);
}

WF_FAILS static wf_error *no_such_node(const wf_graph *graph, const char *reference) {
    size_t size = strcspn(reference, ":");
    wf_phrase typed = {""};
    memcpy(typed.text, reference, WF_MIN(size, sizeof typed.text - 1));
    wf_suggestion suggestion = {.typed = typed.text};
    WF_JSON_EACH (node, wf_json_get(graph->document, "nodes"))
        wf_suggestion_offer(&suggestion, wf_json_string(wf_json_get(node, "name")));
    for (size_t i = 0; i < graph->node_count; i++) // These include the parts.
        wf_suggestion_offer(&suggestion, graph->nodes[i]->name);
    return wf_fail(WF_INVALID_ARGUMENT, "no node is called %s%s",
                   wf_quote_bytes(reference, size).text, wf_suggestion_text(&suggestion).text);
}

static wf_error *find_output(const wf_node *node, const char *name, size_t *index) {
    for (*index = 0; *index < node->output_count; ++*index)
        if (node->outputs[*index].name && strcmp(node->outputs[*index].name, name) == 0)
            return NULL;
    wf_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i].name)
            wf_suggestion_offer(&suggestion, node->outputs[i].name);
    return wf_fail(WF_INVALID_ARGUMENT, "node \"%s\" has no output called %s%s", node->name,
                   wf_quote(name).text, wf_suggestion_text(&suggestion).text);
}

wf_error *wf_graph_find_port(const wf_graph *graph, const char *reference, wf_port *port) {
    WF_TRY(wf_graph_follow_use(graph, &reference));
    *port = (wf_port){wf_graph_find_node(graph, reference), 0};
    if (!port->node)
        return no_such_node(graph, reference);
    const wf_output *indexed = wf_map_get(&graph->outputs, reference, strlen(reference));
    if (indexed) {
        port->index = (size_t)(indexed - port->node->outputs);
        return NULL;
    }
    const char *colon = strchr(reference, ':');
    return colon ? find_output(port->node, colon + 1, &port->index) : NULL;
}

wf_error *wf_graph_find_collection(const wf_graph *graph, const char *name,
                                   const wf_collection **collection) {
    wf_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < graph->collection_count; i++) {
        *collection = &graph->collections[i];
        if (strcmp(graph->collections[i].name, name) == 0)
            return NULL;
        wf_suggestion_offer(&suggestion, graph->collections[i].name);
    }
    *collection = NULL;
    return wf_fail(WF_BAD_GRAPH, "%s has no collection called %s%s", graph->file,
                   wf_quote(name).text, wf_suggestion_text(&suggestion).text);
}

bool wf_graph_restarts(const wf_graph *graph, const wf_node *node) {
    return wf_map_get(&graph->restarted, node->name, strlen(node->name)) != NULL;
}
