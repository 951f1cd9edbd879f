#include "tests/engine/random_graph.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"

enum { NODES = 28, GIVEN = 2, FETCHED = 3 };

// ---- The graph

typedef struct {
    const char *op, *attributes;
    size_t inputs;
} recipe;

static const recipe recipes[] = {
    {"add", "", 3},
    {"sub", "", 2},
    {"mul", "", 2},
    {"tanh", "", 1},
    {"softmax", "", 1},
    {"flatten", "", 1},
    {"gate", "", 1},
    {"dense", ", 'units': 32, 'activation': 'tanh'", 1},
    {"reduce_mean", ", 'axis': 0, 'keep_dims': true", 1}, // Its one row makes for cheap readers.
};

static size_t below(uint64_t *random, size_t limit) {
    return (size_t)(test_uniform(random) * (double)limit);
}

static void write_node(wf_text *text, uint64_t *random, size_t index, size_t numa_nodes) {
    static const recipe gate = {"gate", "", 1};
    const recipe *chosen = index % 8 == 0 ? &gate : &recipes[below(random, WF_COUNT(recipes))];
    wf_text_format(text, "{'name': 'n%zu', 'op': '%s'%s, 'inputs': [", index, chosen->op,
                   chosen->attributes);
    for (size_t i = 0; i < chosen->inputs; i++)
        wf_text_format(text, "%s'n%zu'", i ? ", " : "", below(random, index));
    wf_text_append(text, "]");
    size_t unit = below(random, 4 * WF_MAX(numa_nodes, 1));
    if (unit < numa_nodes)
        wf_text_format(text, ", 'device': 'cpu:%zu'", unit);
    wf_text_append(text, "},");
}

// For wf_free. The loss reads every other node, so the rest may be fused, or share buffers.
static char *write_graph(uint64_t seed, size_t numa_nodes) {
    wf_text text = {0};
    // clang-format off
    wf_text_append(&text,
        INPUT("n0", "[-1, 32]") NODE("ids", "placeholder", "", ", 'shape': [-1], 'dtype': 'id'")
        NODE("t", "embedding_table", "", ", 'dim': 32") NODE("n1", "embedding", "'t', 'ids'", ""));
    // clang-format on
    for (size_t i = GIVEN; i < NODES; i++)
        write_node(&text, &seed, i, numa_nodes);
    wf_text_append(&text, "{'name': 'sum', 'op': 'add', 'inputs': ['n1'");
    for (size_t i = GIVEN; i < NODES; i += 2)
        wf_text_format(&text, ", 'n%zu'", i);
    wf_text_append(&text, "]}," NODE("loss", "square", "'sum'", "")
                              Y("adagrad", "'loss'", ", 'learning_rate': 0.05"));
    char *nodes = NULL;
    CHECK_OK(wf_text_finish(&text, &nodes));
    return nodes;
}

// ---- Gates

static weft_error *meet_fault(random_model *self) {
    bool is_due = ++self->calls == self->faulty_call;
    if (self->fault == FAULT_CANCEL && is_due)
        weft_context_cancel(self->model.context);
    bool fails = self->fault == FAULT_FAIL_ALL || (self->fault == FAULT_FAIL && is_due);
    return fails ? weft_error_create(WEFT_UNAVAILABLE, "the gate is shut") : NULL;
}

static weft_error *pass_input(weft_invocation *call) {
    WF_TRY(meet_fault(weft_invocation_user(call)));
    return weft_invocation_set_output(call, 0, weft_invocation_input(call, 0));
}

static weft_error *pass_gradient(weft_invocation *call) {
    WF_TRY(meet_fault(weft_invocation_user(call)));
    return weft_invocation_set_output(call, 0, weft_invocation_upstream(call));
}

static weft_graph *load_graph(random_model *self, uint64_t seed, size_t numa_nodes) {
    weft_op_definition gate = {
        sizeof gate, "gate", "", NAMES("x"), .run = pass_input, .gradient = pass_gradient,
        .user = self};
    weft_registry *registry = NULL;
    weft_graph *graph = NULL;
    CHECK_OK(weft_registry_create(&registry));
    CHECK_OK(weft_registry_add_op(registry, &gate));
    char *nodes = write_graph(seed, numa_nodes);
    CHECK_OK(test_model_parse_with(registry, nodes, &graph));
    wf_free(nodes);
    weft_registry_free(registry);
    return graph;
}

// ---- Running

void random_model_open(random_model *self, uint64_t seed, random_machine machine) {
    char topology[32];
    (void)snprintf(topology, sizeof topology, "numa:%zu core:2 pu:1", machine.numa_nodes);
    weft_session_options options = {.size = sizeof options,
                                    .threads = machine.threads,
                                    .share_threads_with = machine.pool_owner,
                                    .seed = seed,
                                    .topology = machine.numa_nodes ? topology : NULL};
    *self = (random_model){0};
    weft_graph *graph = load_graph(self, seed, machine.numa_nodes);
    CHECK_OK(weft_session_create(graph, &options, &self->model.session));
    weft_graph_free(graph);
    CHECK_OK(weft_context_create(self->model.session, NULL, &self->model.context));
    self->call =
        test_model_prepare(&self->model, NAMES("n0", "ids"), NAMES("n13", "n27", "loss", "y"));
}

void random_model_close(random_model *self) {
    test_model_close(&self->model);
}

weft_error *random_model_step(random_model *self) {
    float x[RANDOM_ROWS * RANDOM_WIDTH];
    uint64_t ids[RANDOM_ROWS];
    uint64_t random = (uint64_t)weft_session_step(self->model.session);
    for (size_t i = 0; i < WF_COUNT(x); i++)
        x[i] = (float)test_uniform(&random) - 0.5F;
    for (size_t i = 0; i < WF_COUNT(ids); i++)
        ids[i] = below(&random, RANDOM_ROWS);
    weft_value feeds[] = {{{WEFT_DENSE, WEFT_FLOAT32, 2, {RANDOM_ROWS, RANDOM_WIDTH}}, .data = x},
                          {{WEFT_DENSE, WEFT_ID, 1, {RANDOM_ROWS}}, .data = ids}};
    self->calls = 0;
    WF_TRY(weft_call_run(self->call, feeds, NULL));
    for (size_t i = 0; i < FETCHED; i++) {
        const weft_value *value = weft_call_result(self->call, i);
        self->hash = wf_hash_bytes(value->data, test_element_count(&value->type) * sizeof(float),
                                   self->hash);
    }
    return NULL;
}
