// What the tests of tables, vocabularies and feature ops share.
#ifndef WF_TESTS_FEATURES_FEATURES_H
#define WF_TESTS_FEATURES_FEATURES_H

#include "tests/engine/engine.h"

#define CONSTANT(name, dtype, value)                                                               \
    NODE(name, "constant", "", ", 'dtype': '" dtype "', 'value': " value)
#define BAGS(name, dtype, more) NODE(name, "sparse_constant", "", ", 'dtype': '" dtype "'" more)

// Loads the nodes, starts a session and fetches y into engine_result. Any of these may fail.
weft_error *features_try(const char *nodes);

// `want` is written with ' in place of ".
void features_check_result(const char *file, int line, const char *want);
#define CHECK_RESULT(call, want) (CHECK_OK(call), features_check_result(__FILE__, __LINE__, want))
#define CHECK_Y(nodes, want) CHECK_RESULT(features_try(nodes), want)
#define CHECK_RUN(model, want, ...) CHECK_RESULT(engine_run(model, NULL, NAMES(__VA_ARGS__)), want)

test_model features_open(const char *nodes);
// Saves the model, closes it, and opens what was saved.
void features_reload(test_model *model);

#endif
