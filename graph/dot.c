// Nodes are called n0, n1... by their index, so that users' text only ever stands in labels.
#include "graph/dot.h"

#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"

typedef struct {
    const wf_graph *graph;
    wf_device override;
    wf_text *out;
    size_t *readers;        // for each node: how many inputs read it
    bool *is_inside;        // for each node: whether it is a line in its owner's box
    const wf_node **sorted; // by name, which brings each scope's nodes together
    size_t clusters;
} drawing;

// Within a label, Graphviz acts on backslashes and on entities such as &lt;.
static void write_escaped(wf_text *out, const char *text, size_t size) {
    for (size_t at = 0, length = 0; at < size; at += WF_MAX(length, 1)) {
        length = wf_utf8_length(text + at, size - at);
        if (length == 0 || wf_utf8_is_control(text + at, length))
            wf_text_append(out, "?");
        else if (text[at] == '&')
            wf_text_append(out, "&amp;");
        else if (text[at] == '"' || text[at] == '\\')
            wf_text_format(out, "\\%c", text[at]);
        else
            wf_text_append_bytes(out, text + at, length);
    }
}

static void write_text(wf_text *out, const char *before, const char *text) {
    wf_text_append(out, before);
    write_escaped(out, text, strlen(text));
}

// ---- Boxes

static bool is_part_of(const wf_node *part, const wf_node *owner) {
    size_t length = strlen(owner->name);
    return owner->op->add_parts && part->file_order == owner->file_order &&
           strncmp(part->name, owner->name, length) == 0 && part->name[length] == '/';
}

// A part that others read too gets a box of its own.
static void find_parts(const drawing *d) {
    for (size_t index = 0; index < d->graph->node_count; index++) {
        const wf_node *node = d->graph->nodes[index];
        for (size_t i = 0; i < node->input_count; i++) {
            const wf_node *input = node->inputs[i].node;
            d->is_inside[input->index] = ++d->readers[input->index] == 1 && is_part_of(input, node);
        }
    }
}

static void write_output(const drawing *d, const wf_node *node) {
    const wf_type *type = &node->outputs[0].type;
    if (node->output_count > 1) // They stand on the edges.
        return;
    if (type->kind == WF_TABLE)
        write_text(d->out, "\\n", wf_shape_text(&type->shape).text);
    else if (type->kind <= WF_SPARSE)
        write_text(d->out, "\\n", wf_type_text(type).text);
}

static const char *shape_of(const wf_node *node) {
    if (wf_node_is_update(node))
        return "octagon";
    bool is_state = node->op->state && !(node->op->flags & WF_OP_BATCHES);
    return wf_node_planned_inputs(node) ? "box" : is_state ? "cylinder" : "note";
}

static const char *color_of(wf_device device) {
    static const char *const colors[] = {"#cfe2f3", "#fce5cd", "#d9ead3", "#ead1dc",
                                         "#fff2cc", "#d9d2e9", "#d0e0e3", "#f4cccc"};
    if (device.kind == WF_DEVICE_AUTO || (device.kind == WF_DEVICE_CPU && device.unit < 0))
        return "white";
    size_t unit = (size_t)WF_MAX(device.unit, 0) % WF_COUNT(colors);
    return colors[device.kind == WF_DEVICE_CPU ? unit : WF_COUNT(colors) - 1 - unit];
}

static void write_box(const drawing *d, const wf_node *node) {
    wf_device device = wf_node_device(node, d->override, true);
    wf_device inferring = wf_node_device(node, d->override, false);
    wf_text_format(d->out, "  n%zu [shape=%s, fillcolor=\"%s\"", node->index, shape_of(node),
                   color_of(device));
    write_text(d->out, ", label=\"", node->name);
    write_text(d->out, "\\n", node->op->name);
    if (device.kind != WF_DEVICE_AUTO)
        write_text(d->out, " on ", wf_device_text(device).text);
    if (inferring.kind != device.kind || inferring.unit != device.unit)
        write_text(d->out, ", infers on ", wf_device_text(inferring).text);
    for (size_t i = 0; i < node->input_count; i++) {
        const wf_node *part = node->inputs[i].node;
        if (!d->is_inside[part->index])
            continue;
        write_text(d->out, "\\n", part->name + strlen(node->name) + 1);
        write_text(d->out, " ", wf_shape_text(&part->outputs[0].type.shape).text);
    }
    write_output(d, node);
    wf_text_append(d->out, "\"];\n");
}

