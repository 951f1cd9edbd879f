// What names mean inside a block, and what the name of a use means outside it.
#include <string.h>

#include "base/suggestion.h"
#include "graph/block.h"

static wf_error *join(wf_loader *loader, const char *first, const char *middle, const char *last,
                      const char **joined) {
    WF_TRY(wf_substitute_charge(loader, strlen(first) + strlen(last)));
    return wf_arena_format(&loader->graph->arena, joined, "%s%s%s", first, middle, last);
}

wf_error *wf_scope_name(wf_loader *loader, const wf_use *scope, const char *own,
                        const char **name) {
    return join(loader, scope->declaration->node.name, "/", own, name);
}

// The JSON of the block's or, without one, the top level's node of that name; or NULL.
static const wf_json *find_written(const wf_loader *loader, const wf_block *block, const char *name,
                                   size_t size) {
    if (block)
        return wf_map_get(&block->by_name, name, size);
    const wf_node *node = wf_graph_find_named(loader->graph, name, size);
    return node ? ((const wf_declaration *)node)->written : NULL;
}

// Whether the name starts with that of a node which has nodes under it: a use or a layer.
static bool is_under_node(const wf_loader *loader, const wf_block *block, const char *name,
                          size_t size) {
    for (size_t end = 0; end < size; end++) {
        const wf_json *json = name[end] == '/' ? find_written(loader, block, name, end) : NULL;
        const wf_op *op = NULL;
        if (json)
            wf_error_free(wf_block_find_op(loader, json, &op));
        if (op && (op->add_parts || wf_block_of(loader, json)))
            return true;
    }
    return false;
}

// What the use gave for the block's input of that name, or NULL.
static const char *find_argument(const wf_use *scope, const char *name, size_t size) {
    const wf_strings *inputs = &scope->block->inputs;
    for (size_t i = 0; i < inputs->count; i++)
        if (strncmp(inputs->items[i], name, size) == 0 && !inputs->items[i][size])
            return scope->declaration->references.items[i];
    return NULL;
}

static void offer_nodes(wf_suggestion *suggestion, const wf_json *nodes) {
    WF_JSON_EACH (node, nodes)
        wf_suggestion_offer(suggestion, wf_json_string(wf_json_get(node, "name")));
}

WF_FAILS static wf_error *unknown_name(const wf_loader *loader, const wf_use *scope,
                                       const char *name, size_t size) {
    wf_phrase typed = {""};
    memcpy(typed.text, name, WF_MIN(size, sizeof typed.text - 1));
    wf_suggestion suggestion = {.typed = typed.text};
    offer_nodes(&suggestion, scope ? scope->block->nodes : NULL);
    for (size_t i = 0; scope && i < scope->block->inputs.count; i++)
        wf_suggestion_offer(&suggestion, scope->block->inputs.items[i]);
    offer_nodes(&suggestion, wf_json_get(loader->graph->document, "nodes"));
    return wf_fail(WF_BAD_GRAPH, "no node %sis called %s%s", scope ? "or input " : "",
                   wf_quote_bytes(name, size).text, wf_suggestion_text(&suggestion).text);
}

wf_error *wf_scope_bind(wf_loader *loader, const wf_use *scope, const char **reference) {
    const char *name = *reference;
    size_t size = strcspn(name, ":");
    if (scope) {
        const char *argument = find_argument(scope, name, size);
        if (find_written(loader, scope->block, name, size) ||
            (!argument && is_under_node(loader, scope->block, name, size)))
            return wf_scope_name(loader, scope, name, reference);
        if (argument)
            return join(loader, argument, "", name + size, reference);
    }
    if (find_written(loader, NULL, name, size) || is_under_node(loader, NULL, name, size))
        return NULL;
    return unknown_name(loader, scope, name, size);
}

static wf_error *bind_each(wf_loader *loader, const wf_use *scope, const char *what,
                           const wf_strings *references, const char ***bound) {
    WF_TRY(WF_ARENA_NEW(&loader->graph->arena, bound, references->count));
    for (size_t i = 0; i < references->count; i++) {
        (*bound)[i] = references->items[i];
        WF_TRY(wf_error_wrap(wf_scope_bind(loader, scope, &(*bound)[i]), "%s %zu", what, i + 1));
    }
    return NULL;
}

