// Planning a graph without a session, to report on it.
#include "api/feeds.h"
#include "api/internal.h"
#include "base/float_mode.h"
#include "runtime/gpu/tables.h"
#include "runtime/plan/plan_report.h"

typedef struct {
    wf_plan_report report;
    wf_request request; // all but the fetches, which differ from plan to plan
    wf_arena arena;
} planning;

static wf_error *list_placeholders(const wf_graph *graph, wf_arena *arena, wf_strings *feeds) {
    const char **names = NULL;
    WF_TRY(wf_arena_alloc(arena, &names, graph->node_count, sizeof(const char *)));
    *feeds = (wf_strings){names, 0};
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i]->op->flags & WF_OP_NEEDS_FEED)
            names[feeds->count++] = graph->nodes[i]->name;
    return NULL;
}

static bool any_is_update(const wf_port *ports, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (wf_port_type(ports[i])->kind == WF_UPDATE)
            return true;
    return false;
}

static wf_error *add_plan(planning *p, const char *name, const wf_port *fetches, size_t count) {
    if (count == 0 || (p->report.read_only && any_is_update(fetches, count)))
        return NULL;
    wf_reported_plan *added = &p->report.plans[p->report.plan_count++];
    added->name = name;
    p->request.fetches = fetches;
    p->request.fetch_count = count;
    WF_TRY(wf_plan_create(p->report.graph, &p->request, &added->plan));
    return wf_reported_plan_sum(added);
}

static wf_error *plan_unread_nodes(planning *p) {
    const wf_graph *graph = p->report.graph;
    bool *is_read = NULL;
    wf_port *fetches = NULL;
    size_t count = 0;
    WF_TRY(WF_ARENA_NEW(&p->arena, &is_read, graph->node_count));
    WF_TRY(WF_ARENA_NEW(&p->arena, &fetches, graph->node_count));
    for (size_t index = 0; index < graph->node_count; index++)
        for (size_t i = 0; i < graph->nodes[index]->input_count; i++)
            is_read[graph->nodes[index]->inputs[i].node->index] = true;
    wf_kind last_kind = p->report.read_only ? WF_SPARSE : WF_UPDATE;
    for (size_t index = 0; index < graph->node_count; index++)
        if (!is_read[index] && graph->nodes[index]->outputs[0].type.kind <= last_kind)
            fetches[count++] = wf_node_port(graph->nodes[index], 0);
    return add_plan(p, "unread-nodes", fetches, count);
}

static wf_error *add_plans(planning *p, wf_strings fetches) {
    const wf_graph *graph = p->report.graph;
    WF_TRY(WF_ARENA_NEW(&p->arena, &p->report.plans, graph->collection_count + 1));
    if (fetches.count) {
        WF_TRY(wf_request_add_fetches(&p->request, graph, &p->arena, fetches));
        if (p->report.read_only && any_is_update(p->request.fetches, fetches.count))
            return wf_fail(WF_INVALID_ARGUMENT, "a read-only plan cannot fetch an update");
        return add_plan(p, "fetches", p->request.fetches, fetches.count);
    }
    for (size_t i = 0; i < graph->collection_count; i++) {
        const wf_collection *each = &graph->collections[i];
        WF_TRY(add_plan(p, each->name, each->ports, each->references.count));
    }
    return p->report.plan_count ? NULL : plan_unread_nodes(p);
}

static wf_error *plan_all(planning *p, const weft_plan_options *options) {
    const wf_graph *graph = p->report.graph;
    const wf_machine_options machine = {.threads = options->threads,
                                        .device = options->device,
                                        .topology = options->topology,
                                        .gpu = options->assume_gpu};
    wf_strings feeds;
    wf_strings fetches;
    WF_TRY(wf_read_strings(options->feeds, options->feed_count, "feeds", &feeds));
    WF_TRY(wf_read_strings(options->fetches, options->fetch_count, "fetches", &fetches));
    WF_TRY(wf_machine_seat(graph, &machine, options->read_only, &p->report.seating, &p->report.gpus,
                           &p->report.override));
    if (feeds.count == 0)
        WF_TRY(list_placeholders(graph, &p->arena, &feeds));
    WF_TRY(wf_request_set_feeds(&p->request, graph, &p->arena, feeds));
    p->request.seating = &p->report.seating;
    p->request.device = p->report.override;
    p->request.read_only = p->report.read_only = options->read_only;
    p->request.ranks = WF_MAX(options->ranks, 1);
    p->request.gpus = &p->report.gpus;
    WF_TRY(wf_place_tables(graph, NULL, &p->request, &p->report.gpus));
    WF_TRY(add_plans(p, fetches));
    return wf_plan_report_find_state(&p->report, &p->arena);
}

weft_error *weft_graph_describe_plan(const weft_graph *graph, const weft_plan_options *options,
                                     char **text) {
    WF_REQUIRE(graph);
    WF_REQUIRE(text);
    *text = NULL;
    weft_plan_options own;
    WF_TRY(wf_read_options(options, &own, sizeof own));
    WF_USE_EXACT_FLOATS();
    planning p = {.report.graph = wf_from_public_graph(graph)};
    wf_text out = {0};
    wf_error *error = plan_all(&p, &own);
    if (!error)
        (own.json ? wf_plan_report_write_json : wf_plan_report_write_text)(&p.report, &out);
    for (size_t i = 0; i < p.report.plan_count; i++)
        wf_plan_free(p.report.plans[i].plan);
    wf_gpus_free(&p.report.gpus);
    wf_arena_free(&p.arena);
    return error ? error : wf_text_finish(&out, text);
}
