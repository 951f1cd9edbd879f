// Connecting declared nodes: a depth-first walk that orders them, finds cycles and infers types.
// It keeps its own stack, so that the depth of a graph is not limited by the thread's.
#include <string.h>

#include "base/limits.h"
#include "graph/load.h"

typedef struct {
    wf_graph *graph;
    wf_declaration **stack;
    size_t depth;
} resolver;

static wf_error *append(wf_graph *graph, wf_node *node) {
    if (graph->node_count == WF_MOST_NODES)
        return wf_fail(WF_BAD_GRAPH, "with its variables, the graph is past the limit of %d nodes",
                       WF_MOST_NODES);
    WF_TRY(WF_GROW(&graph->nodes, &graph->node_capacity, graph->node_count + 1));
    node->index = graph->node_count;
    graph->nodes[graph->node_count++] = node;
    return NULL;
}

static wf_error *append_input(wf_arena *arena, wf_node *node, wf_port input) {
    wf_port *inputs = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &inputs, node->input_count + 1));
    memcpy(inputs, node->inputs, node->input_count * sizeof *inputs);
    inputs[node->input_count++] = input;
    node->inputs = inputs;
    return NULL;
}

// Gives the name of `part`, which stays out of the graph, to the same part of `other`.
static wf_error *share_part(wf_graph *graph, wf_node *owner, wf_node *part, const wf_node *other,
                            const char *suffix) {
    const char *name = NULL;
    WF_TRY(wf_arena_format(&graph->arena, &name, "%s/%s", other->name, suffix));
    wf_node *shared = wf_graph_find_node(graph, name);
    if (!shared || shared->op != part->op || shared->file_order != other->file_order)
        return wf_fail(WF_BAD_GRAPH, "it shares the variables of \"%s\", which has no \"%s\"",
                       other->name, suffix);
    wf_error *error = wf_error_wrap(wf_node_infer(part, &graph->arena), "%s", suffix);
    if (part->op->release)
        part->op->release(part);
    WF_TRY(error);
    const wf_type *needed = &part->outputs[0].type;
    const wf_type *found = &shared->outputs[0].type;
    if (!wf_shape_equal(&needed->shape, &found->shape))
        return wf_fail(WF_BAD_GRAPH, "it shares \"%s\", which is %s, but needs %s", name,
                       wf_type_text(found).text, wf_type_text(needed).text);
    WF_TRY(wf_map_put(&graph->by_name, part->name, strlen(part->name), shared));
    return append_input(&graph->arena, owner, wf_node_port(shared, 0));
}

wf_error *wf_graph_add_part(wf_graph *graph, wf_node *owner, const char *suffix, const wf_op *op,
                            const void *attrs) {
    wf_declaration *declaration = NULL;
    WF_TRY(WF_ARENA_NEW(&graph->arena, &declaration, 1));
    declaration->progress = WF_RESOLVED;
    wf_node *part = &declaration->node;
    *part = (wf_node){.op = op,
                      .origin = part,
                      .credited = owner,
                      .file = owner->file,
                      .line = owner->line,
                      .within = owner->within,
                      .file_order = owner->file_order,
                      .device = owner->device,
                      .inference_device = owner->inference_device};
    WF_TRY(wf_arena_format(&graph->arena, &part->name, "%s/%s", owner->name, suffix));
    const wf_node *twin = wf_graph_find_named(graph, part->name, strlen(part->name));
    if (twin)
        return wf_fail(WF_BAD_GRAPH, "it owns the name \"%s\", which the node at line %d also has",
                       part->name, twin->line);
    WF_TRY(wf_arena_alloc(&graph->arena, &part->attrs, 1, op->attrs_size));
    memcpy(part->attrs, attrs, op->attrs_size);
    const wf_declaration *other = ((const wf_declaration *)owner)->parts_owner;
    if (other)
        return share_part(graph, owner, part, &other->node, suffix);
    WF_TRY(append(graph, part));
    WF_TRY(wf_map_put(&graph->by_name, part->name, strlen(part->name), part));
    WF_TRY(wf_error_wrap(wf_node_infer(part, &graph->arena), "%s", suffix));
    return append_input(&graph->arena, owner, wf_node_port(part, 0));
}

// Whether `pattern`, one of wf_op.parts, describes `suffix` up to any output's name.
static bool is_part(const char *pattern, const char *suffix) {
    for (; *pattern; pattern++) {
        size_t size = *pattern == '#' ? strspn(suffix, "0123456789") : *pattern == *suffix;
        if (size == 0)
            return false;
        suffix += size;
    }
    return *suffix == '\0' || *suffix == ':';
}

static bool may_own(const wf_node *node, const char *suffix) {
    for (const char *const *pattern = node->op->parts; pattern && *pattern; pattern++)
        if (is_part(*pattern, suffix))
            return true;
    return false;
}

