// A graph back to a file's text.
#include <string.h>

#include "graph/graph.h"

// The values that are written a member a line. Any other takes one line.
typedef enum { ONE_LINE, DOCUMENT, BLOCKS, BLOCK, NODES } layout;

static layout layout_of(layout parent, const wf_json *member) {
    if (parent == NODES || strcmp(wf_json_key(member), "comment") == 0)
        return ONE_LINE;
    if (parent == BLOCKS)
        return BLOCK;
    if (strcmp(wf_json_key(member), "nodes") == 0)
        return NODES;
    return strcmp(wf_json_key(member), "blocks") == 0 ? BLOCKS : ONE_LINE;
}

static void write_value(wf_text *out, const wf_json *json, layout how, int indent) {
    if (how == ONE_LINE) {
        wf_json_write(out, json);
        return;
    }
    wf_text_append(out, how == NODES ? "[" : "{");
    WF_JSON_EACH (member, json) {
        wf_text_format(out, "\n%*s", indent + 2, "");
        if (how != NODES) {
            wf_json_write_text(out, wf_json_key(member));
            wf_text_append(out, ": ");
        }
        write_value(out, member, layout_of(how, member), indent + 2);
        if (wf_json_next(member))
            wf_text_append(out, ",");
        else
            wf_text_format(out, "\n%*s", indent, "");
    }
    wf_text_append(out, how == NODES ? "]" : "}");
}

void wf_graph_write_document(const wf_json *document, wf_text *out) {
    write_value(out, document, DOCUMENT, 0);
    wf_text_append(out, "\n");
}

void wf_graph_write(const wf_graph *graph, wf_text *out) {
    wf_graph_write_document(graph->document, out);
}
