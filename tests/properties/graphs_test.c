// What must hold for any graph, tried on random ones.
#include <inttypes.h>
#include <string.h>

#include "api/call.h"
#include "base/hash.h"
#include "tests/properties/draw.h"
#include "tests/properties/layers.h"

enum { MOST_ROWS = 41, STEPS = 3 };

// ---- Plans without fusions. The linker sends the planner's call here (see sources.am).

static bool leaves_plans_alone;

void real_optimize(wf_builder *builder) __asm__("__real_wf_optimize");
void optional_optimize(wf_builder *builder) __asm__("__wrap_wf_optimize");
void optional_optimize(wf_builder *builder) {
    if (!leaves_plans_alone)
        real_optimize(builder);
    else if (!builder->error)
        wf_program_prune(builder->program);
}

// ---- Running

typedef struct {
    float x[MOST_ROWS][LAYERS_WIDTH];
    uint64_t ids[MOST_ROWS];
} batch;

static batch draw_batch(uint64_t *random) {
    batch b;
    for (size_t row = 0; row < MOST_ROWS; row++) {
        b.ids[row] = draw_below(random, MOST_ROWS);
        for (size_t i = 0; i < LAYERS_WIDTH; i++)
            b.x[row][i] = (float)test_uniform(random) - 0.5F;
    }
    return b;
}

static void run_rows(weft_call *call, const batch *b, size_t first, size_t count) {
    weft_value feeds[] = {
        {{WEFT_DENSE, WEFT_FLOAT32, 2, {(int64_t)count, LAYERS_WIDTH}}, .data = b->x[first]},
        {{WEFT_DENSE, WEFT_ID, 1, {(int64_t)count}}, .data = b->ids + first}};
    CHECK_OK(weft_call_run(call, feeds, NULL));
}

static weft_graph *load_graph(uint64_t seed) {
    char *nodes = layers_write(seed);
    weft_graph *graph = NULL;
    CHECK_OK(test_model_parse(nodes, &graph));
    wf_free(nodes);
    return graph;
}

static test_model open_model(const weft_graph *graph) {
    test_model model = {0};
    weft_session_options options = {.size = sizeof options, .threads = 1, .topology = "pu:1"};
    CHECK_OK(weft_session_create(graph, &options, &model.session));
    CHECK_OK(weft_context_create(model.session, NULL, &model.context));
    return model;
}

static uint64_t hash_floats(const weft_value *value, uint64_t hash) {
    return wf_hash_bytes(value->data, weft_value_count(value) * sizeof(float), hash);
}

static uint64_t hash_weights(weft_session *session, uint64_t hash) {
    const weft_state_info *const *states = NULL;
    CHECK_OK(weft_session_list_states(session, &states));
    for (size_t i = 0; states[i]; i++) {
        weft_value *ids = NULL;
        weft_value *weights = NULL;
        if (states[i]->type.kind == WEFT_TABLE)
            CHECK_OK(weft_session_get_ids(session, states[i]->name, &ids));
        CHECK_OK(ids ? weft_session_get_rows(session, states[i]->name, ids, &weights, NULL)
                     : weft_session_get_variable(session, states[i]->name, &weights));
        hash = hash_floats(weights, hash);
        weft_value_free(ids);
        weft_value_free(weights);
    }
    weft_states_free(states);
    return hash;
}

typedef struct {
    uint64_t hash; // of the values, the gradients and the trained weights
    size_t planned_nodes, dissolved_concats;
} training;

static training train(const weft_graph *graph, uint64_t seed, bool fused) {
    test_model model = open_model(graph);
    const char *const fetches[] = {"y", "score", "inner", "by_x", "by_inner"};
    const char *const feeds[] = {"x", "ids"};
    weft_call *call = NULL;
    leaves_plans_alone = !fused;
    weft_error *error =
        weft_call_prepare(model.context, feeds, 2, fetches, WF_COUNT(fetches), &call);
    leaves_plans_alone = false;
    CHECK_OK(error);
    const wf_program *program = &call->bound->call.plan->program;
    training t = {.planned_nodes = program->node_count};
    for (size_t i = 0; i < program->node_count; i++)
        t.dissolved_concats += strcmp(program->nodes[i]->op->name, "concat_check") == 0;
    for (size_t step = 0; step < STEPS; step++) {
        batch b = draw_batch(&seed);
        run_rows(call, &b, 0, 1 + draw_below(&seed, MOST_ROWS));
        for (size_t i = 1; i < WF_COUNT(fetches); i++)
            t.hash = hash_floats(weft_call_result(call, i), t.hash);
    }
    t.hash = hash_weights(model.session, t.hash);
    test_model_close(&model);
    return t;
}

// ---- The properties

SERIAL_TEST(random_graphs_train_to_the_same_bits_without_any_fusion) {
    size_t dissolved = 0;
    for (uint64_t seed = 0; seed < draw_seed_count(50); seed++) {
        weft_graph *graph = load_graph(seed);
        training fused = train(graph, seed, true);
        training plain = train(graph, seed, false);
        weft_graph_free(graph);
        if (fused.hash != plain.hash)
            FAIL("fusing changes the results of seed %" PRIu64, seed);
        CHECK(fused.planned_nodes < plain.planned_nodes && plain.dissolved_concats == 0);
        dissolved += fused.dissolved_concats;
    }
    CHECK(dissolved >= 5);
}

SERIAL_TEST(random_graphs_are_written_and_loaded_without_change) {
    for (uint64_t seed = 0; seed < draw_seed_count(15); seed++) {
        weft_graph *graph = load_graph(seed);
        weft_graph *again = NULL;
        char *texts[2] = {NULL};
        CHECK_OK(weft_graph_to_json(graph, &texts[0]));
        CHECK_OK(weft_graph_parse(texts[0], NULL, &again));
        CHECK_OK(weft_graph_to_json(again, &texts[1]));
        CHECK_TEXT(texts[1], texts[0]);
        if (train(graph, seed, true).hash != train(again, seed, true).hash)
            FAIL("writing changes the results of seed %" PRIu64, seed);
        weft_text_free(texts[0]);
        weft_text_free(texts[1]);
        weft_graph_free(graph);
        weft_graph_free(again);
    }
}

SERIAL_TEST(random_graphs_score_a_row_alike_in_any_batch) {
    for (uint64_t seed = 0; seed < draw_seed_count(30); seed++) {
        weft_graph *graph = load_graph(seed);
        test_model model = open_model(graph);
        weft_graph_free(graph);
        weft_call *whole = test_model_prepare(&model, NAMES("x", "ids"), NAMES("score"));
        weft_call *piece = test_model_prepare(&model, NAMES("x", "ids"), NAMES("score"));
        uint64_t random = seed;
        batch b = draw_batch(&random);
        run_rows(whole, &b, 0, MOST_ROWS);
        const uint32_t *want = weft_call_result(whole, 0)->data;
        for (size_t first = 0, count = 0; first < MOST_ROWS; first += count) {
            count = 1 + draw_below(&random, MOST_ROWS - first);
            run_rows(piece, &b, first, count);
            if (memcmp(weft_call_result(piece, 0)->data, want + first, count * sizeof *want) != 0)
                FAIL("with seed %" PRIu64 ", %zu rows from %zu differ", seed, count, first);
        }
        test_model_close(&model);
    }
}
