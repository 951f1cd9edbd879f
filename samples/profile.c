// Profiles the training of a model whose inputs are mocks and a C function, and prints the result.
//
//   profile [PAGE.html]
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "weft.h"

enum { WARM_UP = 5, STEPS = 100, ROWS = 128, FETCH_NANOSECONDS = 2000000 };

static const char model[] =
    "{\"weft\": 1, \"nodes\": ["
    "  {\"name\": \"items\", \"op\": \"mock_sparse\", \"shape\": [128, 50000]},"
    "  {\"name\": \"numbers\", \"op\": \"mock_dense\", \"shape\": [128, 13], \"value\": 0.5},"
    "  {\"name\": \"labels\", \"op\": \"callback\", \"function\": \"fetch_labels\","
    "   \"prefetch\": 2, \"outputs\": [{\"name\": \"clicked\", \"shape\": [128, 1]}]},"
    "  {\"name\": \"table\", \"op\": \"embedding_table\", \"dim\": 16},"
    "  {\"name\": \"vectors\", \"op\": \"embedding\", \"inputs\": [\"table\", \"items\"]},"
    "  {\"name\": \"both\", \"op\": \"concat\", \"inputs\": [\"vectors\", \"numbers\"]},"
    "  {\"name\": \"logit\", \"op\": \"dense\", \"inputs\": [\"both\"], \"units\": 1},"
    "  {\"name\": \"loss\", \"op\": \"sigmoid_cross_entropy\","
    "   \"inputs\": [\"logit\", \"labels\"]},"
    "  {\"name\": \"step\", \"op\": \"adagrad\", \"inputs\": [\"loss\"], \"learning_rate\": 0.1}],"
    " \"collections\": {\"train\": [\"step\"]}}";

// Stands in for a slow database, which gives the profile something to find.
static weft_error *fetch_labels(weft_invocation *call) {
    nanosleep(&(struct timespec){.tv_nsec = FETCH_NANOSECONDS}, NULL);
    float clicked[ROWS];
    for (int row = 0; row < ROWS; row++)
        clicked[row] = (float)(row % 4 == 0);
    weft_value labels = {.type = {WEFT_DENSE, WEFT_FLOAT32, 2, {ROWS, 1}}, .data = clicked};
    return weft_invocation_set_output(call, 0, &labels);
}

static void check(weft_error *error) {
    if (error) {
        (void)fprintf(stderr, "profile: %s\n", weft_error_message(error));
        weft_error_free(error);
        exit(EXIT_FAILURE);
    }
}

// Gives the profile's JSON, from which every other form is made.
static char *profile_training(weft_session *session) {
    weft_context *context = NULL;
    weft_profile *profile = NULL;
    char *json = NULL;
    weft_profile_options recording = {.size = sizeof recording, .skip_steps = WARM_UP};
    weft_loop_options loop = {.size = sizeof loop, .steps = WARM_UP + STEPS};
    check(weft_context_create(session, NULL, &context));
    check(weft_profile_start(session, &recording, &profile));
    check(weft_train(context, &loop, NULL));
    check(weft_profile_stop(profile));
    check(weft_profile_to_json(profile, &json));
    weft_profile_free(profile);
    weft_context_free(context);
    return json;
}

static bool write_profile(const char *json, weft_profile_format format, FILE *file) {
    char *text = NULL;
    check(weft_profile_render(json, format, &text));
    bool is_written = fputs(text, file) >= 0;
    weft_text_free(text);
    return is_written;
}

static bool write_page(const char *json, const char *path) {
    FILE *file = fopen(path, "w");
    bool is_written = file && write_profile(json, WEFT_PROFILE_HTML, file);
    if (file && fclose(file) != 0)
        is_written = false;
    if (!is_written)
        perror(path);
    return is_written;
}

int main(int argc, char **argv) {
    weft_function_definition reader = {
        .size = sizeof reader, .name = "fetch_labels", .run = fetch_labels};
    weft_graph_options options = {.size = sizeof options};
    check(weft_registry_create(&options.registry));
    check(weft_registry_add_function(options.registry, &reader));

    weft_graph *graph = NULL;
    weft_session *session = NULL;
    check(weft_graph_parse(model, &options, &graph));
    check(weft_session_create(graph, NULL, &session));
    char *json = profile_training(session);
    bool is_done =
        write_profile(json, WEFT_PROFILE_TEXT, stdout) && (argc < 2 || write_page(json, argv[1]));

    weft_text_free(json);
    weft_session_free(session);
    weft_graph_free(graph);
    weft_registry_free(options.registry);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