// ---- Scopes

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const wf_node *const *)a)->name, (*(const wf_node *const *)b)->name);
}

// Leaves the scopes of the name `from` that `to` is not in, and enters the rest of its own.
static void change_scope(drawing *d, const char *from, const char *to) {
    size_t kept = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        kept = from[i] == '/' ? i + 1 : kept;
    for (const char *slash = strchr(from + kept, '/'); slash; slash = strchr(slash + 1, '/'))
        wf_text_append(d->out, "  }\n");
    for (const char *scope = to + kept, *slash; (slash = strchr(scope, '/')); scope = slash + 1) {
        wf_text_format(d->out, "  subgraph cluster_%zu { label=\"", d->clusters++);
        write_escaped(d->out, scope, (size_t)(slash - scope));
        wf_text_append(d->out, "\";\n");
    }
}

static void write_boxes(drawing *d) {
    size_t count = 0;
    for (size_t i = 0; i < d->graph->node_count; i++)
        if (!d->is_inside[i])
            d->sorted[count++] = d->graph->nodes[i];
    qsort((void *)d->sorted, count, sizeof(const wf_node *), compare_names);
    const char *last = "";
    for (size_t i = 0; i < count; last = d->sorted[i++]->name) {
        change_scope(d, last, d->sorted[i]->name);
        write_box(d, d->sorted[i]);
    }
    change_scope(d, last, "");
}

// ---- The whole

static void write_edges(const drawing *d, const wf_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        const wf_node *from = node->inputs[i].node;
        const wf_output *output = &from->outputs[node->inputs[i].index];
        if (d->is_inside[from->index])
            continue;
        wf_text_format(d->out, "  n%zu -> n%zu", from->index, node->index);
        if (from->output_count > 1) {
            write_text(d->out, " [label=\" ", output->name ? output->name : "");
            write_text(d->out, "\\n ", wf_type_text(&output->type).text);
            wf_text_append(d->out, "\"]");
        }
        wf_text_append(d->out, ";\n");
    }
}

static wf_error *draw(drawing *d, wf_arena *arena) {
    const wf_graph *graph = d->graph;
    WF_TRY(WF_ARENA_NEW(arena, &d->readers, graph->node_count));
    WF_TRY(WF_ARENA_NEW(arena, &d->is_inside, graph->node_count));
    WF_TRY(wf_arena_alloc(arena, &d->sorted, graph->node_count, sizeof(const wf_node *)));
    find_parts(d);
    write_text(d->out, "digraph weft {\n  label=\"", graph->file);
    wf_text_append(d->out,
                   "\";\n"
                   "  graph [fontname=Helvetica, fontsize=12, labelloc=t, labeljust=l, "
                   "style=rounded, color=gray60, ranksep=0.3, newrank=true];\n"
                   "  node [fontname=Helvetica, fontsize=10, style=filled];\n"
                   "  edge [fontname=Helvetica, fontsize=9, color=gray35, arrowsize=0.7];\n");
    write_boxes(d);
    for (size_t i = 0; i < graph->node_count; i++)
        write_edges(d, graph->nodes[i]);
    wf_text_append(d->out, "}\n");
    return NULL;
}

wf_error *wf_graph_write_dot(const wf_graph *graph, wf_device override, wf_text *out) {
    wf_arena arena = {0};
    wf_error *error = draw(&(drawing){.graph = graph, .override = override, .out = out}, &arena);
    wf_arena_free(&arena);
    return error;
}
