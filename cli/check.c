#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/job.h"
#include "cli/types.h"
#include "cli/verbs.h"

// Planning differentiates and places, so it finds faults that loading cannot.
static status plan_collections(job *self, const word_list *feeds) {
    const char *name = NULL;
    for (size_t i = 0; (name = weft_graph_collection_name(self->graph, i)); i++) {
        const char *const *fetches = NULL;
        size_t count = 0;
        weft_call *call = NULL;
        TRY(checked(weft_graph_collection(self->graph, name, &fetches, &count)));
        if (count > 0)
            TRY(checked(weft_call_prepare(self->context, feeds->items, feeds->count, fetches, count,
                                          &call)));
        weft_call_free(call);
    }
    return STATUS_DONE;
}

// Every placeholder counts as fed, so that no collection is left unchecked for want of one.
static status plan(job *self) {
    word_list feeds = {0};
    status outcome = STATUS_DONE;
    for (size_t i = 0; outcome == STATUS_DONE && i < weft_graph_node_count(self->graph); i++)
        if (strcmp(weft_graph_node_op(self->graph, i), "placeholder") == 0)
            outcome = word_list_append(&feeds, weft_graph_node_name(self->graph, i));
    if (outcome == STATUS_DONE)
        outcome = plan_collections(self, &feeds);
    free(feeds.items);
    return outcome;
}

static status find_type(const weft_graph *graph, size_t node, size_t index, weft_type *type) {
    const char *port = weft_graph_node_output_name(graph, node, index);
    char *name = NULL;
    if (asprintf(&name, "%s%s%s", weft_graph_node_name(graph, node), port[0] ? ":" : "", port) < 0)
        return OUT_OF_MEMORY();
    status outcome = checked(weft_graph_type(graph, name, type));
    free(name);
    return outcome;
}

static int widest(const weft_graph *graph, const char *(*word)(const weft_graph *, size_t)) {
    enum { WIDEST_COLUMN = 40 };
    size_t width = 0;
    for (size_t node = 0; node < weft_graph_node_count(graph); node++)
        if (strlen(word(graph, node)) > width)
            width = strlen(word(graph, node));
    return width < WIDEST_COLUMN ? (int)width : WIDEST_COLUMN;
}

static status write_table(output *out, const weft_graph *graph) {
    int name_width = widest(graph, weft_graph_node_name);
    int op_width = widest(graph, weft_graph_node_op);
    size_t count = weft_graph_node_count(graph);
    for (size_t node = 0; node < count; node++)
        for (size_t i = 0; i < weft_graph_node_output_count(graph, node); i++) {
            weft_type type;
            TRY(find_type(graph, node, i, &type));
            output_format(out, "%-*s  %-*s  ", name_width,
                          i ? "" : weft_graph_node_name(graph, node), op_width,
                          i ? "" : weft_graph_node_op(graph, node));
            const char *port = weft_graph_node_output_name(graph, node, i);
            output_format(out, "%s%s", port, port[0] ? ": " : "");
            types_write(out, &type);
            output_text(out, "\n");
        }
    output_format(out, "ok: %zu node%s", count, count == 1 ? "" : "s");
    const char *name = NULL;
    for (size_t i = 0; (name = weft_graph_collection_name(graph, i)); i++) {
        output_text(out, i ? ", " : "; collections ");
        output_shown(out, name, strlen(name));
    }
    output_text(out, "\n");
    return STATUS_DONE;
}

static status write_json(output *out, const weft_graph *graph) {
    output_text(out, "{\"nodes\": [");
    for (size_t node = 0; node < weft_graph_node_count(graph); node++) {
        output_text(out, node ? ", {\"name\": " : "{\"name\": ");
        output_json_string(out, weft_graph_node_name(graph, node));
        output_format(out, ", \"op\": \"%s\", \"outputs\": [", weft_graph_node_op(graph, node));
        for (size_t i = 0; i < weft_graph_node_output_count(graph, node); i++) {
            weft_type type;
            TRY(find_type(graph, node, i, &type));
            output_text(out, i ? ", {\"name\": " : "{\"name\": ");
            output_json_string(out, weft_graph_node_output_name(graph, node, i));
            output_text(out, ", ");
            types_write_json(out, &type);
            output_text(out, "}");
        }
        output_text(out, "]}");
    }
    output_text(out, "], \"collections\": [");
    for (size_t i = 0; weft_graph_collection_name(graph, i); i++) {
        output_text(out, i ? ", " : "");
        output_json_string(out, weft_graph_collection_name(graph, i));
    }
    output_text(out, "]}\n");
    return STATUS_DONE;
}

static status check(job *self) {
    TRY(plan(self));
    return (self->given->json ? write_json : write_table)(self->out, self->graph);
}

static status show_plan(const options *given, output *out) {
    weft_graph *graph = NULL;
    char *text = NULL;
    TRY(job_load_graph(given, &graph));
    weft_plan_options setup = {.size = sizeof setup,
                               .threads = given->threads,
                               .device = given->device,
                               .topology = given->topology,
                               .read_only = weft_model_is_export(given->operands.items[0]),
                               .json = given->json,
                               .assume_gpu = given->gpu,
                               .ranks = given->ranks};
    status outcome = checked(weft_graph_describe_plan(graph, &setup, &text));
    if (outcome == STATUS_DONE)
        output_text(out, text);
    weft_text_free(text);
    weft_graph_free(graph);
    return outcome;
}

static status perform(const options *given, output *out) {
    if (given->plan)
        return show_plan(given, out);
    if (given->gpu || given->ranks)
        return MISUSE("%s needs --plan", given->gpu ? "--assume-gpu" : "--ranks");
    options own = *given;
    if (own.topology) // Nothing runs, so another machine's threads would only be started in vain.
        own.threads = 1;
    return job_perform(&own, out, (weft_context_options){0}, check);
}

const verb check_verb = {
    .syntax = {.name = "check",
               .flags = FLAG_DATA | FLAG_PLAN,
               .required = {"a GRAPH or a MODEL"},
               .most_operands = 1},
    .summary = "validates a graph and lists its nodes' types",
    .usage = "GRAPH_OR_MODEL [FLAGS]",
    .details = "Loads the graph and plans each of its collections, gradients included, without\n"
               "running them. Then lists every output's type; -1 is known only at run time.\n"
               "With --plan it shows the plans instead: where each node runs and why, what was\n"
               "fused, and the estimated time and memory. It then loads no weights.\n",
    .examples = "  weft check deepfm.json\n"
                "  weft check deepfm.json --set pairs/vectors.combiner=mean --json\n"
                "  weft check deepfm.json --plan --topology 'numa:2 core:16 pu:2'\n"
                "  weft check deepfm.json --plan --assume-gpu 'memory=16G flops=20T'\n",
    .perform = perform,
};
