// Where threads sit and steps run on synthetic machines, and that runs keep to it.
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/internal.h"
#include "tests/engine/engine.h"

#define ON(unit) ", 'device': 'cpu:" #unit "'"

static wf_topology machine_of(size_t nodes, size_t cores) {
    char description[48];
    wf_topology topology;
    (void)snprintf(description, sizeof description, "numa:%zu core:%zu pu:2", nodes, cores);
    CHECK_OK(wf_topology_describe(description, &topology));
    return topology;
}

// ---- Seats

// Such as "0:4 2:3": each home's NUMA node, and its threads.
static wf_phrase seats_text(const wf_topology *topology, size_t threads, uint32_t wanted) {
    wf_seating seating = wf_seating_choose(topology, threads, wanted);
    wf_phrase phrase = {""};
    for (size_t home = 0; home < seating.homes.count; home++) {
        size_t used = strlen(phrase.text);
        (void)snprintf(phrase.text + used, sizeof phrase.text - used, "%s%d:%zu", home ? " " : "",
                       seating.homes.nodes[home], wf_seating_threads_at(&seating, home));
    }
    return phrase;
}

TEST(threads_take_the_named_nodes_and_then_as_few_as_hold_them) {
    wf_topology machine = machine_of(4, 4);
    CHECK(machine.cores == 16 && !machine.binds);
    CHECK_TEXT(seats_text(&machine, 16, 0).text, "0:4 1:4 2:4 3:4");
    CHECK_TEXT(seats_text(&machine, 4, 0).text, "0:4");
    CHECK_TEXT(seats_text(&machine, 6, 0).text, "0:3 1:3");
    CHECK_TEXT(seats_text(&machine, 4, 1 << 3).text, "3:4");
    CHECK_TEXT(seats_text(&machine, 4, 1 << 1 | 1 << 3).text, "1:2 3:2");
    CHECK_TEXT(seats_text(&machine, 40, 0).text, "0:10 1:10 2:10 3:10");
    machine.nodes[1].cores = 1; // as a cpuset may leave it
    CHECK_TEXT(seats_text(&machine, 13, 0).text, "0:4 1:1 2:4 3:4");
}

TEST(nodes_keep_their_numbers_and_those_of_mere_memory_get_no_thread) {
    wf_topology machine;
    CHECK_OK(wf_topology_describe("numa:2(indexes=7,4) core:2 pu:1", &machine));
    CHECK_TEXT(seats_text(&machine, machine.cores, 0).text, "4:2 7:2");
    CHECK_OK(wf_topology_describe("pack:2 [numa] [numa] core:3 pu:2", &machine));
    CHECK_TEXT(seats_text(&machine, machine.cores, 0).text, "0:3 2:3");
}

// ---- Decisions

typedef struct {
    wf_graph *graph;
    wf_seating seating;
    wf_plan *plan;
} placed;

// Plans for fetching y.
static placed place_on(const char *nodes, wf_seating seating) {
    placed p = {.graph = engine_graph(nodes, NULL), .seating = seating};
    wf_port port;
    CHECK_OK(wf_graph_find_port(p.graph, "y", &port));
    wf_request request = {.fetches = &port, .fetch_count = 1, .seating = &p.seating};
    CHECK_OK(wf_plan_create(p.graph, &request, &p.plan));
    return p;
}

static placed place(const char *nodes, size_t numa_nodes, size_t cores) {
    wf_topology machine = machine_of(numa_nodes, cores);
    return place_on(nodes, wf_seating_choose(&machine, machine.cores, 0));
}

static void discard(placed *p) {
    wf_plan_free(p->plan);
    wf_graph_release(p->graph);
}

// The first of the user's node's steps that has this op.
static size_t find_step(const placed *p, const char *name, const char *op) {
    for (size_t i = 0; i < p->plan->program.node_count; i++) {
        const wf_node *node = p->plan->steps[i].node;
        if (strcmp(node->origin->name, name) == 0 && strcmp(node->op->name, op) == 0)
            return i;
    }
    FAIL("%s has no step %s", name, op);
}

static bool is_placed(const placed *p, const char *name, const char *op, int home,
                      wf_reason reason) {
    size_t step = find_step(p, name, op);
    return p->plan->steps[step].home == home && p->plan->estimate.steps[step].reason == reason;
}

// clang-format off
#define TRAINED_TABLE(more)                                                                        \
    NODE("ids", "mock_sparse", "", ", 'shape': [64, 100]")                                         \
    NODE("t", "embedding_table", "", ", 'dim': 4" more) NODE("e", "embedding", "'t', 'ids'", "")   \
    Y("sgd", "'e'", ", 'learning_rate': 1")
