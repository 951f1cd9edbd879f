// Reading the definitions of blocks, and measuring what they would expand to.
#include "graph/block.h"

#include <string.h>

#include "base/suggestion.h"

WF_FAILS static wf_error *too_many(void) {
    return wf_fail(WF_BAD_GRAPH, "there are more than the limit of %d", WF_MOST_BLOCK_NAMES);
}

static wf_error *check_distinct(const wf_strings *names) {
    if (names->count > WF_MOST_BLOCK_NAMES)
        return too_many();
    for (size_t i = 0; i < names->count; i++)
        for (size_t j = 0; j < i; j++)
            if (strcmp(names->items[i], names->items[j]) == 0)
                return wf_fail(WF_BAD_GRAPH, "%s is listed twice", wf_quote(names->items[i]).text);
    return NULL;
}

static wf_error *check_inputs(const wf_strings *inputs) {
    for (size_t i = 0; i < inputs->count; i++)
        WF_TRY(wf_declare_check_name(inputs->items[i], "an input's"));
    return check_distinct(inputs);
}

static wf_error *check_parameter_name(const char *name) {
    for (const char *const *key = wf_use_keys; *key; key++)
        if (strcmp(*key, name) == 0)
            return wf_fail(WF_BAD_GRAPH, "\"%s\" cannot be a parameter's name: every use has it",
                           name);
    return wf_declare_check_name(name, "a parameter's");
}

static wf_error *read_parameters(wf_arena *arena, const wf_json *all, wf_block *block) {
    if (all && !wf_json_is(all, WF_JSON_OBJECT))
        return wf_json_expected("an object of defaults", all);
    if (wf_json_count(all) > WF_MOST_BLOCK_NAMES)
        return too_many();
    wf_field *fields = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &fields, wf_json_count(all) + 1));
    WF_TRY(WF_ARENA_NEW(arena, &block->defaults, wf_json_count(all)));
    block->op.attrs = fields;
    WF_JSON_EACH (json, all) {
        if (strcmp(wf_json_key(json), "comment") == 0)
            continue;
        WF_TRY(check_parameter_name(wf_json_key(json)));
        fields[block->parameter_count] = (wf_field){.name = wf_json_key(json),
                                                    .kind = WF_FIELD_JSON,
                                                    .offset = block->op.attrs_size,
                                                    .required = wf_json_is(json, WF_JSON_NULL)};
        block->defaults[block->parameter_count++] = json;
        block->op.attrs_size += sizeof(const wf_json *);
    }
    return NULL;
}

static wf_error *index_node(wf_block *block, const wf_json *json) {
    const char *name = NULL;
    WF_TRY(wf_declare_read_name(json, &name));
    const wf_json *twin = wf_map_get(&block->by_name, name, strlen(name));
    if (twin)
        return wf_declare_name_taken(name, wf_json_line(twin));
    return wf_map_put(&block->by_name, name, strlen(name), (void *)json);
}

static wf_error *check_block_name(wf_registry registry, const char *name) {
    for (size_t i = 0; wf_registry_at(registry, i); i++)
        if (strcmp(wf_registry_at(registry, i)->name, name) == 0)
            return wf_fail(WF_BAD_GRAPH, "an op has that name; choose another");
    return wf_declare_check_name(name, "a block's");
}

// After a failure, block->line is the line at fault.
static wf_error *read_block(wf_loader *loader, const wf_json *json, wf_block *block) {
    static const wf_field fields[] = {
        WF_FIELD(wf_block, inputs, STRINGS, NULL),
        WF_FIELD(wf_block, nodes, JSON, NULL, .required = true),
        WF_FIELD(wf_block, outputs, STRINGS, NULL, .required = true),
        {0},
    };
    wf_graph *graph = loader->graph;
    WF_TRY(check_block_name(loader->registry, block->op.name));
    WF_TRY(wf_graph_read_fields(graph, fields, WF_NAMES("parameters"), json, block, &block->line));
    WF_TRY(wf_error_wrap(check_inputs(&block->inputs), "\"inputs\""));
    WF_TRY(wf_error_wrap(check_distinct(&block->outputs), "\"outputs\""));
    if (block->outputs.count == 0)
        return wf_fail(WF_BAD_GRAPH, "\"outputs\" must name at least one");
    WF_TRY(wf_error_wrap(read_parameters(&graph->arena, wf_json_get(json, "parameters"), block),
                         "\"parameters\""));
    if (!wf_json_is(block->nodes, WF_JSON_LIST))
        return wf_error_wrap(wf_json_expected("a list", block->nodes), "\"nodes\"");
    WF_JSON_EACH (node, block->nodes) {
        block->line = wf_json_line(node);
        WF_TRY(index_node(block, node));
    }
    block->line = wf_json_line(json);
    return wf_map_put(&loader->blocks_by_name, block->op.name, strlen(block->op.name), block);
}

static wf_error *blame(const wf_loader *loader, const wf_block *block, int line, wf_error *error) {
    return wf_error_wrap(error, "%s:%d: block %s", loader->graph->file, line,
                         wf_quote(block->op.name).text);
}

// The blocks being measured, each of which uses the next.
typedef struct {
    const wf_block *blocks[WF_MOST_BLOCK_DEPTH];
    size_t depth;
} nesting;

