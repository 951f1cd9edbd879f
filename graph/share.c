// Uses that take another use's variables and tables in place of their own.
#include <string.h>

#include "graph/block.h"

wf_error *wf_share_read(wf_loader *loader, const wf_declaration *declaration, const char **name) {
    *name = NULL;
    if (!wf_block_of(loader, declaration->written) || !wf_json_get(declaration->written, "share"))
        return NULL;
    WF_TRY(wf_graph_read_string(declaration->written, "share", name));
    return wf_error_wrap(wf_scope_bind(loader, declaration->scope, name), "\"share\"");
}

// The same node in the use whose variables its own use takes, or NULL. Two uses of a block declare
// the same nodes in the same order.
static wf_declaration *counterpart(const wf_declaration *declaration) {
    const wf_use *scope = declaration->scope;
    if (!scope || !scope->owner)
        return NULL;
    return scope->owner->declaration + (declaration - scope->declaration);
}

static wf_error *find_owner(wf_loader *loader, wf_use *use) {
    const char *name = NULL;
    WF_TRY(wf_share_read(loader, use->declaration, &name));
    const wf_declaration *other =
        name ? wf_map_get(&loader->graph->uses, name, strlen(name)) : counterpart(use->declaration);
    if (name && !other)
        return wf_fail(WF_BAD_GRAPH, "\"share\": %s is not a use of a block", wf_quote(name).text);
    if (other && other->use->block != use->block)
        return wf_fail(WF_BAD_GRAPH, "\"share\": \"%s\" uses a different block, \"%s\"",
                       other->node.name, other->node.op->name);
    use->owner = other ? other->use : NULL;
    return NULL;
}

// Points a use, and every one on its way, at the last owner, which shares with none.
static wf_error *shorten(wf_use *use, size_t use_count) {
    wf_use *last = use;
    for (size_t steps = 0; last->owner; steps++) {
        if (steps == use_count)
            return wf_fail(WF_BAD_GRAPH,
                           "\"share\": sharing forms a cycle through \"%s\"; one use must own the "
                           "variables",
                           last->declaration->node.name);
        last = last->owner;
    }
    while (use != last) {
        wf_use *next = use->owner;
        use->owner = last;
        use = next;
    }
    return NULL;
}

// A variable, a table or a vocabulary: state that computes nothing from inputs, and is no source.
static bool is_only_state(const wf_node *node) {
    return node->op->state && wf_node_planned_inputs(node) == 0 &&
           !(node->op->flags & (WF_OP_BATCHES | WF_OP_MAY_END));
}

static wf_error *check_same_attribute(const char *key, const wf_declaration *own,
                                      const wf_declaration *other) {
    const wf_json *mine = wf_json_get(own->json, key);
    const wf_json *theirs = wf_json_get(other->json, key);
    if (wf_json_equal(mine, theirs))
        return NULL;
    wf_text text = {0};
    wf_json_write(&text, mine);
    wf_text_append(&text, " here and ");
    wf_json_write(&text, theirs);
    enum { LONGEST = 120 };
    bool shown = text.size > 0 && text.size <= LONGEST && !text.error;
    wf_error *error = wf_fail(WF_BAD_GRAPH, "it shares \"%s\", but \"%s\" is %s there",
                              other->node.name, key, shown ? text.bytes : "different");
    wf_text_free(&text);
    return error;
}

static wf_error *share_node(wf_graph *graph, wf_declaration *own) {
    wf_declaration *other = counterpart(own);
    if (!other || own->use)
        return NULL;
    if (!is_only_state(&own->node)) {
        own->node.shares = other->node.name;
        own->parts_owner = own->node.op->add_parts ? other : NULL;
        return NULL;
    }
    for (const wf_field *field = own->node.op->attrs; field && field->name; field++)
        WF_TRY(check_same_attribute(field->name, own, other));
    own->progress = WF_RESOLVED; // It never enters the graph, and its name is the other's.
    return wf_map_put(&graph->by_name, own->node.name, strlen(own->node.name), other);
}

wf_error *wf_share_all(wf_loader *loader) {
    wf_declaration *end = loader->declarations + loader->count;
    for (const wf_declaration *d = loader->declarations; d < end; d++)
        if (d->use)
            WF_TRY(wf_node_blame(&d->node, find_owner(loader, d->use)));
    for (const wf_declaration *d = loader->declarations; d < end; d++)
        if (d->use)
            WF_TRY(wf_node_blame(&d->node, shorten(d->use, loader->graph->uses.count)));
    for (wf_declaration *d = loader->declarations; d < end; d++)
        WF_TRY(wf_node_blame(&d->node, share_node(loader->graph, d)));
    return NULL;
}
