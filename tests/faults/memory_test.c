// Running out of memory, or of threads, at every point from loading a graph to serving its export.
#include <string.h>

#include "runtime/model/folder.h"
#include "tests/faults/bench.h"

static weft_error *open_context(trip *t, weft_context_options reading) {
    reading.size = sizeof reading;
    reading.pipe_command = ((const bench *)t->given)->sample->pipe_command;
    reading.max_bad_rows = reading.pipe_command != NULL;
    weft_context_free(t->context);
    t->context = NULL;
    return weft_context_create(t->session, &reading, &t->context);
}

// Fetches a collection, followed by `more` if that is not NULL.
static weft_error *prepare(trip *t, const char *collection, const char *more) {
    const char *fetches[TEST_MOST_NAMES];
    size_t count = 0;
    for (const char *const *name = NAMES(collection, more); *name; name++) {
        const char *const *listed = NULL;
        size_t size = 0;
        WF_TRY(weft_graph_collection(weft_session_graph(t->session), *name, &listed, &size));
        memcpy((void *)(fetches + count), (const void *)listed, size * sizeof *listed);
        count += size;
    }
    return weft_call_prepare(t->context, NULL, 0, fetches, count, &t->call);
}

static void note_results(trip *t) {
    for (size_t i = 0; weft_call_result(t->call, i); i++) {
        CHECK_OK(weft_value_to_json(weft_call_result(t->call, i), &t->text));
        trip_note_text(t);
    }
}

// ---- Journeys

static void load(trip *t) {
    weft_graph_options options = {sizeof options, .settings = NAMES("y.learning_rate=0.25"),
                                  .setting_count = 1};
    STEP("load", weft_graph_load("graph.json", &options, &t->graph));
    STEP("load", weft_graph_to_json(t->graph, &t->text));
    trip_note_text(t);
}

static weft_error *train_batch(trip *t, bool *ended) {
    if (t->failures == 2) {
        WF_TRY(open_context(t, (weft_context_options){.resume = true}));
        WF_TRY(prepare(t, "train", "metrics"));
    }
    return weft_call_run(t->call, NULL, ended);
}

static void train_in_context(trip *t) {
    STEP("start", open_context(t, (weft_context_options){0}));
    STEP("plan", prepare(t, "train", "metrics"));
    for (bool ended = false; !ended;)
        STEP("train", train_batch(t, &ended));
}

static void train(trip *t) {
    const bench *b = t->given;
    STEP("start", weft_session_create(b->graph, &b->setup, &t->session));
    train_in_context(t);
    note_state(t);
}

static void train_on_two_homes(trip *t) {
    const bench *b = t->given;
    weft_session_options setup = {sizeof setup, .threads = 2, .topology = "numa:2 core:1 pu:1"};
    STEP("start", weft_session_create(b->graph, &setup, &t->session));
    train_in_context(t);
    note_state(t);
}

// A run that failed must not have counted its batch.
static void evaluate(trip *t) {
    const bench *b = t->given;
    weft_value record = {.type = {WEFT_DENSE, WEFT_STRING, 1, {2}},
                         .data = (weft_string[]){{SAMPLE_RECORD, strlen(SAMPLE_RECORD)},
                                                 {"0,1,u1,1,Oslo,3", strlen("0,1,u1,1,Oslo,3")}}};
    const char *const *metrics = NULL;
    size_t count = 0;
    CHECK_OK(weft_graph_collection(b->graph, "metrics", &metrics, &count));
    STEP("start", weft_context_create(b->trained, NULL, &t->context));
    STEP("plan", weft_call_prepare(t->context, NAMES("log:$records"), 1, metrics, count, &t->call));
    for (int run = 0; run < 3; run++) {
        STEP("evaluate", weft_call_run(t->call, &record, NULL));
        note_results(t);
    }
}

static void save(trip *t) {
    const bench *b = t->given;
    wf_folder_remove("saved");
    STEP("save", weft_session_save(b->trained, "saved", NULL));
    trip_note_file(t, "saved/manifest.json");
    for (weft_precision rows = WEFT_FP32; rows <= WEFT_INT8; rows++) {
        weft_save_options form = {sizeof form, .for_serving = true, .precision = rows,
                                  .delta = true};
        STEP("export", weft_session_save(b->trained, "saved", &form));
        trip_note_file(t, "saved/manifest.json");
    }
}

static weft_error *open_to_predict(trip *t) {
    return open_context(
        t, (weft_context_options){.files = NAMES("log.csv"), .file_count = 1, .in_order = true});
}

static weft_error *predict_first_batch(trip *t) {
    if (t->failures == 2) {
        WF_TRY(open_to_predict(t));
        WF_TRY(prepare(t, "predict", NULL));
    }
    return weft_call_run(t->call, NULL, NULL);
}

static void predict(trip *t) {
    STEP("start", open_to_predict(t));
    STEP("plan", prepare(t, "predict", NULL));
    STEP("predict", predict_first_batch(t));
    note_results(t);
}

static void restore(trip *t) {
    const bench *b = t->given;
    STEP("open", weft_session_restore(b->graph, "model", &b->setup, &t->session));
    predict(t);
    note_state(t);
}

static void open_read_only(trip *t) {
    weft_session_options setup = ((const bench *)t->given)->setup;
    setup.read_only = setup.in_memory = true;
    STEP("open", weft_session_open("model", &setup, &t->session));
    predict(t);
}

static void hear(const char *message, void *user) {
    (void)message, (void)user;
}

static void start_warm(trip *t) {
    const bench *b = t->given;
    weft_session_options setup = b->setup;
    setup.warm_start = "model";
    setup.on_notice = hear;
    STEP("open", weft_session_create(b->graph, &setup, &t->session));
    note_state(t);
}

static weft_error *score(trip *t) {
    weft_value record = {.type = {WEFT_DENSE, WEFT_STRING, 1, {1}},
                         .data = &(weft_string){SAMPLE_RECORD, strlen(SAMPLE_RECORD)}};
    return weft_call_run(t->call, &record, NULL);
}

static void serve(trip *t) {
    const bench *b = t->given;
    STEP("serve", weft_server_open("export", &b->setup, &t->server));
    STEP("serve",
         weft_server_prepare(t->server, NAMES("log:$records"), 1, NAMES("logit"), 1, &t->call));
    STEP("serve", score(t));
    note_results(t);
    STEP("reload", weft_server_reload(t->server, "amended", NULL));
    STEP("reload", score(t));
    note_results(t);
}

static const journey whole_life[] = {WAY(load),       WAY(train),   WAY(evaluate),
                                     WAY(save),       WAY(restore), WAY(open_read_only),
                                     WAY(start_warm), WAY(serve),   {0}};

TEST(tables_survive_any_failed_allocation) {
    sweep_sample(&table_sample, whole_life);
}

TEST(features_survive_any_failed_allocation) {
    sweep_sample(&feature_sample, whole_life);
}

TEST(layers_survive_any_failed_allocation) {
    sweep_sample(&layer_sample, whole_life);
}

TEST(readers_survive_any_failed_allocation) {
    for (const sample *reader = reader_samples; reader->name; reader++)
        sweep_sample(reader, (const journey[]){WAY(load), WAY(train), {0}});
}

TEST(a_pool_survives_any_failed_allocation) {
    sweep_sample(&table_sample, (const journey[]){WAY(train_on_two_homes), {0}});
}
