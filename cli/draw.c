#include "cli/job.h"
#include "cli/verbs.h"

static status perform(const options *given, output *out) {
    weft_graph *graph = NULL;
    char *dot = NULL;
    TRY(job_load_graph(given, &graph));
    weft_dot_options setup = {.size = sizeof setup, .device = given->device};
    status outcome = checked(weft_graph_to_dot(graph, &setup, &dot));
    weft_graph_free(graph);
    TRY(outcome);
    if (given->json) {
        output_text(out, "{\"dot\": ");
        output_json_string(out, dot);
        output_text(out, "}\n");
    } else {
        output_text(out, dot);
    }
    weft_text_free(dot);
    return STATUS_DONE;
}

const verb draw_verb = {
    .syntax = {.name = "draw", .required = {"a GRAPH or a MODEL"}, .most_operands = 1},
    .summary = "writes a picture of a graph, for Graphviz",
    .usage = "GRAPH_OR_MODEL [FLAGS]",
    .details = "Writes DOT with a box for each node, which gives its op, its device and its\n"
               "output's type. Names with a common start, such as deep/, share a frame.\n",
    .examples = "  weft draw deepfm.json | dot -Tsvg > deepfm.svg\n",
    .perform = perform,
};
