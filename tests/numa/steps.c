#include "tests/numa/steps.h"

#include <stdio.h>
#include <string.h>

#include "tests/numa/kernel.h"
#include "tests/numa/verdict.h"

enum { PROBES = 4, RUNS = 10 };

// Probes are called "0", "1" and so on.
static weft_error *note_node(weft_invocation *call) {
    int *ran_on = weft_invocation_user(call);
    ran_on[weft_invocation_node_name(call)[0] - '0'] = kernel_current_node();
    return weft_invocation_set_output(call, 0, weft_invocation_input(call, 0));
}

// A chain that goes to and fro between the nodes. The last probe is called "3".
static weft_graph *build_chain(weft_registry *registry, const char *nodes) {
    weft_builder *builder = NULL;
    weft_graph *graph = NULL;
    or_exit(weft_builder_create(NULL, &builder));
    const char *last = weft_builder_add(builder, "start", "variable", NULL);
    for (size_t i = 0; i < PROBES; i++) {
        char device[8];
        (void)snprintf(device, sizeof device, "cpu:%c", nodes[i % strlen(nodes)]);
        last = weft_builder_add(builder, (char[]){(char)('0' + i), 0}, "callback", last, NULL);
        weft_builder_set_string(builder, last, "function", "note_node");
        weft_builder_set_json(builder, last, "outputs", "[{\"name\": \"x\", \"shape\": []}]");
        weft_builder_set_string(builder, last, "device", device);
    }
    weft_graph_options options = {.size = sizeof options, .registry = registry};
    or_exit(weft_builder_finish(builder, &options, &graph));
    weft_builder_free(builder);
    return graph;
}

static void compare(const wf_json *plan, const int *ran_on, tally *t) {
    WF_JSON_EACH (step, wf_json_get(wf_json_first(wf_json_get(plan, "plans")), "steps")) {
        size_t probe = (size_t)(wf_json_string(wf_json_get(step, "node"))[0] - '0');
        if (probe < PROBES)
            count(t, ran_on[probe] == planned_node(step));
    }
}

static void run_from_each_node(weft_session *session, const wf_json *plan, const int *ran_on) {
    const bool allowed[] = {kernel_allows(0), kernel_allows(1)};
    weft_context *context = NULL;
    weft_call *call = NULL;
    tally t = {0};
    or_exit(weft_context_create(session, NULL, &context));
    or_exit(weft_call_prepare(context, NULL, 0, (const char *[]){"3"}, 1, &call));
    for (int run = 0; run < 2 * RUNS; run++) {
        if (allowed[run / RUNS])
            kernel_move_to(run / RUNS);
        or_exit(weft_call_run(call, NULL, NULL));
        compare(plan, ran_on, &t);
    }
    report("steps", "ran on their planned node", t);
    weft_call_free(call);
    weft_context_free(context);
}

void check_steps(const weft_session_options *options, const char *nodes) {
    int ran_on[PROBES] = {0};
    weft_function_definition function = {
        .size = sizeof function, .name = "note_node", .run = note_node, .user = ran_on};
    weft_registry *registry = NULL;
    weft_session *session = NULL;
    or_exit(weft_registry_create(&registry));
    or_exit(weft_registry_add_function(registry, &function));
    weft_graph *graph = build_chain(registry, nodes);
    wf_json *plan = printed_plan(graph, options);
    or_exit(weft_session_create(graph, options, &session));
    run_from_each_node(session, plan, ran_on);
    wf_json_free(plan);
    weft_session_free(session);
    weft_graph_free(graph);
    weft_registry_free(registry);
}
