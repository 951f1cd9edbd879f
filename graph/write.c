// A graph back to a file's text.
#include <string.h>

#include "graph/graph.h"

static void write_nodes(wf_text *out, const wf_json *nodes) {
    wf_text_append(out, "[");
    WF_JSON_EACH (node, nodes) {
        wf_text_append(out, "\n    ");
        wf_json_write(out, node);
        wf_text_append(out, wf_json_next(node) ? "," : "\n  ");
    }
    wf_text_append(out, "]");
}

void wf_graph_write(const wf_graph *graph, wf_text *out) {
    wf_text_append(out, "{\n");
    WF_JSON_EACH (member, graph->document) {
        const char *key = wf_json_key(member);
        wf_text_append(out, "  ");
        wf_json_write_string(out, key, strlen(key));
        wf_text_append(out, ": ");
        if (strcmp(key, "nodes") == 0)
            write_nodes(out, member);
        else
            wf_json_write(out, member);
        wf_text_append(out, wf_json_next(member) ? ",\n" : "\n");
    }
    wf_text_append(out, "}\n");
}
