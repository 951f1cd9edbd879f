// Small graphs for the ops' tests, run through the public API. Any failure ends the test.
//
// JSON is written with ' in place of ", and a graph is just the text of its nodes.
#ifndef WF_TESTS_OPS_MODEL_H
#define WF_TESTS_OPS_MODEL_H

#include "api/weft.h"
#include "tests/test.h"

enum { TEST_MOST_NAMES = 12 };

// A list that ends with NULL.
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

// A node's text, such as NODE("h", "concat", "'a', 'b'", ", 'axis': 0"). Y gives the last node, y.
#define NODE(name, op, inputs, more)                                                               \
    "{'name': '" name "', 'op': '" op "', 'inputs': [" inputs "]" more "},"
#define INPUT(name, shape) NODE(name, "placeholder", "", ", 'shape': " shape)
#define Y(op, inputs, more) "{'name': 'y', 'op': '" op "', 'inputs': [" inputs "]" more "}"

typedef struct {
    const char *kernels;     // NULL for the fastest
    size_t threads;          // 0 for one
    weft_registry *registry; // NULL for that of test_model_parse
    bool on_gpu; // Every call must then have its dense ops there, but for those that model.c lists.
} test_machine;

typedef struct {
    weft_session *session;
    weft_context *context;
    bool on_gpu;
} test_model;

// Callbacks may name the function "echo", which returns its input.
weft_error *test_model_parse(const char *nodes, weft_graph **graph);
weft_error *test_model_parse_with(weft_registry *registry, const char *nodes, weft_graph **graph);
test_model test_model_open(const char *nodes, test_machine machine);
void test_model_close(test_model *model);
// `feeds` may be NULL.
weft_call *test_model_prepare(const test_model *model, const char *const *feeds,
                              const char *const *fetches);

// Runs once, on feeds that are pairs of a name and JSON, and may be NULL. The text of the result
// is for weft_text_free.
weft_error *test_model_run_json(const char *nodes, const char *const *feeds, const char *fetch,
                                char **result);
weft_error *test_machine_run_json(test_machine machine, const char *nodes, const char *const *feeds,
                                  const char *fetch, char **result);

size_t test_element_count(const weft_type *type);
// Whether two dense values of 4-byte elements have one shape and the same bits.
bool test_same_bits(const weft_value *a, const weft_value *b);
// Whether their floats differ by at most 2e-5 of the largest that is wanted, since sums cancel.
bool test_is_close(const weft_value *got, const weft_value *want);

// Uniform in [0, 1). `state` starts as any seed.
double test_uniform(uint64_t *state);

#endif