wf_error *wf_scope_bind_inputs(wf_loader *loader, wf_declaration *declaration) {
    const char **bound = NULL;
    WF_TRY(bind_each(loader, declaration->scope, "input", &declaration->references, &bound));
    declaration->references.items = bound;
    return NULL;
}

wf_error *wf_scope_bind_outputs(wf_loader *loader, wf_use *use) {
    return bind_each(loader, use, "output", &use->block->outputs, &use->outputs);
}

// Finds where the output that `reference` names is kept; NULL if it does not name a use.
static wf_error *find_output(const wf_graph *graph, const char *reference, const char ***output) {
    size_t size = strcspn(reference, ":");
    const wf_declaration *declaration = wf_map_get(&graph->uses, reference, size);
    *output = declaration ? declaration->use->outputs : NULL;
    if (!declaration || !reference[size])
        return NULL;
    const wf_strings *names = &declaration->use->block->outputs;
    const char *typed = reference + size + 1;
    for (size_t i = 0; i < names->count; i++, ++*output)
        if (strcmp(names->items[i], typed) == 0)
            return NULL;
    wf_suggestion suggestion = {.typed = typed};
    for (size_t i = 0; i < names->count; i++)
        wf_suggestion_offer(&suggestion, names->items[i]);
    return wf_fail(WF_INVALID_ARGUMENT, "node \"%s\" has no output called %s%s",
                   declaration->node.name, wf_quote(typed).text,
                   wf_suggestion_text(&suggestion).text);
}

wf_error *wf_graph_follow_use(const wf_graph *graph, const char **reference) {
    const char **output = NULL;
    WF_TRY(find_output(graph, *reference, &output));
    if (output)
        *reference = *output;
    return NULL;
}

// Points an output, and every use's output on its way, at the node where they end.
// A way of more than `most_steps` must have come round.
static wf_error *shorten(const wf_graph *graph, const char **output, size_t most_steps) {
    const char *end = NULL;
    for (const char **next = output; next; most_steps--) {
        if (most_steps == 0)
            return wf_fail(WF_BAD_GRAPH, "it leads to a cycle of uses that pass their inputs on");
        end = *next;
        WF_TRY(find_output(graph, end, &next));
    }
    while (output) {
        const char *passed = *output;
        *output = end;
        WF_TRY(find_output(graph, passed, &output));
    }
    return NULL;
}

static wf_error *blame_output(const wf_use *use, wf_error *error) {
    return wf_error_wrap(error, "%s:%d%s", use->declaration->node.file, use->block->line,
                         use->within);
}

static wf_error *shorten_outputs(const wf_graph *graph, const wf_use *use, size_t most_steps) {
    for (size_t i = 0; i < use->block->outputs.count; i++)
        WF_TRY(wf_error_wrap(shorten(graph, &use->outputs[i], most_steps), "output %zu", i + 1));
    return NULL;
}

wf_error *wf_scope_bind_all(wf_loader *loader) {
    wf_declaration *end = loader->declarations + loader->count;
    size_t output_count = 0;
    for (wf_declaration *d = loader->declarations; d < end; d++) {
        if (d->scope || d->use)
            WF_TRY(wf_node_blame(&d->node, wf_scope_bind_inputs(loader, d)));
        if (d->use) {
            WF_TRY(blame_output(d->use, wf_scope_bind_outputs(loader, d->use)));
            output_count += d->use->block->outputs.count;
        }
    }
    for (const wf_declaration *d = loader->declarations; d < end; d++)
        if (d->use)
            WF_TRY(blame_output(d->use, shorten_outputs(loader->graph, d->use, output_count)));
    return NULL;
}

static wf_error *check_each(const wf_graph *graph, const char *what, wf_strings references) {
    wf_port port;
    for (size_t i = 0; i < references.count; i++)
        WF_TRY(wf_error_wrap(wf_graph_find_port(graph, references.items[i], &port), "%s %zu", what,
                             i + 1));
    return NULL;
}

wf_error *wf_scope_check_uses(const wf_loader *loader) {
    for (size_t i = 0; i < loader->count; i++) {
        const wf_declaration *d = &loader->declarations[i];
        if (!d->use)
            continue;
        wf_strings outputs = {d->use->outputs, d->use->block->outputs.count};
        WF_TRY(wf_node_blame(&d->node, check_each(loader->graph, "input", d->references)));
        WF_TRY(blame_output(d->use, check_each(loader->graph, "output", outputs)));
    }
    return NULL;
}
