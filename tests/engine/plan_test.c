// Plans, and how the scheduler runs them.
#include <errno.h>
#include <semaphore.h>
#include <string.h>
#include <time.h>

#include "runtime/call.h"
#include "tests/engine/engine.h"

static wf_port port_of(const wf_graph *graph, const char *name) {
    wf_port port;
    CHECK_OK(wf_graph_find_port(graph, name, &port));
    return port;
}

static wf_plan *plan_for(const wf_graph *graph, const char *fetch) {
    wf_port port = port_of(graph, fetch);
    wf_plan *plan = NULL;
    CHECK_OK(wf_plan_create(graph, &(wf_request){.fetches = &port, .fetch_count = 1}, &plan));
    return plan;
}

// The steps of one op, in any stage if that is WF_STAGE_COUNT.
static size_t count_steps(const wf_plan *plan, const char *op, wf_stage stage) {
    size_t count = 0;
    for (size_t i = 0; i < plan->program.node_count; i++)
        count += strcmp(plan->steps[i].node->op->name, op) == 0 &&
                 (stage == WF_STAGE_COUNT || plan->steps[i].stage == stage);
    return count;
}

TEST(a_plan_prunes_folds_and_runs_ahead_what_it_can) {
    wf_graph *graph = engine_graph(
        NODE("data", "read", "",
             ", 'columns': [{'name': 'x', 'type': 'float32'}, {'name': 'ids', 'type': 'id'}]")
            NODE("two", "constant", "", ", 'value': 2") NODE("root", "sqrt", "'two'", "")
                NODE("scaled", "mul", "'data:x', 'root'", "") NODE("unused", "exp", "'scaled'", "")
                    NODE("t1", "embedding_table", "", ", 'dim': 1")
                        NODE("e1", "embedding", "'t1', 'data:ids'", "")
                            NODE("t2", "embedding_table", "", ", 'dim': 1")
                                NODE("e2", "embedding", "'t2', 'data:ids'", "")
                                    NODE("sum", "add", "'e1', 'e2', 'scaled'", "")
                                        Y("sgd", "'sum'", ", 'learning_rate': 1"),
        NULL);
    wf_plan *plan = plan_for(graph, "y");
    CHECK(count_steps(plan, "exp", WF_STAGE_COUNT) == 0);
    CHECK(count_steps(plan, "sqrt", WF_STAGE_FOLDED) == 1);
    CHECK(count_steps(plan, "parse_records", WF_STAGE_AHEAD) == 1);
    CHECK(count_steps(plan, "mul", WF_STAGE_AHEAD) == 1);
    // Both tables, forward and backward, share one deduplication, and each is searched once.
    CHECK(count_steps(plan, "distinct", WF_STAGE_COUNT) == 1 &&
          count_steps(plan, "distinct", WF_STAGE_AHEAD) == 1);
    CHECK(count_steps(plan, "locate", WF_STAGE_RUN) == 2);
    CHECK(plan->updates && plan->commits.count == 3);
    wf_plan_free(plan);
    wf_graph_release(graph);
}

static size_t storage_of(const wf_plan *plan, const char *name) {
    for (size_t i = 0; i < plan->program.node_count; i++)
        if (strcmp(plan->steps[i].node->origin->name, name) == 0)
            return plan->storage_of[plan->steps[i].first_value];
    FAIL("%s is not in the plan", name);
}

TEST(storage_is_reused_only_after_every_reader_by_dependency) {
    wf_graph *graph = engine_graph(
        NODE("w", "variable", "", ", 'shape': [100]") NODE("a1", "exp", "'w'", "")
            NODE("a2", "exp", "'a1'", "") NODE("a3", "exp", "'a2'", "") NODE("b1", "exp", "'w'", "")
                NODE("view", "reshape", "'b1'", ", 'shape': [100]") NODE("b2", "exp", "'b1'", "")
                    NODE("b3", "exp", "'b2'", "") Y("add", "'a3', 'b3', 'view'", ""),
        NULL);
    wf_plan *plan = plan_for(graph, "y");
    CHECK(storage_of(plan, "a3") == storage_of(plan, "a1"));
    // a2 is dead by then in the plan's order, but the two branches may run side by side.
    CHECK(storage_of(plan, "b1") != storage_of(plan, "a2") &&
          storage_of(plan, "b2") != storage_of(plan, "a2"));
    CHECK(storage_of(plan, "b3") != storage_of(plan, "b1"));
    wf_plan_free(plan);
    wf_graph_release(graph);
}

