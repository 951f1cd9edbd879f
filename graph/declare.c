// From the JSON of nodes to declarations. A use of a block declares the block's nodes too.
#include <string.h>

#include "graph/block.h"

const char *const wf_use_keys[] = {"share", "name", "op", "inputs", "device", "inference_device",
                                   NULL};
static const char *const *const node_keys = wf_use_keys + 1;

wf_error *wf_declare_check_name(const char *name, const char *whose) {
    if (wf_is_name(name))
        return NULL;
    return wf_fail(WF_BAD_GRAPH, "%s cannot be %s name: use letters, digits, _, - and /",
                   wf_quote(name).text, whose);
}

wf_error *wf_declare_read_name(const wf_json *json, const char **name) {
    if (!wf_json_is(json, WF_JSON_OBJECT))
        return wf_json_expected("a node, which is an object", json);
    WF_TRY(wf_graph_read_string(json, "name", name));
    return wf_declare_check_name(*name, "a node's");
}

wf_error *wf_declare_name_taken(const char *name, int line) {
    return wf_fail(WF_BAD_GRAPH, "there is already a node called \"%s\", at line %d", name, line);
}

static wf_error *claim_name(wf_loader *loader, wf_declaration *declaration) {
    wf_graph *graph = loader->graph;
    wf_node *node = &declaration->node;
    WF_TRY(wf_declare_read_name(declaration->written, &node->name));
    if (declaration->scope)
        WF_TRY(wf_scope_name(loader, declaration->scope, node->name, &node->name));
    if (strcmp(node->name, "__metadata__") == 0)
        return wf_fail(WF_BAD_GRAPH, "a node cannot be called \"__metadata__\", which a model's "
                                     "safetensors file keeps for itself");
    const wf_node *twin = wf_graph_find_named(graph, node->name, strlen(node->name));
    if (twin)
        return wf_declare_name_taken(node->name, twin->line);
    wf_map *names = wf_block_of(loader, declaration->written) ? &graph->uses : &graph->by_name;
    return wf_map_put(names, node->name, strlen(node->name), declaration);
}

static wf_error *read_op(const wf_loader *loader, wf_declaration *declaration) {
    wf_node *node = &declaration->node;
    return wf_error_wrap(wf_block_find_op(loader, declaration->written, &node->op),
                         "%s:%d: node \"%s\"%s", node->file, node->line, node->name, node->within);
}

static wf_error *read_device(const wf_declaration *declaration, const char *key,
                             wf_device *device) {
    const char *text = NULL;
    if (!wf_json_get(declaration->json, key))
        return NULL;
    WF_TRY(wf_graph_read_string(declaration->json, key, &text));
    return wf_device_parse(text, device);
}

// A node's own `device` goes before both of those of the block's use around it.
static wf_error *read_devices(wf_declaration *declaration) {
    wf_node *node = &declaration->node;
    const wf_node *use = declaration->scope ? &declaration->scope->declaration->node : NULL;
    node->device = use ? use->device : (wf_device){WF_DEVICE_AUTO, WF_ANY_UNIT};
    WF_TRY(read_device(declaration, "device", &node->device));
    bool inherits = use && !wf_json_get(declaration->json, "device");
    node->inference_device = inherits ? use->inference_device : node->device;
    return read_device(declaration, "inference_device", &node->inference_device);
}

static wf_error *check_input_count(const wf_block *block, size_t count) {
    if (count == block->inputs.count)
        return NULL;
    wf_text names = {0};
    for (size_t i = 0; i < block->inputs.count; i++)
        wf_text_format(&names, "%s%s", i ? ", " : "", block->inputs.items[i]);
    wf_error *error = wf_fail(WF_BAD_GRAPH, "has %zu input%s, but the block takes %s", count,
                              count == 1 ? "" : "s", names.size ? names.bytes : "none");
    wf_text_free(&names);
    return error;
}

static wf_error *read_inputs(wf_loader *loader, wf_declaration *declaration) {
    wf_node *node = &declaration->node;
    const wf_json *list = wf_json_get(declaration->written, "inputs");
    WF_TRY(wf_error_wrap(wf_graph_read_references(loader->graph, list, &declaration->references),
                         "\"inputs\""));
    node->input_count = declaration->references.count;
    const wf_block *block = wf_block_of(loader, declaration->written);
    if (block)
        WF_TRY(check_input_count(block, node->input_count));
    return WF_ARENA_NEW(&loader->graph->arena, &node->inputs, node->input_count);
}

static wf_error *read_attributes(wf_loader *loader, wf_declaration *declaration,
                                 const wf_field *fields, size_t size) {
    wf_node *node = &declaration->node;
    bool is_use = wf_block_of(loader, declaration->written) != NULL;
    WF_TRY(wf_arena_alloc(&loader->graph->arena, &node->attrs, 1, size));
    return wf_graph_read_fields(loader->graph, fields, is_use ? wf_use_keys : node_keys,
                                declaration->json, node->attrs, &node->line);
}

static wf_error *start_use(wf_loader *loader, wf_declaration *declaration, wf_block *block) {
    wf_arena *arena = &loader->graph->arena;
    const wf_node *node = &declaration->node;
    size_t text_size = strlen(node->name) + strlen(block->op.name) + strlen(node->within);
    WF_TRY(wf_substitute_charge(loader, text_size + block->op.attrs_size +
                                            block->outputs.count * sizeof(const char *)));
    WF_TRY(WF_ARENA_NEW(arena, &declaration->use, 1));
    wf_use *use = declaration->use;
    *use = (wf_use){.declaration = declaration, .block = block};
    declaration->progress = WF_RESOLVED; // Only its nodes enter the graph.
    block->is_used = true;
    WF_TRY(WF_ARENA_NEW(arena, &use->changed, block->parameter_count));
    return wf_arena_format(arena, &use->within, ", in \"%s\" (%s) at line %d%s", node->name,
                           block->op.name, node->line, node->within);
}

