// From a graph file's JSON to its nodes and collections.
#include "graph/load.h"

#include <inttypes.h>
#include <string.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/float_mode.h"
#include "base/limits.h"
#include "graph/block.h"

static wf_error *at_line(const wf_graph *graph, int line, wf_error *error) {
    return wf_error_wrap(error, "%s:%d", graph->file, line);
}

wf_error *wf_graph_read_fields(wf_graph *graph, const wf_field *fields, const char *const *other,
                               const wf_json *object, void *out, int *line) {
    wf_field_reader reader = {&graph->arena, graph->folder, other, 0};
    wf_error *error = wf_fields_read(&reader, fields, object, out);
    if (error && reader.line)
        *line = reader.line;
    return error;
}

static wf_error *check_version(const wf_json *document) {
    if (!wf_json_is(document, WF_JSON_OBJECT))
        return wf_json_expected("an object with \"weft\" and \"nodes\"", document);
    const wf_json *json = wf_json_get(document, "weft");
    if (!json)
        return wf_fail(WF_BAD_GRAPH, "this is not a graph file, which would have \"weft\": %d",
                       WF_GRAPH_FORMAT);
    int64_t version = 0;
    WF_TRY(wf_error_wrap(wf_json_int64(json, &version), "\"weft\""));
    if (version != WF_GRAPH_FORMAT)
        return wf_fail(
            WF_BAD_GRAPH,
            "the graph has format version %" PRId64 ", but this version of Weft reads version %d%s",
            version, WF_GRAPH_FORMAT, version > WF_GRAPH_FORMAT ? "; use a newer one" : "");
    return NULL;
}

static wf_error *check_document(wf_graph *graph) {
    const wf_json *document = graph->document;
    int line = wf_json_line(document);
    wf_error *error = check_version(document);
    if (!error)
        error = wf_graph_read_fields(graph, NULL,
                                     WF_NAMES("weft", "blocks", "nodes", "collections", "$schema"),
                                     document, NULL, &line);
    const wf_json *nodes = wf_json_get(document, "nodes");
    if (!error && !wf_json_is(nodes, WF_JSON_LIST))
        error = wf_error_wrap(wf_json_expected("a list", nodes), "\"nodes\"");
    return at_line(graph, line, error);
}

wf_error *wf_graph_read_string(const wf_json *object, const char *key, const char **text) {
    const wf_json *json = wf_json_get(object, key);
    *text = wf_json_string(json);
    return *text ? NULL : wf_error_wrap(wf_json_expected("a string", json), "\"%s\"", key);
}

wf_error *wf_graph_read_references(wf_graph *graph, const wf_json *list, wf_strings *references) {
    if (list && !wf_json_is(list, WF_JSON_LIST))
        return wf_json_expected("a list of names", list);
    const char **items = NULL;
    WF_TRY(WF_ARENA_NEW(&graph->arena, &items, wf_json_count(list)));
    *references = (wf_strings){items, 0};
    WF_JSON_EACH (item, list) {
        if (!wf_json_string(item))
            return wf_json_expected("a name", item);
        items[references->count++] = wf_json_string(item);
    }
    return NULL;
}

static wf_error *load_nodes(wf_loader *loader) {
    WF_TRY(wf_blocks_read(loader));
    WF_TRY(wf_declare_nodes(loader));
    for (size_t i = 0; i < loader->block_count; i++)
        if (!loader->blocks[i].is_used)
            WF_TRY(wf_declare_check_unused(loader, &loader->blocks[i]));
    WF_TRY(wf_scope_bind_all(loader));
    WF_TRY(wf_share_all(loader));
    WF_TRY(wf_graph_resolve(loader->graph, loader->declarations, loader->count));
    return wf_scope_check_uses(loader);
}

static wf_error *read_nodes(wf_graph *graph, wf_registry registry) {
    wf_loader loader = {.graph = graph, .registry = registry};
    wf_error *error = load_nodes(&loader);
    wf_blocks_free(&loader);
    return error;
}

static wf_error *read_collection(wf_graph *graph, const wf_json *json, wf_collection *collection) {
    collection->name = wf_json_key(json);
    WF_TRY(wf_graph_read_references(graph, json, &collection->references));
    WF_TRY(WF_ARENA_NEW(&graph->arena, &collection->ports, collection->references.count));
    for (size_t i = 0; i < collection->references.count; i++)
        WF_TRY(wf_graph_find_port(graph, collection->references.items[i], &collection->ports[i]));
    return NULL;
}