// A product that is heavy for the little that it reads, and a sum that is the opposite.
#define LIGHT_AND_HEAVY(shape)                                                                     \
    NODE("x", "variable", "", ", 'shape': " shape)                                                 \
    NODE("a", "exp", "'x'", ON(1))                                                                 \
    NODE("light", "add", "'a', 'a'", "") NODE("b", "exp", "'light'", ON(1))                        \
    Y("dense", "'b'", ", 'units': 8192")
// clang-format on

TEST(work_on_a_table_follows_its_pin_or_is_spread_with_it) {
    for (size_t nodes = 2; nodes <= 8; nodes++) {
        placed p = place(TRAINED_TABLE(ON(1)), nodes, 2);
        CHECK(is_placed(&p, "t", "embedding_table", 1, WF_PINNED));
        CHECK(is_placed(&p, "e", "locate", 1, WF_WITH_STATE));
        CHECK(is_placed(&p, "e", "sum_bags", 1, WF_WITH_STATE));
        CHECK(is_placed(&p, "y", "update_table", 1, WF_WITH_STATE));
        discard(&p);
        p = place(TRAINED_TABLE(""), nodes, 2);
        CHECK(is_placed(&p, "e", "locate", WF_NO_HOME, WF_FREE_SPREAD));
        CHECK(is_placed(&p, "y", "update_table", WF_NO_HOME, WF_FREE_SPREAD));
        discard(&p);
    }
}

TEST(a_step_moves_beside_its_data_only_if_that_saves_more_than_it_costs) {
    for (size_t nodes = 2; nodes <= 8; nodes++) {
        placed p = place(LIGHT_AND_HEAVY("[512, 512]"), nodes, 8);
        CHECK(is_placed(&p, "a", "exp", 1, WF_PINNED));
        CHECK(is_placed(&p, "light", "add", 1, WF_BESIDE));
        CHECK(is_placed(&p, "y", "gemm", WF_NO_HOME, WF_FREE_CHEAPER));
        CHECK(is_placed(&p, "x", "variable", WF_NO_HOME, WF_FREE));
        discard(&p);
        p = place(LIGHT_AND_HEAVY("[2, 2]"), nodes, 8); // Handing it over would cost more.
        CHECK(is_placed(&p, "light", "add", WF_NO_HOME, WF_FREE_CHEAPER));
        discard(&p);
    }
}

TEST(a_step_between_two_nodes_goes_to_the_one_with_more_of_its_bytes) {
    // clang-format off
    placed p = place(NODE("x", "variable", "", ", 'shape': [512, 512]")
                     NODE("row", "variable", "", ", 'shape': [512]")
                     NODE("few", "exp", "'row'", ON(0)) NODE("many", "exp", "'x'", ON(2))
                     NODE("sum", "add", "'few', 'many'", "") Y("exp", "'sum'", ON(2)), 4, 8);
    // clang-format on
    CHECK(is_placed(&p, "few", "exp", 0, WF_PINNED));
    CHECK(is_placed(&p, "sum", "add", 2, WF_BESIDE));
    discard(&p);
}

TEST(a_pin_holds_only_where_there_is_a_worker) {
    static const char nodes[] =
        NODE("x", "variable", "", "") NODE("a", "exp", "'x'", ON(0)) Y("exp", "'a'", ON(1));
    placed p = place(nodes, 2, 1); // The first node's only seat is the caller's.
    CHECK(is_placed(&p, "a", "exp", WF_NO_HOME, WF_UNSEATED));
    CHECK(is_placed(&p, "y", "exp", 1, WF_PINNED));
    discard(&p);
    wf_seating one_home = wf_seating_plain(2);
    p = place_on(nodes, one_home);
    CHECK(is_placed(&p, "a", "exp", WF_NO_HOME, WF_ONLY_HOME));
    CHECK(is_placed(&p, "y", "exp", WF_NO_HOME, WF_UNSEATED));
    discard(&p);
    one_home.homes.binds = true; // The machine has other nodes, where the caller may be.
    p = place_on(nodes, one_home);
    CHECK(is_placed(&p, "a", "exp", 0, WF_PINNED));
    discard(&p);
}

TEST(a_pinned_step_is_not_read_ahead_unless_it_is_the_readers_own) {
    // clang-format off
    placed p = place(NODE("data", "read", "", ", 'columns': [{'name': 'x', 'type': 'float32'}]" ON(1))
                     NODE("early", "exp", "'data:x'", "") Y("exp", "'early'", ON(1)), 2, 2);
    // clang-format on
    CHECK(p.plan->steps[find_step(&p, "data", "parse_records")].stage == WF_STAGE_AHEAD);
    CHECK(p.plan->steps[find_step(&p, "early", "exp")].stage == WF_STAGE_AHEAD);
    CHECK(is_placed(&p, "y", "exp", 1, WF_PINNED));
    discard(&p);
}

