// Running out of memory in the rest of the API.

#include "backends/cpu/table_twins.h"
#include "tests/faults/bench.h"

static weft_error *train_from_last_step(trip *t, const weft_loop_options *loop) {
    weft_context_free(t->context);
    t->context = NULL;
    weft_context_options reading = {sizeof reading, .epochs = 2, .resume = true};
    WF_TRY(weft_context_create(t->session, &reading, &t->context));
    return weft_train(t->context, loop, NULL);
}

static void train_until(trip *t, int64_t step) {
    STEP("train",
         train_from_last_step(t, &(weft_loop_options){sizeof(weft_loop_options), .steps = step}));
}

static void start(trip *t) {
    const bench *b = t->given;
    CHECK_OK(weft_session_create(b->graph, &b->setup, &t->session));
}

// ---- Weights

static bool share_an_index(const trip *t) {
    test_model model = {.session = t->session};
    return wf_tables_are_twins(engine_table(&model, "first"), engine_table(&model, "second"));
}

static weft_error *add_row(trip *t, const char *table, int64_t dim, uint64_t id) {
    weft_value ids = {.type = {WEFT_DENSE, WEFT_ID, 1, {1}}, .data = &id};
    weft_value rows = {.type = {WEFT_DENSE, WEFT_FLOAT32, 2, {1, dim}}, .data = (float[4]){1}};
    return weft_session_set_rows(t->session, table, &ids, &rows);
}

// Whichever follows the other takes an index of its own.
static void part_twins(trip *t) {
    start(t);
    train_until(t, 2);
    if (!share_an_index(t))
        trip_fail("the tables do not share an index");
    STEP("weights", add_row(t, "first", 1, 77777));
    STEP("weights", add_row(t, "second", 4, 88888));
    if (share_an_index(t))
        trip_fail("the tables still share an index");
    train_until(t, 3);
    note_state(t);
}

static void move_weights(trip *t) {
    const bench *b = t->given;
    start(t);
    STEP("weights", weft_session_get_ids(b->trained, "capped", &t->values[0]));
    STEP("weights", weft_session_get_rows(b->trained, "capped", t->values[0], &t->values[1], NULL));
    STEP("weights", weft_session_set_rows(t->session, "capped", t->values[0], t->values[1]));
    for (const char *const *name = NAMES("second", "array", "logit/kernel"); *name; name++)
        for (const char *const *path = NAMES("moved.npy", "moved.tsv"); *path; path++) {
            STEP("weights", weft_session_export_weights(b->trained, *name, *path, NULL));
            STEP("weights", weft_session_import_weights(t->session, *name, *path, NULL, NULL));
        }
    note_state(t);
}

static void set_vocabulary(trip *t) {
    start(t);
    STEP("weights",
         weft_value_from_json("[\"Accra\", \"Oslo\"]",
                              &(weft_type){WEFT_DENSE, WEFT_STRING, 1, {-1}}, &t->values[0]));
    STEP("weights", weft_session_set_vocabulary(t->session, "cities", t->values[0], NULL));
    note_state(t);
}

// ---- Loops

static void validate_and_checkpoint(trip *t) {
    weft_loop_options loop = {sizeof loop, .checkpoint_path = "noted", .checkpoint_steps = 4,
                              .valid = &(weft_context_options){.size = sizeof *loop.valid}};
    start(t);
    STEP("loop", train_from_last_step(t, &loop));
    note_state(t);
}

// Neither recording fails a run. Each tells of its failure afterwards, and goes on doing so.
static void watch(trip *t) {
    start(t);
    STEP("watch", weft_profile_start(t->session, NULL, &t->profile));
    STEP("watch", weft_trace_start(t->session, "trace.json", NULL, &t->trace));
    train_until(t, 2);
    note_state(t);
    LAST_STEP("watch", weft_trace_stop(t->trace));
    if (sweep_tries_all()) // It takes a tenth of a second.
        LAST_STEP("watch", weft_profile_to_json(t->profile, &t->text));
}

static weft_error *start_registry(trip *t) {
    weft_registry_free(t->registry);
    t->registry = NULL;
    WF_TRY(weft_registry_create(&t->registry));
    return weft_plugin_init(t->registry);
}

