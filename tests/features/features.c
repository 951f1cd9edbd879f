#include "tests/features/features.h"

#include <stdlib.h>

weft_error *features_try(const char *nodes) {
    weft_graph *graph = NULL;
    test_model model = {0};
    weft_session_options options = {.size = sizeof options, .threads = 1};
    weft_error *error = test_model_parse(nodes, &graph);
    if (!error)
        error = weft_session_create(graph, &options, &model.session);
    if (!error)
        error = weft_context_create(model.session, NULL, &model.context);
    if (!error)
        error = engine_run(&model, NULL, NAMES("y"));
    test_model_close(&model);
    weft_graph_free(graph);
    return error;
}

void features_check_result(const char *file, int line, const char *want) {
    char *json = engine_json(want);
    test_check_text(file, line, engine_result, json);
    free(json);
}

test_model features_open(const char *nodes) {
    return test_model_open(nodes, (test_machine){.threads = 2});
}

void features_reload(test_model *model) {
    CHECK_OK(weft_session_save(model->session, "model", NULL));
    test_model_close(model);
    *model = engine_open("model", NULL);
}