TEST(the_critical_path_takes_the_costlier_branch) {
    // clang-format off
    placed p = place(NODE("x", "variable", "", ", 'shape': [256, 256]")
                     NODE("quick", "exp", "'x'", "") NODE("slow", "matmul", "'x', 'x'", "")
                     Y("mul", "'quick', 'slow'", ""), 1, 1);
    // clang-format on
    size_t quick = find_step(&p, "quick", "exp");
    size_t slow = find_step(&p, "slow", "gemm");
    const wf_step_estimate *estimates = p.plan->estimate.steps;
    CHECK(estimates[slow].work.flops == 2.0 * 256 * 256 * 256);
    CHECK(estimates[slow].is_critical && !estimates[quick].is_critical);
    CHECK(p.plan->steps[slow].urgency > p.plan->steps[quick].urgency);
    discard(&p);
}

// ---- Runs

typedef struct {
    wf_pool *pool;
    atomic_int calls, strays;
} witness;

// A probe's name starts with the home that it belongs at.
static weft_error *probe(weft_invocation *call) {
    witness *seen = weft_invocation_user(call);
    seen->calls++;
    seen->strays += wf_pool_seat(seen->pool).home != weft_invocation_node_name(call)[0] - '0';
    return weft_invocation_set_output(call, 0, weft_invocation_input(call, 0));
}

#define PROBE(name, input, unit)                                                                   \
    NODE(name, "callback", input,                                                                  \
         ", 'function': 'probe', 'outputs': [{'name': 'x', 'shape': [-1]}]" ON(unit))

// Large steps are shared out among threads, and small ones are kept by whoever made them ready.
static void check_probes_stay_home(const char *shape_setting) {
    enum { RUNS = 20, PROBES = 6 };
    witness seen = {0};
    weft_function_definition function = {
        .size = sizeof function, .name = "probe", .run = probe, .user = &seen};
    weft_session_options options = {.size = sizeof options,
                                    .topology = "numa:3 core:2 pu:1",
                                    .settings = &shape_setting,
                                    .setting_count = 1};
    CHECK_OK(weft_registry_create(&options.registry));
    CHECK_OK(weft_registry_add_function(options.registry, &function));
    test_model model = engine_open("graph.json", &options);
    seen.pool = ((wf_session *)model.session)->pool;
    weft_call *call = test_model_prepare(&model, NULL, NAMES("y"));
    for (int run = 0; run < RUNS; run++)
        CHECK_OK(weft_call_run(call, NULL, NULL));
    weft_call_free(call);
    test_model_close(&model);
    weft_registry_free(options.registry);
    CHECK(seen.calls == RUNS * PROBES && seen.strays == 0);
}

TEST(pinned_steps_run_on_their_homes_threads) {
    // clang-format off
    char *json = engine_json("{'weft': 1, 'nodes': [" NODE("x", "variable", "", "")
        PROBE("0a", "'x'", 0) PROBE("1a", "'x'", 1) PROBE("2a", "'x'", 2)
        PROBE("0b", "'2a'", 0) PROBE("1b", "'1a'", 1) PROBE("1c", "'1a'", 1)
        Y("add", "'0a', '0b', '1b', '1c'", "") "]}");
    // clang-format on
    test_write_file("graph.json", json);
    free(json);
    check_probes_stay_home("x.shape=[4]");
    check_probes_stay_home("x.shape=[20000]");
}

// ---- From C

TEST(a_described_plan_has_the_feeds_and_fetches_that_it_is_given) {
    weft_graph *graph = NULL;
    char *text = NULL;
    CHECK_OK(test_model_parse(TRAINED_TABLE(""), &graph));
    CHECK_OK(weft_graph_describe_plan(graph, NULL, &text));
    CHECK(strstr(text, "plan for unread-nodes") && strstr(text, "; updates t\n"));
    weft_text_free(text);
    weft_plan_options options = {.size = sizeof options, .fetches = NAMES("e"), .fetch_count = 1};
    CHECK_OK(weft_graph_describe_plan(graph, &options, &text));
    CHECK(strstr(text, "sum_bags") && strstr(text, "mock_sparse") && !strstr(text, "update"));
    weft_text_free(text);
    options.feeds = NAMES("ids");
    options.feed_count = 1;
    CHECK_OK(weft_graph_describe_plan(graph, &options, &text));
    CHECK(strstr(text, "the caller's value") && !strstr(text, "mock_sparse"));
    weft_text_free(text);
    options.fetches = NAMES("absent");
    CHECK_FAILS(weft_graph_describe_plan(graph, &options, &text), "absent");
    options.fetches = NAMES("y");
    options.read_only = true;
    CHECK_FAILS(weft_graph_describe_plan(graph, &options, &text), "cannot fetch an update");
    weft_graph_free(graph);
}
