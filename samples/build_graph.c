// Builds a click model in code, trains it on rows in memory, and writes its graph file:
//
//   build_graph graph.json
//
// This file is both C99 and C++.
#include <stdio.h>
#include <stdlib.h>

#include "weft.h"

enum { STEPS = 400, ROWS = 64, USERS = 30, ADS = 20 };

static void check(weft_error *error) {
    if (error) {
        (void)fprintf(stderr, "build_graph: %s\n", weft_error_message(error));
        weft_error_free(error);
        exit(EXIT_FAILURE);
    }
}

// ---- The model

static const char *add_input(weft_builder *b, const char *name, const char *dtype,
                             const int64_t *shape, size_t rank) {
    const char *input = weft_builder_add(b, name, "placeholder", NULL);
    weft_builder_set_string(b, input, "dtype", dtype);
    weft_builder_set_ints(b, input, "shape", shape, rank);
    return input;
}

// Adds an input of ids and a table for them. Returns the node that gives their vectors.
static const char *add_field(weft_builder *b, const char *field) {
    const int64_t shape[] = {-1};
    const char *ids = add_input(b, field, "id", shape, 1);

    char name[64];
    (void)snprintf(name, sizeof name, "%s/table", field);
    const char *table = weft_builder_add(b, name, "embedding_table", NULL);
    weft_builder_set_int(b, table, "dim", 8);
    weft_builder_set_string(b, table, "init.type", "normal");
    weft_builder_set_float(b, table, "init.stddev", 0.1F);

    (void)snprintf(name, sizeof name, "%s/vector", field);
    return weft_builder_add(b, name, "embedding", table, ids, NULL);
}

static weft_graph *build_model(void) {
    weft_builder *b = NULL;
    check(weft_builder_create(NULL, &b));

    const int64_t column[] = {-1, 1};
    const char *clicked = add_input(b, "clicked", "float32", column, 2);
    const char *user = add_field(b, "user");
    const char *ad = add_field(b, "ad");

    const char *both = weft_builder_add(b, "both", "concat", user, ad, NULL);
    const char *hidden = weft_builder_add(b, "hidden", "dense", both, NULL);
    weft_builder_set_int(b, hidden, "units", 16);
    weft_builder_set_string(b, hidden, "activation", "relu");
    const char *logit = weft_builder_add(b, "logit", "dense", hidden, NULL);
    weft_builder_set_int(b, logit, "units", 1);

    const char *click = weft_builder_add(b, "click", "sigmoid", logit, NULL);
    const char *loss = weft_builder_add(b, "loss", "sigmoid_cross_entropy", logit, clicked, NULL);
    const char *step = weft_builder_add(b, "step", "adam", loss, NULL);
    weft_builder_set_float(b, step, "learning_rate", 0.01F);

    weft_builder_collect(b, "train", step);
    weft_builder_collect(b, "metrics", loss);
    weft_builder_collect(b, "predict", click);

    // A mistake in any call above is reported here.
    weft_graph *graph = NULL;
    check(weft_builder_finish(b, NULL, &graph));
    weft_builder_free(b);
    return graph;
}

// ---- Training

typedef struct {
    uint64_t users[ROWS], ads[ROWS];
    float clicked[ROWS];
} batch;

// There are three kinds of users, and each clicks on its own kind of ad.
static void fill(batch *rows, uint64_t *random) {
    for (int row = 0; row < ROWS; row++) {
        *random = *random * 6364136223846793005U + 1442695040888963407U;
        rows->users[row] = (*random >> 48) % USERS;
        rows->ads[row] = (*random >> 32 & 0xFFFF) % ADS;
        rows->clicked[row] = rows->users[row] % 3 == rows->ads[row] % 3 ? 1 : 0;
    }
}

static void train(weft_session *session) {
    const char *feeds[] = {"user", "ad", "clicked"}, *fetches[] = {"loss", "step"};
    weft_context *context = NULL;
    weft_call *call = NULL;
    check(weft_context_create(session, NULL, &context));
    check(weft_call_prepare(context, feeds, 3, fetches, 2, &call));

    batch rows;
    const weft_value values[] = {
        {{WEFT_DENSE, WEFT_ID, 1, {ROWS}}, rows.users, NULL, NULL, NULL},
        {{WEFT_DENSE, WEFT_ID, 1, {ROWS}}, rows.ads, NULL, NULL, NULL},
        {{WEFT_DENSE, WEFT_FLOAT32, 2, {ROWS, 1}}, rows.clicked, NULL, NULL, NULL},
    };
    uint64_t random = 1;
    for (int step = 0; step <= STEPS; step++) {
        fill(&rows, &random);
        check(weft_call_run(call, values, NULL));
        if (step % 100 == 0)
            printf("step %d: loss %.4f\n", step, *(const float *)weft_call_result(call, 0)->data);
    }
    weft_context_free(context);
}

static void write_graph(const weft_graph *graph, const char *path) {
    char *json = NULL;
    check(weft_graph_to_json(graph, &json));
    FILE *file = fopen(path, "w");
    if (!file || fputs(json, file) == EOF || fclose(file) != 0)
        check(weft_error_create(WEFT_IO_FAILED, "cannot write %s", path));
    weft_text_free(json);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fputs("usage: build_graph GRAPH_TO_WRITE\n", stderr);
        return 2;
    }
    weft_graph *graph = build_model();
    weft_session *session = NULL;
    check(weft_session_create(graph, NULL, &session));
    train(session);
    write_graph(graph, argv[1]);
    weft_session_free(session);
    weft_graph_free(graph);
    return EXIT_SUCCESS;
}
