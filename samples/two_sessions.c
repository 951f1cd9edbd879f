// Trains one model that is split between two sessions, as it might be between two machines:
//
//   two_sessions
//
// A model server owns a sub-network, and knows nothing of the loss. The main model is fed the
// server's output, and hands back the gradient by it, from which the server trains. Beside them the
// same model trains as a single graph, and each line shows both losses.
#include <stdio.h>
#include <stdlib.h>

#include "weft.h"

enum { STEPS = 300, BATCH = 64, ITEMS = 50 };

// Starting weights depend on the nodes' names, so they are the same whichever graph holds them.
#define TOWER                                                                                      \
    "{\"name\": \"item\", \"op\": \"placeholder\", \"dtype\": \"id\", \"shape\": [-1]},"           \
    "{\"name\": \"items\", \"op\": \"embedding_table\", \"dim\": 8},"                              \
    "{\"name\": \"rows\", \"op\": \"embedding\", \"inputs\": [\"items\", \"item\"]},"              \
    "{\"name\": \"vector\", \"op\": \"dense\", \"inputs\": [\"rows\"], \"units\": 4,"              \
    " \"activation\": \"tanh\"},"
#define HEAD                                                                                       \
    "{\"name\": \"label\", \"op\": \"placeholder\", \"shape\": [-1, 1]},"                          \
    "{\"name\": \"logit\", \"op\": \"dense\", \"inputs\": [\"vector\"], \"units\": 1},"            \
    "{\"name\": \"loss\", \"op\": \"sigmoid_cross_entropy\", \"inputs\": [\"logit\", \"label\"]},"
#define VECTOR_FED_AS(name) "{\"name\": \"" name "\", \"op\": \"placeholder\", \"shape\": [-1, 4]},"
#define GRADIENT "{\"name\": \"back\", \"op\": \"gradient\", \"inputs\": [\"loss\", \"vector\"]},"
#define GRAPH(nodes, step_inputs)                                                                  \
    "{\"weft\": 1, \"nodes\": [" nodes "{\"name\": \"step\", \"op\": \"adam\", "                   \
    "\"learning_rate\": 0.01, \"inputs\": [" step_inputs "]}]}"

static const char server_graph[] =
    GRAPH(TOWER VECTOR_FED_AS("upstream"), "\"vector\", \"upstream\"");
static const char main_graph[] = GRAPH(VECTOR_FED_AS("vector") HEAD GRADIENT, "\"loss\"");
static const char whole_graph[] = GRAPH(TOWER HEAD, "\"loss\"");

// Expands to a list of names and its length.
#define NAMES(...)                                                                                 \
    (const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)

static void check(weft_error *error) {
    if (error) {
        (void)fprintf(stderr, "two_sessions: %s\n", weft_error_message(error));
        weft_error_free(error);
        exit(EXIT_FAILURE);
    }
}

typedef struct {
    weft_session *session;
    weft_context *context;
} model;

static model open_model(const char *json) {
    weft_graph *graph = NULL;
    model m = {0};
    check(weft_graph_parse(json, NULL, &graph));
    check(weft_session_create(graph, NULL, &m.session));
    check(weft_context_create(m.session, NULL, &m.context));
    weft_graph_free(graph);
    return m;
}

static void close_model(model m) {
    weft_context_free(m.context);
    weft_session_free(m.session);
}

static float loss_of(const weft_call *call) {
    return *(const float *)weft_call_result(call, 0)->data;
}

static void train(model server, model head, model whole) {
    weft_call *forward = NULL, *backward = NULL, *head_step = NULL, *whole_step = NULL;
    check(weft_call_prepare(server.context, NAMES("item"), NAMES("vector"), &forward));
    check(weft_call_prepare(server.context, NAMES("item", "upstream"), NAMES("step"), &backward));
    check(weft_call_prepare(head.context, NAMES("vector", "label"), NAMES("loss", "back", "step"),
                            &head_step));
    check(weft_call_prepare(whole.context, NAMES("item", "label"), NAMES("loss", "step"),
                            &whole_step));

    uint64_t ids[BATCH];
    float clicks[BATCH];
    weft_value item = {.type = {.dtype = WEFT_ID, .rank = 1, .shape = {BATCH}}, .data = ids};
    weft_value label = {.type = {.rank = 2, .shape = {BATCH, 1}}, .data = clicks};
    for (int step = 0; step <= STEPS; step++) {
        for (int row = 0; row < BATCH; row++) { // Every third item is clicked.
            ids[row] = (uint64_t)((step * BATCH + row) % ITEMS);
            clicks[row] = ids[row] % 3 == 0 ? 1.0F : 0.0F;
        }
        check(weft_call_run(forward, &item, NULL));
        check(weft_call_run(head_step, (weft_value[]){*weft_call_result(forward, 0), label}, NULL));
        check(weft_call_run(backward, (weft_value[]){item, *weft_call_result(head_step, 1)}, NULL));

        check(weft_call_run(whole_step, (weft_value[]){item, label}, NULL));
        if (step % 50 == 0)
            printf("step %d: two sessions %.6g, one graph %.6g\n", step, loss_of(head_step),
                   loss_of(whole_step));
    }
}

int main(void) {
    model server = open_model(server_graph);
    model head = open_model(main_graph);
    model whole = open_model(whole_graph);
    train(server, head, whole);
    close_model(server);
    close_model(head);
    close_model(whole);
    return EXIT_SUCCESS;
}
