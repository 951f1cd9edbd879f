#include "tests/faults/bench.h"

#include <stdio.h>

static void train_for(weft_session *session, const sample *chosen, int64_t steps) {
    weft_context *context = NULL;
    weft_context_options reading = {sizeof reading, .pipe_command = chosen->pipe_command,
                                    .max_bad_rows = 1};
    CHECK_OK(weft_context_create(session, &reading, &context));
    CHECK_OK(
        weft_train(context, &(weft_loop_options){sizeof(weft_loop_options), .steps = steps}, NULL));
    weft_context_free(context);
}

static bench set_up(const sample *chosen) {
    bench b = {chosen, {sizeof b.setup, .threads = 1}, NULL, NULL};
    sample_write(chosen);
    CHECK_OK(weft_graph_load("graph.json", NULL, &b.graph));
    CHECK_OK(weft_session_create(b.graph, &b.setup, &b.trained));
    b.setup = (weft_session_options){sizeof b.setup, .share_threads_with = b.trained};
    train_for(b.trained, chosen, 0);
    weft_save_options form = {sizeof form, .for_serving = true, .precision = WEFT_INT8,
                              .delta = true};
    CHECK_OK(weft_session_save(b.trained, "export", &form));
    CHECK_OK(weft_session_save(b.trained, "amended", &form));
    train_for(b.trained, chosen, 1);
    CHECK_OK(weft_session_save(b.trained, "amended", &form));
    CHECK_OK(weft_session_save(b.trained, "model", NULL));
    return b;
}

void sweep_sample(const sample *chosen, const journey *ways) {
    bench b = set_up(chosen);
    for (; ways->name; ways++) {
        wf_phrase name;
        (void)snprintf(name.text, sizeof name.text, "%s, %s", chosen->name, ways->name);
        sweep(MEMORY_FAULT, &(journey){.name = name.text, .make = ways->make, .given = &b});
    }
    weft_session_free(b.trained);
    weft_graph_free(b.graph);
}

// The manifest has the checksum of every file.
void note_state(trip *t) {
    CHECK_OK(weft_session_save(t->session, "noted", NULL));
    trip_note_file(t, "noted/manifest.json");
}