// What a callback has yielded cannot be put back, so its training starts again.
static weft_error *train_afresh(trip *t) {
    weft_context_free(t->context);
    weft_session_free(t->session);
    t->context = NULL;
    t->session = NULL;
    WF_TRY(weft_session_create(t->graph, &((const bench *)t->given)->setup, &t->session));
    WF_TRY(weft_context_create(t->session, NULL, &t->context));
    return weft_train(t->context, NULL, NULL);
}

static weft_error *build_with_plugin(trip *t) {
    weft_builder_free(t->builder);
    t->builder = NULL;
    WF_TRY(weft_builder_create(NULL, &t->builder));
    weft_builder *b = t->builder;
    weft_builder_add(b, "points", "callback", NULL);
    weft_builder_set_string(b, "points", "function", "vee");
    weft_builder_set_int(b, "points", "arguments.batches", 2);
    weft_builder_set_int(b, "points", "prefetch", 1);
    weft_builder_set_json(b, "points", "outputs.0", "{\"name\": \"x\", \"shape\": [-1, 1]}");
    weft_builder_set_string(b, "points", "outputs.1.name", "y");
    weft_builder_set_ints(b, "points", "outputs.1.shape", (int64_t[]){-1, 1}, 2);
    weft_builder_set_int(b, weft_builder_add(b, "h", "dense", "points:x", NULL), "units", 1);
    weft_builder_add(b, "bent", "leaky_relu", "h", NULL);
    weft_builder_add(b, "loss", "mean_squared_error", "bent", "points:y", NULL);
    weft_builder_set_float(b, weft_builder_add(b, "y", "sgd", "loss", NULL), "learning_rate", 1);
    weft_builder_collect(b, "train", "y");
    weft_graph_options options = {sizeof options, .registry = t->registry};
    return weft_builder_finish(b, &options, &t->graph);
}

static void use_own_code(trip *t) {
    STEP("build", start_registry(t));
    STEP("build", build_with_plugin(t));
    STEP("train", train_afresh(t));
    note_state(t);
}

// ---- Descriptions

static weft_error *list_all(const bench *b) {
    const weft_op_info *const *ops = NULL;
    const weft_state_info *const *states = NULL;
    const weft_feed_info *const *feeds = NULL;
    WF_TRY(weft_ops_list(NULL, &ops));
    weft_ops_free(ops);
    WF_TRY(weft_session_list_states(b->trained, &states));
    weft_states_free(states);
    WF_TRY(weft_graph_list_feeds(b->graph, NULL, 0, &feeds));
    weft_feeds_free(feeds);
    return NULL;
}

static void describe(trip *t) {
    const bench *b = t->given;
    STEP("describe", weft_graph_to_dot(b->graph, NULL, &t->text));
    trip_note_text(t);
    STEP("describe", weft_ops_schema(NULL, &t->text));
    trip_note_text(t);
    STEP("describe", list_all(b));
}

static void describe_plan(trip *t) {
    weft_plan_options options = {sizeof options, .topology = "numa:2 core:2 pu:1", .assume_gpu = "",
                                 .device = "auto"};
    STEP("describe",
         weft_graph_describe_plan(((const bench *)t->given)->graph, &options, &t->text));
    trip_note_text(t);
}

static void draft(trip *t) {
    weft_draft_options options = {sizeof options, .label = "clicked"};
    for (const char *const *path = NAMES("log.csv", "log.jsonl"); *path; path++) {
        STEP("describe", weft_graph_draft(*path, &options, &t->text));
        trip_note_text(t);
    }
}

TEST(changes_of_weights_survive_any_failed_allocation) {
    sweep_sample(&table_sample, (const journey[]){WAY(part_twins), WAY(move_weights), {0}});
    sweep_sample(&feature_sample, (const journey[]){WAY(set_vocabulary), {0}});
}

TEST(loops_survive_any_failed_allocation) {
    sweep_sample(
        &reader_samples[0],
        (const journey[]){WAY(validate_and_checkpoint), WAY(watch), WAY(use_own_code), {0}});
}

TEST(descriptions_survive_any_failed_allocation) {
    sweep_sample(&layer_sample,
                 (const journey[]){WAY(describe), WAY(describe_plan), WAY(draft), {0}});
}