static wf_error *read_body(wf_loader *loader, wf_declaration *declaration) {
    const wf_op *op = declaration->node.op;
    if (declaration->scope)
        WF_TRY(wf_substitute(loader, declaration));
    WF_TRY(read_attributes(loader, declaration, op->attrs, op->attrs_size));
    WF_TRY(read_devices(declaration));
    WF_TRY(read_inputs(loader, declaration));
    wf_block *block = wf_block_of(loader, declaration->written);
    if (block)
        WF_TRY(start_use(loader, declaration, block));
    return wf_substitute_note_changes(loader, declaration);
}

static void start(const wf_loader *loader, wf_use *scope, const wf_json *json,
                  wf_declaration *declaration) {
    *declaration = (wf_declaration){.node = {.origin = &declaration->node,
                                             .name = "",
                                             .file = loader->graph->file,
                                             .line = wf_json_line(json),
                                             .within = scope ? scope->within : "",
                                             .file_order = loader->count},
                                    .written = json,
                                    .json = json,
                                    .scope = scope};
}

static wf_error *declare_each(wf_loader *loader, wf_use *scope, const wf_json *nodes) {
    WF_JSON_EACH (json, nodes) {
        wf_declaration *declaration = &loader->declarations[loader->count];
        const wf_node *node = &declaration->node;
        start(loader, scope, json, declaration);
        loader->count++;
        WF_TRY(wf_error_wrap(claim_name(loader, declaration), "%s:%d%s", node->file, node->line,
                             node->within));
        WF_TRY(read_op(loader, declaration));
        WF_TRY(wf_node_blame(node, read_body(loader, declaration)));
        if (declaration->use)
            WF_TRY(declare_each(loader, declaration->use, declaration->use->block->nodes));
    }
    return NULL;
}

wf_error *wf_declare_nodes(wf_loader *loader) {
    size_t count = 0;
    WF_TRY(wf_blocks_count_nodes(loader, &count));
    WF_TRY(WF_ARENA_NEW(&loader->graph->arena, &loader->declarations, count));
    return declare_each(loader, NULL, wf_json_get(loader->graph->document, "nodes"));
}

// ---- Blocks that nothing uses

// Attributes that hold parameters are read as any JSON, into a spare place after the others.
static wf_error *check_known_attributes(wf_loader *loader, wf_declaration *declaration) {
    const wf_op *op = declaration->node.op;
    size_t spare = wf_round_up(op->attrs_size, sizeof(const wf_json *));
    size_t count = 0;
    while (op->attrs && op->attrs[count].name)
        count++;
    wf_field *fields = NULL;
    WF_TRY(wf_substitute_charge(loader, op->attrs_size));
    WF_TRY(WF_NEW(&fields, count + 1));
    for (size_t i = 0; i < count; i++) {
        fields[i] = op->attrs[i];
        if (wf_substitute_is_needed(declaration->scope->block,
                                    wf_json_get(declaration->json, fields[i].name)))
            fields[i] = (wf_field){.name = fields[i].name, .kind = WF_FIELD_JSON, .offset = spare};
    }
    wf_error *error = read_attributes(loader, declaration, fields, spare + sizeof(const wf_json *));
    wf_free(fields);
    return error;
}

static wf_error *check_known_device(const wf_declaration *declaration, const char *key) {
    wf_device device;
    if (wf_substitute_is_needed(declaration->scope->block, wf_json_get(declaration->json, key)))
        return NULL;
    return read_device(declaration, key, &device);
}

static wf_error *check_body(wf_loader *loader, wf_declaration *declaration) {
    const char *shared = NULL;
    WF_TRY(check_known_attributes(loader, declaration));
    WF_TRY(check_known_device(declaration, "device"));
    WF_TRY(check_known_device(declaration, "inference_device"));
    WF_TRY(read_inputs(loader, declaration));
    if (!wf_block_of(loader, declaration->written))
        WF_TRY(wf_node_check_input_count(&declaration->node));
    WF_TRY(wf_share_read(loader, declaration, &shared));
    return wf_scope_bind_inputs(loader, declaration);
}

wf_error *wf_declare_check_unused(wf_loader *loader, const wf_block *block) {
    wf_graph *graph = loader->graph;
    wf_declaration stand_in = {.node.name = block->op.name, .references = block->inputs};
    wf_use scope = {.declaration = &stand_in, .block = block};
    WF_TRY(wf_arena_format(&graph->arena, &scope.within, ", in block \"%s\"", block->op.name));
    WF_JSON_EACH (json, block->nodes) {
        wf_declaration declaration;
        start(loader, &scope, json, &declaration);
        WF_TRY(wf_declare_read_name(json, &declaration.node.name));
        WF_TRY(read_op(loader, &declaration));
        WF_TRY(wf_node_blame(&declaration.node, check_body(loader, &declaration)));
    }
    return wf_error_wrap(wf_scope_bind_outputs(loader, &scope), "%s:%d: block \"%s\"", graph->file,
                         block->line, block->op.name);
}