static wf_error *read_collections(wf_graph *graph) {
    const wf_json *all = wf_json_get(graph->document, "collections");
    if (all && !wf_json_is(all, WF_JSON_OBJECT))
        return at_line(graph, wf_json_line(all),
                       wf_error_wrap(wf_json_expected("an object", all), "\"collections\""));
    WF_TRY(WF_ARENA_NEW(&graph->arena, &graph->collections, wf_json_count(all)));
    WF_JSON_EACH (json, all) {
        if (strcmp(wf_json_key(json), "comment") == 0)
            continue;
        wf_error *error =
            read_collection(graph, json, &graph->collections[graph->collection_count++]);
        if (error)
            return at_line(graph, wf_json_line(json),
                           wf_error_wrap(error, "collection %s", wf_quote(wf_json_key(json)).text));
    }
    return NULL;
}

static wf_error *read_graph(wf_graph *graph, const wf_graph_source *source) {
    WF_TRY(read_nodes(graph, source->registry));
    WF_TRY(read_collections(graph));
    for (size_t i = 0; i < graph->node_count; i++) {
        wf_node *node = graph->nodes[i];
        if (node->op->link)
            WF_TRY(wf_node_blame(node, node->op->link(graph, node)));
    }
    return NULL;
}

static wf_error *set_folders(wf_graph *graph, const wf_graph_source *source) {
    graph->in_model = source->in_model;
    if (source->folder)
        WF_TRY(wf_arena_format(&graph->arena, &graph->folder, "%s", source->folder));
    else if (!source->in_model)
        WF_TRY(wf_path_folder(&graph->arena, source->file, &graph->folder));
    if (!source->working_folder)
        return NULL;
    WF_TRY(wf_arena_format(&graph->arena, &graph->working_folder, "%s", source->working_folder));
    return wf_path_join(&graph->arena, graph->working_folder, graph->folder ? graph->folder : "",
                        &graph->folder);
}

// A data file in a graph's place would otherwise be refused for its first word.
static wf_error *parse_document(wf_graph *graph, const char *text, size_t size) {
    wf_error *error = wf_json_parse(text, size, graph->file, &graph->document);
    if (!error || wf_error_code(error) == WF_NO_MEMORY || size == 0 ||
        strchr("{[/# \t\r\n\xEF", text[0]))
        return wf_error_recode(error, WF_BAD_GRAPH);
    wf_error_free(error);
    return at_line(graph, 1,
                   wf_fail(WF_BAD_GRAPH, "this is not a graph file, which would start with \"{\""));
}

static wf_error *parse_into(wf_graph *graph, const char *text, size_t size,
                            const wf_graph_source *source) {
    WF_TRY(wf_arena_format(&graph->arena, &graph->file, "%s", source->file));
    WF_TRY(set_folders(graph, source));
    WF_TRY(parse_document(graph, text, size));
    WF_TRY(wf_error_recode(check_document(graph), WF_BAD_GRAPH));
    for (size_t i = 0; i < source->settings.count; i++)
        WF_TRY(wf_graph_apply_setting(graph, source->registry, source->settings.items[i]));
    return wf_error_recode(read_graph(graph, source), WF_BAD_GRAPH);
}

wf_error *wf_graph_parse(const char *text, size_t size, const wf_graph_source *source,
                         wf_graph **graph) {
    WF_USE_EXACT_FLOATS();
    WF_TRY(WF_NEW(graph, 1));
    atomic_init(&(*graph)->references, 1);
    (*graph)->extension = wf_extension_retain(source->extension);
    wf_error *error = parse_into(*graph, text, size, source);
    if (error) {
        wf_graph_release(*graph);
        *graph = NULL;
    }
    return error;
}

wf_error *wf_graph_read_file(const char *file, char **text, size_t *size) {
    WF_TRY(wf_file_read(file, (size_t)WF_MOST_GRAPH_MIB << 20, text, size));
    return wf_error_recode(wf_decode_file_text(file, text, size), WF_BAD_GRAPH);
}