// The node that will add the part which `reference` names, or NULL.
static wf_node *find_owner(const wf_graph *graph, const char *reference) {
    for (size_t size = strcspn(reference, ":"); size-- > 0;) {
        wf_node *owner =
            reference[size] == '/' ? wf_map_get(&graph->by_name, reference, size) : NULL;
        if (owner && may_own(owner, reference + size + 1))
            return owner;
    }
    return NULL;
}

WF_FAILS static wf_error *report_cycle(const resolver *walk, const wf_declaration *repeated) {
    enum { MOST_NAMED = 12 };
    size_t first = walk->depth - 1;
    while (walk->stack[first] != repeated)
        first--;
    for (size_t i = first; i < walk->depth; i++) {
        const wf_declaration *sharer = walk->stack[i];
        if (sharer->resolved == sharer->references.count)
            return wf_fail(WF_BAD_GRAPH,
                           "\"%s\" shares the variables of \"%s\", which is computed from it; put "
                           "\"share\" on the later use",
                           sharer->node.name, sharer->parts_owner->node.name);
    }
    wf_text path = {0};
    for (size_t i = first; i < walk->depth && i <= first + MOST_NAMED; i++)
        wf_text_format(&path, "%s -> ", i < first + MOST_NAMED ? walk->stack[i]->node.name : "...");
    wf_error *error = wf_fail(WF_BAD_GRAPH, "its inputs form a cycle: %s%s",
                              path.size ? path.bytes : "", repeated->node.name);
    wf_text_free(&path);
    return error;
}

static wf_error *descend(resolver *walk, wf_declaration *declaration) {
    if (declaration->progress == WF_VISITING)
        return report_cycle(walk, declaration);
    declaration->progress = WF_VISITING;
    walk->stack[walk->depth++] = declaration;
    return NULL;
}

// Connects the next input or, if its producer is not resolved yet, descends to that.
static wf_error *visit_input(resolver *walk, wf_declaration *top) {
    const char *reference = top->references.items[top->resolved];
    WF_TRY(wf_error_wrap(wf_graph_follow_use(walk->graph, &reference), "input %zu",
                         top->resolved + 1));
    wf_node *node = wf_graph_find_node(walk->graph, reference);
    wf_declaration *producer = (wf_declaration *)(node ? node : find_owner(walk->graph, reference));
    if (producer && producer->progress != WF_RESOLVED)
        return descend(walk, producer);
    wf_error *error =
        wf_graph_find_port(walk->graph, reference, &top->node.inputs[top->resolved++]);
    return wf_error_wrap(error, "input %zu", top->resolved);
}

// A reader may have thousands of columns, and a node for each.
static wf_error *index_outputs(wf_graph *graph, const wf_node *node) {
    enum { MOST_SEARCHED = 16 };
    for (size_t i = 0; node->output_count > MOST_SEARCHED && i < node->output_count; i++) {
        const char *name = node->outputs[i].name, *key = NULL;
        if (!name)
            continue;
        WF_TRY(wf_arena_format(&graph->arena, &key, "%s:%s", node->name, name));
        WF_TRY(wf_map_put(&graph->outputs, key, strlen(key), &node->outputs[i]));
    }
    return NULL;
}

static wf_error *complete(resolver *walk, wf_declaration *top) {
    if (top->parts_owner && top->parts_owner->progress != WF_RESOLVED)
        return descend(walk, top->parts_owner);
    wf_node *node = &top->node;
    top->progress = WF_RESOLVED;
    walk->depth--;
    WF_TRY(wf_node_check_inputs(node));
    if (node->op->add_parts)
        WF_TRY(node->op->add_parts(walk->graph, node));
    WF_TRY(append(walk->graph, node));
    WF_TRY(wf_node_infer(node, &walk->graph->arena));
    return index_outputs(walk->graph, node);
}

static wf_error *resolve_from(resolver *walk, wf_declaration *root) {
    WF_TRY(descend(walk, root));
    while (walk->depth) {
        wf_declaration *top = walk->stack[walk->depth - 1];
        bool connected = top->resolved == top->references.count;
        WF_TRY(wf_node_blame(&top->node, connected ? complete(walk, top) : visit_input(walk, top)));
    }
    return NULL;
}

wf_error *wf_graph_resolve(wf_graph *graph, wf_declaration *declarations, size_t count) {
    resolver walk = {graph, NULL, 0};
    wf_error *error = WF_NEW(&walk.stack, count);
    for (size_t i = 0; i < count && !error; i++)
        if (declarations[i].progress == WF_UNVISITED)
            error = resolve_from(&walk, &declarations[i]);
    wf_free(walk.stack);
    return error;
}
