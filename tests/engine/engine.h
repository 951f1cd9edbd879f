// Running the engine's tests' graphs. JSON is written with ' in place of ", as in tests/ops.
#ifndef WF_TESTS_ENGINE_ENGINE_H
#define WF_TESTS_ENGINE_ENGINE_H

#include "backends/cpu/table.h"
#include "graph/graph.h"
#include "tests/ops/model.h"

// Swaps the quotes. The result is for free.
char *engine_json(const char *text);

// Loads `nodes` with the built-in ops, and `more` if it is not NULL.
wf_graph *engine_graph(const char *nodes, const wf_op *const *more);

// Runs once. `feeds` are pairs of a name and JSON, or NULL. The first fetch's JSON, which is cut if
// it is long, stays in `engine_result` until the next run.
weft_error *engine_run(const test_model *model, const char *const *feeds,
                       const char *const *fetches);
extern char engine_result[1 << 16];

#define CHECK_FETCH(model, fetch, want)                                                            \
    do {                                                                                           \
        CHECK_OK(engine_run(model, NULL, NAMES(fetch)));                                           \
        CHECK_TEXT(engine_result, want);                                                           \
    } while (0)

// Opens a model folder or a graph file, with a context.
test_model engine_open(const char *path, const weft_session_options *options);

// The rows of the embedding_table of that name.
const wf_table *engine_table(const test_model *model, const char *name);

#endif
