// Putting a use's values where its block says "$name".
#include <string.h>

#include "graph/block.h"

// The parameter that the value "$name" stands for, or NULL.
static const wf_field *parameter_named_by(const wf_block *block, const wf_json *value) {
    const char *text = wf_json_string(value);
    if (!text || text[0] != '$')
        return NULL;
    for (const wf_field *field = block->op.attrs; field->name; field++)
        if (strcmp(field->name, text + 1) == 0)
            return field;
    return NULL;
}

bool wf_substitute_is_needed(const wf_block *block, const wf_json *json) {
    WF_JSON_EACH (member, json)
        if (wf_substitute_is_needed(block, member))
            return true;
    return parameter_named_by(block, json) != NULL;
}

static const wf_json *value_for(const void *scope, const wf_json *json) {
    const wf_use *use = scope;
    const wf_field *parameter = parameter_named_by(use->block, json);
    if (!parameter)
        return NULL;
    const wf_json *const *given = use->declaration->node.attrs;
    ptrdiff_t index = parameter - use->block->op.attrs;
    return given[index] ? given[index] : use->block->defaults[index];
}

wf_error *wf_substitute_charge(wf_loader *loader, size_t bytes) {
    loader->expanded_bytes += bytes;
    if (loader->expanded_bytes <= (size_t)WF_MOST_EXPANDED_MIB << 20)
        return NULL;
    return wf_fail(WF_BAD_GRAPH, "blocks expand to more than the limit of %d MiB",
                   WF_MOST_EXPANDED_MIB);
}

// `scope` is NULL within a parameter's value, which is not searched for parameters again.
static wf_error *charge_for_copy(wf_loader *loader, const wf_use *scope, const wf_json *json) {
    const wf_json *value = scope ? value_for(scope, json) : NULL;
    WF_TRY(wf_substitute_charge(loader, wf_json_own_bytes(json)));
    if (value)
        return charge_for_copy(loader, NULL, value);
    WF_JSON_EACH (member, json)
        WF_TRY(charge_for_copy(loader, scope, member));
    return NULL;
}

// Whether `json` holds a parameter whose value a setting has changed.
static bool is_changed(const wf_use *scope, const wf_json *json) {
    WF_JSON_EACH (member, json)
        if (is_changed(scope, member))
            return true;
    const wf_field *parameter = parameter_named_by(scope->block, json);
    return parameter && scope->changed[parameter - scope->block->op.attrs];
}

static bool attribute_is_changed(const wf_graph *graph, const wf_declaration *declaration,
                                 const char *key, const wf_json *fallback) {
    if (declaration->scope)
        return is_changed(declaration->scope, wf_json_get(declaration->written, key));
    return wf_graph_setting_changed(graph, declaration->written, key, fallback);
}

wf_error *wf_substitute_note_changes(wf_loader *loader, const wf_declaration *declaration) {
    wf_graph *graph = loader->graph;
    const wf_node *node = &declaration->node;
    const wf_use *use = declaration->use;
    for (size_t i = 0; use && i < use->block->parameter_count; i++)
        use->changed[i] = attribute_is_changed(graph, declaration, node->op->attrs[i].name,
                                               use->block->defaults[i]);
    for (const char *const *key = node->op->state_attrs; key && *key; key++)
        if (attribute_is_changed(graph, declaration, *key, NULL))
            return wf_map_put(&graph->restarted, node->name, strlen(node->name), graph);
    return NULL;
}

wf_error *wf_substitute(wf_loader *loader, wf_declaration *declaration) {
    wf_graph *graph = loader->graph;
    WF_TRY(charge_for_copy(loader, declaration->scope, declaration->written));
    if (!wf_substitute_is_needed(declaration->scope->block, declaration->written))
        return NULL;
    WF_TRY(WF_GROW(&graph->copies, &graph->copy_capacity, graph->copy_count + 1));
    WF_TRY(wf_json_copy(declaration->written, value_for, declaration->scope,
                        &graph->copies[graph->copy_count]));
    declaration->json = graph->copies[graph->copy_count++];
    return NULL;
}