WF_FAILS static wf_error *report_recursion(const nesting *path, const wf_block *repeated) {
    wf_text names = {0};
    for (size_t i = 0; i < path->depth; i++)
        if (names.size || path->blocks[i] == repeated)
            wf_text_format(&names, "%s -> ", path->blocks[i]->op.name);
    wf_error *error = wf_fail(WF_BAD_GRAPH, "a block cannot use itself: %s%s",
                              names.size ? names.bytes : "", repeated->op.name);
    wf_text_free(&names);
    return error;
}

static wf_error *check_nesting(const nesting *path, const wf_block *inner) {
    if (inner->progress == WF_VISITING)
        return report_recursion(path, inner);
    if (path->depth + inner->depth > WF_MOST_BLOCK_DEPTH)
        return wf_fail(WF_BAD_GRAPH, "using \"%s\" nests blocks deeper than the limit of %d",
                       inner->op.name, WF_MOST_BLOCK_DEPTH);
    return NULL;
}

static wf_error *measure(const wf_loader *loader, nesting *path, wf_block *block) {
    if (block->progress == WF_RESOLVED)
        return NULL;
    block->progress = WF_VISITING;
    path->blocks[path->depth++] = block;
    WF_JSON_EACH (node, block->nodes) {
        wf_block *inner = wf_block_of(loader, node);
        if (inner) {
            WF_TRY(blame(loader, block, wf_json_line(node), check_nesting(path, inner)));
            WF_TRY(measure(loader, path, inner));
            block->depth = WF_MAX(block->depth, inner->depth + 1);
            block->size += inner->size;
        }
        block->size = WF_MIN(block->size, (size_t)WF_MOST_EXPANDED_NODES) + 1;
    }
    path->depth--;
    block->progress = WF_RESOLVED;
    return NULL;
}

wf_error *wf_blocks_read(wf_loader *loader) {
    wf_graph *graph = loader->graph;
    const wf_json *all = wf_json_get(graph->document, "blocks");
    if (all && !wf_json_is(all, WF_JSON_OBJECT))
        return wf_error_wrap(wf_json_expected("an object", all), "%s:%d: \"blocks\"", graph->file,
                             wf_json_line(all));
    WF_TRY(WF_ARENA_NEW(&graph->arena, &loader->blocks, wf_json_count(all)));
    WF_JSON_EACH (json, all) {
        if (strcmp(wf_json_key(json), "comment") == 0)
            continue;
        wf_block *block = &loader->blocks[loader->block_count++];
        *block = (wf_block){.op.name = wf_json_key(json), .line = wf_json_line(json), .depth = 1};
        wf_error *error = read_block(loader, json, block);
        if (error)
            return blame(loader, block, block->line, error);
    }
    for (size_t i = 0; i < loader->block_count; i++)
        WF_TRY(measure(loader, &(nesting){0}, &loader->blocks[i]));
    return NULL;
}

void wf_blocks_free(wf_loader *loader) {
    for (size_t i = 0; i < loader->block_count; i++)
        wf_map_free(&loader->blocks[i].by_name);
    wf_map_free(&loader->blocks_by_name);
}

wf_block *wf_block_of(const wf_loader *loader, const wf_json *node) {
    const char *name = wf_json_string(wf_json_get(node, "op"));
    return name ? wf_map_get(&loader->blocks_by_name, name, strlen(name)) : NULL;
}

wf_error *wf_block_find_op(const wf_loader *loader, const wf_json *node, const wf_op **op) {
    const char *name = NULL;
    WF_TRY(wf_graph_read_string(node, "op", &name));
    const wf_block *block = wf_block_of(loader, node);
    if (block) {
        *op = &block->op;
        return NULL;
    }
    wf_error *error = wf_registry_find(loader->registry, name, op);
    if (!error || loader->block_count == 0)
        return error;
    wf_error_free(error);
    wf_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < loader->block_count; i++)
        wf_suggestion_offer(&suggestion, loader->blocks[i].op.name);
    for (size_t i = 0; wf_registry_at(loader->registry, i); i++)
        wf_suggestion_offer(&suggestion, wf_registry_at(loader->registry, i)->name);
    return wf_fail(WF_BAD_GRAPH, "unknown op or block %s%s", wf_quote(name).text,
                   wf_suggestion_text(&suggestion).text);
}

wf_error *wf_blocks_count_nodes(const wf_loader *loader, size_t *count) {
    const wf_json *nodes = wf_json_get(loader->graph->document, "nodes");
    size_t expanded = 0;
    WF_JSON_EACH (node, nodes) {
        const wf_block *block = wf_block_of(loader, node);
        if (!block)
            continue;
        expanded += block->size;
        if (expanded > WF_MOST_EXPANDED_NODES)
            return blame(loader, block, wf_json_line(node),
                         wf_fail(WF_BAD_GRAPH,
                                 "with this use, blocks expand to more than the limit of %d nodes",
                                 WF_MOST_EXPANDED_NODES));
    }
    *count = wf_json_count(nodes) + expanded;
    if (*count > WF_MOST_NODES)
        return wf_fail(WF_BAD_GRAPH, "%s:%d: %zu nodes are past the limit of %d",
                       loader->graph->file, wf_json_line(nodes), *count, WF_MOST_NODES);
    return NULL;
}