// ---- Two nodes that each wait for the other to start

static sem_t arrived[2];

static wf_error *infer_meeting(wf_node *node, wf_arena *arena) {
    (void)arena;
    node->outputs[0].type = wf_dense_type(WF_FLOAT32, WF_SCALAR);
    return NULL;
}

static size_t meeting_cost(const wf_run *run) {
    (void)run;
    return SIZE_MAX;
}

static wf_error *run_meeting(wf_run *run) {
    size_t side = run->node->origin->file_order;
    struct timespec deadline = {time(NULL) + 60, 0}; // It only turns a hang into a failure.
    sem_post(&arrived[side]);
    if (sem_timedwait(&arrived[1 - side], &deadline) != 0)
        return wf_fail_errno(errno, "the other node did not start");
    WF_TRY(wf_run_alloc(run, 0, &WF_SCALAR));
    *(float *)run->outputs[0].data = 1;
    return NULL;
}

static const wf_op meeting_op = {.name = "meet",
                                 .flags = WF_OP_VARIES,
                                 .infer = infer_meeting,
                                 .cost = meeting_cost,
                                 .run = run_meeting};

TEST(independent_nodes_that_wait_for_each_other_finish_on_two_threads) {
    CHECK(sem_init(&arrived[0], 0, 0) == 0 && sem_init(&arrived[1], 0, 0) == 0);
    wf_graph *graph =
        engine_graph(NODE("a", "meet", "", "") NODE("b", "meet", "", "") Y("add", "'a', 'b'", ""),
                     (const wf_op *const[]){&meeting_op, NULL});
    test_model model = {0};
    CHECK_OK(wf_session_create(graph, &(wf_session_options){.machine.threads = 2}, NULL,
                               &model.session));
    CHECK_OK(weft_context_create(model.session, NULL, &model.context));
    for (int round = 0; round < 20; round++) {
        CHECK_FETCH(&model, "y", "2.0");
        // Some rounds find the worker asleep, and others find it spinning.
        nanosleep(&(struct timespec){0, round % 2 ? 5000000 : 0}, NULL);
    }
    test_model_close(&model);
    wf_graph_release(graph);
}

// ---- Random graphs

static void write_random_graph(wf_text *nodes, uint64_t seed) {
    enum { COUNT = 60, REACH = 12 };
    static const char *const ops[] = {"tanh", "sigmoid", "flatten", "stop_gradient",
                                      "add",  "mul",     "sub"};
    wf_text_append(nodes, NODE("n0", "variable", "",
                               ", 'shape': [130, 130], 'init': {'type': 'normal', 'stddev': 0.3}"));
    for (int i = 1; i <= COUNT; i++) {
        size_t op = (size_t)(test_uniform(&seed) * 1e6) % WF_COUNT(ops);
        wf_text_format(nodes, "{'name': 'n%d', 'op': '%s', 'inputs': [", i, ops[op]);
        for (int input = 0; input < (op < 4 ? 1 : 2); input++)
            wf_text_format(nodes, "%s'n%d'", input ? ", " : "",
                           i - 1 - (int)(test_uniform(&seed) * WF_MIN(i, REACH)));
        wf_text_append(nodes, "]},");
    }
    wf_text_append(nodes, NODE("all", "add", "'n60', 'n59', 'n58', 'n57', 'n0'", "")
                              NODE("bounded", "tanh", "'all'", "")
                                  NODE("step", "sgd", "'bounded'", ", 'learning_rate': 0.001")
                                      Y("neg", "'all'", ""));
}

TEST(random_graphs_train_to_the_same_bits_on_one_thread_and_on_four) {
    for (uint64_t seed = 1; seed <= 8; seed++) {
        wf_text nodes = {0};
        write_random_graph(&nodes, seed);
        test_model models[2];
        weft_call *calls[2];
        for (size_t m = 0; m < 2; m++) {
            models[m] = test_model_open(nodes.bytes, (test_machine){.threads = m ? 4 : 1});
            // Fetching more keeps other values apart, so the two also share storage differently.
            calls[m] = test_model_prepare(
                &models[m], NULL, m ? NAMES("y", "step") : NAMES("y", "step", "n20", "n40", "n50"));
            for (int step = 0; step < 3; step++)
                CHECK_OK(weft_call_run(calls[m], NULL, NULL));
        }
        CHECK(test_same_bits(weft_call_result(calls[0], 0), weft_call_result(calls[1], 0)));
        test_model_close(&models[0]);
        test_model_close(&models[1]);
        wf_text_free(&nodes);
    }
}
