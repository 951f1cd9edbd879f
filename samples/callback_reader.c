// Trains a click model on batches that a C function makes, on a thread of its own.
#include <stdio.h>
#include <stdlib.h>

#include "weft.h"

enum { BATCHES = 200, ROWS = 64, MOST_TAGS = 3 };

static const char model[] =
    "{\"weft\": 1, \"nodes\": ["
    "  {\"name\": \"log\", \"op\": \"callback\", \"function\": \"next_clicks\", \"prefetch\": 4,"
    "   \"outputs\": [{\"name\": \"tags\", \"dtype\": \"id\", \"shape\": [-1], \"sparse\": true},"
    "                 {\"name\": \"label\", \"shape\": [-1, 1]}]},"
    "  {\"name\": \"weights\", \"op\": \"embedding_table\", \"dim\": 1},"
    "  {\"name\": \"logit\", \"op\": \"embedding\", \"inputs\": [\"weights\", \"log:tags\"]},"
    "  {\"name\": \"loss\", \"op\": \"sigmoid_cross_entropy\","
    "   \"inputs\": [\"logit\", \"log:label\"]},"
    "  {\"name\": \"auc\", \"op\": \"auc\", \"inputs\": [\"logit\", \"log:label\"]},"
    "  {\"name\": \"step\", \"op\": \"adagrad\", \"inputs\": [\"loss\"], \"learning_rate\": 0.3}],"
    " \"collections\": {\"train\": [\"step\"], \"metrics\": [\"loss\", \"auc\"]}}";

// Each context reads from the start, so it has one of these, zeroed.
typedef struct {
    int batches;
    uint64_t random;
} cursor;

static uint64_t draw(cursor *at, uint64_t limit) {
    at->random = at->random * 6364136223846793005U + 1442695040888963407U;
    return (at->random >> 33) % limit;
}

// Stands in for a queue or a database. Rows that have a tag below 20 are clicked.
static weft_error *next_clicks(weft_invocation *call) {
    cursor *at = weft_invocation_state(call);
    if (at->batches++ == BATCHES)
        return weft_error_create(WEFT_END_OF_DATA, "the log has ended");

    uint64_t ids[ROWS * MOST_TAGS];
    int32_t offsets[ROWS + 1] = {0};
    float clicked[ROWS] = {0};
    for (int row = 0; row < ROWS; row++) {
        offsets[row + 1] = offsets[row] + 1 + (int32_t)draw(at, MOST_TAGS);
        for (int32_t i = offsets[row]; i < offsets[row + 1]; i++) {
            ids[i] = draw(at, 100);
            if (ids[i] < 20)
                clicked[row] = 1;
        }
    }
    weft_value tags = {.type = {WEFT_SPARSE, WEFT_ID, 1, {ROWS}}, .data = ids, .offsets = offsets};
    weft_value label = {.type = {WEFT_DENSE, WEFT_FLOAT32, 2, {ROWS, 1}}, .data = clicked};
    weft_error *error = weft_invocation_set_output(call, 0, &tags);
    return error ? error : weft_invocation_set_output(call, 1, &label);
}

static void check(weft_error *error) {
    if (error) {
        (void)fprintf(stderr, "callback_reader: %s\n", weft_error_message(error));
        weft_error_free(error);
        exit(EXIT_FAILURE);
    }
}

int main(void) {
    weft_function_definition reader = {.size = sizeof reader,
                                       .name = "next_clicks",
                                       .run = next_clicks,
                                       .state_size = sizeof(cursor)};
    weft_graph_options options = {.size = sizeof options};
    check(weft_registry_create(&options.registry));
    check(weft_registry_add_function(options.registry, &reader));

    weft_graph *graph = NULL;
    weft_session *session = NULL;
    weft_context *context = NULL;
    const weft_report *report = NULL;
    check(weft_graph_parse(model, &options, &graph));
    check(weft_session_create(graph, NULL, &session));
    check(weft_context_create(session, NULL, &context));
    check(weft_train(context, NULL, &report));

    printf("rows %lld\n", (long long)report->rows);
    for (size_t i = 0; i < report->metric_count; i++)
        printf("%s %.4f\n", report->metric_names[i], report->metric_values[i]);

    weft_context_free(context);
    weft_session_free(session);
    weft_graph_free(graph);
    weft_registry_free(options.registry);
    return EXIT_SUCCESS;
}
