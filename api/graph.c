#include <string.h>

#include "api/feeds.h"
#include "api/registry.h"
#include "graph/dot.h"
#include "graph/json_schema.h"
#include "graph/paths.h"
#include "runtime/model/graph.h"

wf_error *wf_describe_graph_source(const char *file, const weft_graph_options *given,
                                   wf_graph_source *source) {
    weft_graph_options options;
    WF_TRY(wf_read_options(given, &options, sizeof options));
    *source = (wf_graph_source){.file = file};
    wf_registry_offer(options.registry, source);
    return wf_read_strings(options.settings, options.setting_count, "settings", &source->settings);
}

// `json` is the graph's text, or NULL if that is to be read from `file`.
static wf_error *load_graph(const char *file, const char *json, const weft_graph_options *given,
                            weft_graph **graph) {
    weft_graph_options options;
    wf_graph_source source;
    wf_graph *loaded = NULL;
    *graph = NULL;
    WF_TRY(wf_read_options(given, &options, sizeof options));
    wf_group *group = wf_group_size(options.group) > 1 ? options.group : NULL;
    wf_group_begin(group);
    wf_error *error = wf_describe_graph_source(file, given, &source);
    if (!error)
        error = json ? wf_model_parse_text(json, strlen(json), &source, group, &loaded)
                     : wf_model_load_graph(&source, group, &loaded);
    error = wf_group_end(group, error);
    if (error)
        wf_graph_release(loaded);
    else
        *graph = (weft_graph *)loaded;
    return error;
}

weft_error *weft_graph_load(const char *path, const weft_graph_options *options,
                            weft_graph **graph) {
    WF_REQUIRE(path);
    WF_REQUIRE(graph);
    return load_graph(path, NULL, options, graph);
}

weft_error *weft_graph_parse(const char *json, const weft_graph_options *options,
                             weft_graph **graph) {
    WF_REQUIRE(json);
    WF_REQUIRE(graph);
    return load_graph("graph", json, options, graph);
}

void weft_graph_free(weft_graph *graph) {
    wf_graph_release((wf_graph *)graph);
}

weft_error *weft_graph_to_json(const weft_graph *graph, char **json) {
    WF_REQUIRE(graph);
    WF_REQUIRE(json);
    wf_text text = {0};
    wf_graph_write(wf_from_public_graph(graph), &text);
    return wf_text_finish(&text, json);
}

weft_error *weft_graph_to_dot(const weft_graph *graph, const weft_dot_options *options,
                              char **dot) {
    WF_REQUIRE(graph);
    WF_REQUIRE(dot);
    *dot = NULL;
    weft_dot_options own;
    wf_device override = {WF_DEVICE_AUTO, WF_ANY_UNIT};
    wf_text text = {0};
    WF_TRY(wf_read_options(options, &own, sizeof own));
    if (own.device)
        WF_TRY(wf_device_parse_override(own.device, &override));
    WF_TRY(wf_graph_write_dot(wf_from_public_graph(graph), override, &text));
    return wf_text_finish(&text, dot);
}

weft_error *weft_ops_schema(weft_registry *registry, char **json) {
    WF_REQUIRE(json);
    wf_graph_source source = {0};
    wf_registry_offer(registry, &source);
    wf_text text = {0};
    wf_graph_write_json_schema(source.registry, &text);
    return wf_text_finish(&text, json);
}

size_t weft_graph_node_count(const weft_graph *graph) {
    return graph ? wf_from_public_graph(graph)->node_count : 0;
}

static const wf_node *node_at(const weft_graph *graph, size_t node) {
    return node < weft_graph_node_count(graph) ? wf_from_public_graph(graph)->nodes[node] : NULL;
}

const char *weft_graph_node_name(const weft_graph *graph, size_t node) {
    const wf_node *found = node_at(graph, node);
    return found ? found->name : NULL;
}

const char *weft_graph_node_op(const weft_graph *graph, size_t node) {
    const wf_node *found = node_at(graph, node);
    return found ? found->op->name : NULL;
}

size_t weft_graph_node_input_count(const weft_graph *graph, size_t node) {
    const wf_node *found = node_at(graph, node);
    return found ? found->input_count : 0;
}

bool weft_graph_node_input(const weft_graph *graph, size_t node, size_t input, size_t *from_node,
                           size_t *from_output) {
    if (input >= weft_graph_node_input_count(graph, node))
        return false;
    wf_port port = node_at(graph, node)->inputs[input];
    if (from_node)
        *from_node = port.node->index;
    if (from_output)
        *from_output = port.index;
    return true;
}

const char *weft_graph_node_path(const weft_graph *graph, size_t node, size_t index) {
    const wf_node *found = node_at(graph, node);
    if (!found || !wf_graph_may_read_paths(wf_from_public_graph(graph), found))
        return NULL;
    const wf_strings paths = wf_node_paths(found);
    return index < paths.count ? paths.items[index] : NULL;
}

size_t weft_graph_node_output_count(const weft_graph *graph, size_t node) {
    const wf_node *found = node_at(graph, node);
    return found ? found->output_count : 0;
}

const char *weft_graph_node_output_name(const weft_graph *graph, size_t node, size_t output) {
    const wf_node *found = node_at(graph, node);
    if (!found || output >= found->output_count)
        return NULL;
    return found->outputs[output].name ? found->outputs[output].name : "";
}

weft_error *weft_graph_type(const weft_graph *graph, const char *output, weft_type *type) {
    WF_REQUIRE(graph);
    WF_REQUIRE(output);
    WF_REQUIRE(type);
    wf_feed feed;
    WF_TRY(wf_feed_find(wf_from_public_graph(graph), output, &feed));
    const wf_type own = wf_feed_type(&feed);
    *type = wf_to_public_type(&own);
    return NULL;
}

const char *weft_graph_collection_name(const weft_graph *graph, size_t index) {
    const wf_graph *own = wf_from_public_graph(graph);
    return own && index < own->collection_count ? own->collections[index].name : NULL;
}

weft_error *weft_graph_collection(const weft_graph *graph, const char *name,
                                  const char *const **outputs, size_t *count) {
    WF_REQUIRE(graph);
    WF_REQUIRE(name);
    WF_REQUIRE(outputs);
    WF_REQUIRE(count);
    const wf_collection *collection = NULL;
    WF_TRY(wf_graph_find_collection(wf_from_public_graph(graph), name, &collection));
    *outputs = collection->references.items;
    *count = collection->references.count;
    return NULL;
}
