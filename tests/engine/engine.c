#include "tests/engine/engine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/internal.h"
#include "ops/table.h"

char engine_result[1 << 16];

char *engine_json(const char *text) {
    char *json = strdup(text);
    CHECK(json);
    for (char *quote = strchr(json, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    return json;
}

wf_graph *engine_graph(const char *nodes, const wf_op *const *more) {
    const wf_op *const *families[64] = {more};
    size_t count = more != NULL;
    for (wf_registry family = wf_builtin_ops; *family; family++)
        families[count++] = *family;
    char *text = NULL;
    CHECK(asprintf(&text, "{'weft': 1, 'nodes': [%s]}", nodes) > 0);
    char *json = engine_json(text);
    wf_graph *graph = NULL;
    CHECK_OK(wf_graph_parse(json, strlen(json),
                            &(wf_graph_source){.registry = families, .file = "graph"}, &graph));
    free(json);
    free(text);
    return graph;
}

static weft_error *run_prepared(weft_call *call, const weft_value *feeds) {
    char *json = NULL;
    WF_TRY(weft_call_run(call, feeds, NULL));
    CHECK_OK(weft_value_to_json(weft_call_result(call, 0), &json));
    (void)snprintf(engine_result, sizeof engine_result, "%s", json);
    weft_text_free(json);
    return NULL;
}

weft_error *engine_run(const test_model *model, const char *const *feeds,
                       const char *const *fetches) {
    const char *names[TEST_MOST_NAMES];
    weft_value *owned[TEST_MOST_NAMES];
    weft_value values[TEST_MOST_NAMES];
    size_t feed_count = 0;
    size_t fetch_count = 0;
    for (; feeds && feeds[2 * feed_count]; feed_count++) {
        weft_type type;
        names[feed_count] = feeds[2 * feed_count];
        CHECK_OK(weft_graph_type(weft_session_graph(model->session), names[feed_count], &type));
        char *json = engine_json(feeds[2 * feed_count + 1]);
        weft_error *unread = weft_value_from_json(json, &type, &owned[feed_count]);
        free(json);
        CHECK_OK(unread);
        values[feed_count] = *owned[feed_count];
    }
    while (fetches[fetch_count])
        fetch_count++;
    weft_call *call = NULL;
    weft_error *error =
        weft_call_prepare(model->context, names, feed_count, fetches, fetch_count, &call);
    if (!error)
        error = run_prepared(call, values);
    weft_call_free(call);
    while (feed_count)
        weft_value_free(owned[--feed_count]);
    return error;
}

test_model engine_open(const char *path, const weft_session_options *options) {
    test_model model = {0};
    CHECK_OK(weft_session_open(path, options, &model.session));
    CHECK_OK(weft_context_create(model.session, NULL, &model.context));
    return model;
}

const wf_table *engine_table(const test_model *model, const char *name) {
    const wf_session *session = (const wf_session *)model->session;
    for (size_t i = 0; i < session->graph->node_count; i++)
        if (strcmp(session->graph->nodes[i]->name, name) == 0)
            return &((const wf_embedding_table *)session->states[i])->rows.table;
    FAIL("there is no table %s", name);
}
