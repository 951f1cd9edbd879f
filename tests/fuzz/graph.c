// The input is a bundle of a graph and the files that it reads.
#include <string.h>

#include "tests/fuzz/bundle.h"
#include "tests/fuzz/exercise.h"

static wf_error *check_round_trip(const weft_graph *graph) {
    char *first = NULL;
    char *second = NULL;
    weft_graph *again = NULL;
    wf_error *error = weft_graph_to_json(graph, &first);
    if (!error)
        error = weft_graph_parse(first, NULL, &again);
    if (!error)
        error = weft_graph_to_json(again, &second);
    if (!error && strcmp(first, second) != 0)
        fuzz_fail("a graph was written as\n%s\nand then as\n%s", first, second);
    weft_text_free(first);
    weft_text_free(second);
    weft_graph_free(again);
    return fuzz_must(error, "load a graph as it was written");
}

static void describe(const weft_graph *graph) {
    char *dot = NULL;
    char *plan = NULL;
    weft_plan_options options = {.size = sizeof options, .topology = "numa:2 core:2 pu:1"};
    wf_error_free(fuzz_must(weft_graph_to_dot(graph, NULL, &dot), "draw a graph"));
    wf_error_free(weft_graph_describe_plan(graph, &options, &plan));
    weft_text_free(dot);
    weft_text_free(plan);
}

// A save may be refused, but one that succeeds must open.
static wf_error *save_and_open(weft_session *session, const char *data, bool for_serving) {
    weft_save_options save = {
        .size = sizeof save, .for_serving = for_serving, .precision = WEFT_FP32};
    WF_TRY(weft_session_save(session, "model", &save));
    weft_session_options options = fuzz_session_options();
    options.read_only = for_serving;
    weft_session *opened = NULL;
    WF_TRY(fuzz_must(weft_session_open("model", &options, &opened), "open a saved model"));
    wf_error_free(exercise_runs(opened, data, !for_serving));
    weft_session_free(opened);
    return NULL;
}

// Each of these costs as much as a run, so an input gets one, by its size.
typedef enum { ROUND_TRIP, DESCRIBE, CHECKPOINT, EXPORT, EXTRAS } extra;

static wf_error *use_graph(const weft_graph *graph, const char *data, extra chosen) {
    if (chosen == ROUND_TRIP)
        WF_TRY(check_round_trip(graph));
    if (chosen == DESCRIBE)
        describe(graph);
    WF_TRY(exercise_check_size(graph));
    weft_session_options options = fuzz_session_options();
    weft_session *session = NULL;
    WF_TRY(weft_session_create(graph, &options, &session));
    wf_error *error = exercise_runs(session, "", true);
    if (!error && chosen >= CHECKPOINT)
        wf_error_free(save_and_open(session, data, chosen == EXPORT));
    weft_session_free(session);
    return error;
}

wf_error *fuzz_graph(const char *name, weft_string input) {
    bundle_part part = bundle_first(input);
    fuzz_write_file(name, part.bytes);
    while (bundle_next(&part))
        bundle_write(&part);
    weft_graph *graph = NULL;
    WF_TRY(weft_graph_load(name, NULL, &graph));
    wf_error *error = use_graph(graph, bundle_first_file(input).name, (extra)(input.size % EXTRAS));
    weft_graph_free(graph);
    return error;
}
