// Runs in a group give what one process gives on all of the ranks' rows.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/call.h"
#include "tests/cuda/compare.h"
#include "tests/ranks/threads.h"

enum { ROWS = 23, MOST_TEXT = 1 << 13 };

// clang-format off
#define LOG NODE("log", "read", "", ", 'files': 'rows.csv', 'batch_size': 7, 'columns': [" \
    "{'name': 'label', 'type': 'float32'}, {'name': 'x', 'type': 'float32'}," \
    "{'name': 'n', 'type': 'int64'}, {'name': 'word', 'type': 'string'}," \
    "{'name': 'tags', 'type': 'token', 'split': ' '}]")
#define TAGS(table, lookup) NODE("table", "embedding_table", "", ", 'dim': 3, 'init': {'type': 'normal', 'stddev': 0.5}" table) \
    NODE("sums", "embedding", "'table', 'log:tags'", lookup)
#define HEAD(input) NODE("out", "dense", input, ", 'units': 1")
#define LOSS(more) NODE("loss", "sigmoid_cross_entropy", "'out', 'log:label'", more)
#define STEP(op, more) Y(op, "'loss'", ", 'learning_rate': 0.1" more)
// clang-format on

static void write_files(const char *nodes) {
    wf_text rows = {0};
    wf_text_append(&rows, "label,x,n,word,tags\n");
    for (unsigned i = 0; i < ROWS; i++) {
        wf_text_format(&rows, "%d,%u.5,%u,w%u,", i % 3 == 0, i % 5, i * 7 % 11, i * i % 6);
        for (unsigned tag = 0; tag < i % 4; tag++)
            wf_text_format(&rows, "%st%u", tag ? " " : "", (i + tag * 5) % 9);
        wf_text_append(&rows, "\n");
    }
    test_write_file("rows.csv", rows.bytes);
    wf_text_free(&rows);
    wf_text_format(
        &rows, "{'weft': 1, 'collections': {'train': ['y'], 'metrics': ['loss']}, 'nodes': [%s]}",
        nodes);
    char *json = engine_json(rows.bytes);
    test_write_file("graph.json", json);
    free(json);
    wf_text_free(&rows);
}

// Two epochs of training, and then one fetch from every batch.
typedef struct {
    const char *fetch;
    size_t threads; // With several, ids may travel a step early.
    char results[TEST_MOST_RANKS][MOST_TEXT];
    size_t exchanges; // in the plan for a step
} trial;

static weft_error *fetch_all(weft_context *context, const char *fetch, char *text) {
    weft_call *call = NULL;
    WF_TRY(weft_call_prepare(context, NULL, 0, &fetch, 1, &call));
    for (int batch = 0; batch < 4; batch++) {
        char *json = NULL;
        WF_TRY(weft_call_run(call, NULL, NULL));
        WF_TRY(weft_value_to_json(weft_call_result(call, 0), &json));
        (void)snprintf(text + strlen(text), MOST_TEXT - strlen(text), "%s, ", json);
        weft_text_free(json);
    }
    return NULL;
}

static weft_error *count_exchanges(weft_context *context, size_t *count) {
    weft_call *call = NULL;
    WF_TRY(weft_call_prepare(context, NULL, 0, NAMES("y"), 1, &call));
    const wf_program *program = &call->bound->call.plan->program;
    for (size_t i = 0; i < program->node_count; i++)
        *count += (program->nodes[i]->op->flags & WF_OP_COLLECTIVE) != 0;
    return NULL;
}

static weft_error *train_and_fetch(weft_group *group, size_t rank, void *argument) {
    trial *t = argument;
    weft_session *session = NULL;
    weft_context *contexts[2] = {0};
    weft_session_options options = {.size = sizeof options, .threads = t->threads, .group = group};
    weft_context_options reading = {.size = sizeof reading, .epochs = 2, .gather_results = true};
    t->results[rank][0] = '\0';
    WF_TRY(weft_session_open("graph.json", &options, &session));
    weft_error *error = weft_context_create(session, &reading, &contexts[0]);
    error = error ? error : weft_context_create(session, &reading, &contexts[1]);
    error = error ? error : weft_train(contexts[0], NULL, NULL);
    error = error ? error : fetch_all(contexts[1], t->fetch, t->results[rank]);
    error = error || rank ? error : count_exchanges(contexts[0], &t->exchanges);
    weft_context_free(contexts[0]);
    weft_context_free(contexts[1]);
    weft_session_free(session);
    return error;
}

// The last batch has two rows, so one of the three ranks has none. Gives the exchanges of a step.
static size_t check_agrees(const char *nodes, const char *fetch) {
    static trial alone;
    static trial together;
    alone = together = (trial){.fetch = fetch, .threads = alone.threads % 2 + 1};
    write_files(nodes);
    CHECK_OK(train_and_fetch(NULL, 0, &alone));
    CHECK_OK(test_on_ranks(3, train_and_fetch, &together, NULL));
    if (strchr(alone.results[0], '"'))
        CHECK_TEXT(together.results[0], alone.results[0]);
    else
        check_same_numbers(together.results[0], alone.results[0]);
    CHECK_TEXT(together.results[1], together.results[0]);
    CHECK_TEXT(together.results[2], together.results[0]);
    return together.exchanges;
}

// clang-format off
TEST(all_tables_share_each_exchange) {
    // Ids, rows, the next ids, the loss, its gradient, the variables' gradients, and the rows'.
    CHECK(7 == check_agrees(LOG TAGS("", "")
        NODE("array", "embedding_table", "", ", 'dim': 2, 'rows': 11, 'partition': 'div'")
        NODE("a", "gather", "'array', 'log:n'", "") NODE("flat", "flatten", "'a'", "")
        NODE("again", "embedding", "'table', 'log:tags'", ", 'combiner': 'sqrtn', 'max_norm': 0.5")
        NODE("all", "concat", "'sums', 'flat', 'again'", "")
        HEAD("'all'") LOSS("") STEP("adagrad", ", 'initial_accumulator': 0.1"), "out"));
}

TEST(losses_of_any_form_are_weighted_by_the_ranks_rows) {
    check_agrees(LOG TAGS("", "") HEAD("'sums'") LOSS(", 'reduction': 'sum'") STEP("sgd", ""), "out");
    check_agrees(LOG TAGS("", "") HEAD("'sums'") LOSS(", 'reduction': 'none'") STEP("sgd", ""), "loss");
    check_agrees(LOG TAGS("", "") HEAD("'sums'")
        NODE("centre", "reduce_mean", "'out'", ", 'axis': 0") NODE("centred", "sub", "'out', 'centre'", "")
        NODE("each", "mean_squared_error", "'centred', 'log:label'", ", 'reduction': 'none'")
        NODE("weighted", "mul", "'each', 'log:x'", "") NODE("top", "reduce_sum", "'weighted'", "")
        NODE("bottom", "reduce_sum", "'log:x'", "") NODE("ratio", "div", "'top', 'bottom'", "")
        NODE("worst", "reduce_max", "'weighted'", "")
        NODE("squares", "mul", "'out/kernel', 'out/kernel'", "") NODE("penalty", "reduce_sum", "'squares'", "")
        NODE("loss", "add", "'ratio', 'worst', 'penalty'", "")
        Y("sgd", "'loss'", ", 'learning_rate': 0.01"), "loss");
}

TEST(clipping_and_batch_norm_see_the_whole_batch) {
    check_agrees(LOG TAGS("", "") HEAD("'sums'") LOSS("") STEP("sgd", ", 'clip_global_norm': 0.05"), "out");
    check_agrees(LOG TAGS("", "") HEAD("'sums'") LOSS("") STEP("sgd", ", 'clip_norm': 0.02"), "out");
    check_agrees(LOG TAGS("", "") NODE("normal", "batch_norm", "'sums'", ", 'epsilon': 0.1")
        HEAD("'normal'") LOSS("") STEP("momentum", ""), "out");
}

TEST(a_click_table_counts_the_rows_of_all_ranks) {
    check_agrees(LOG NODE("table", "click_table", "", ", 'dim': 2, 'vector_score': 2")
        NODE("sums", "embedding", "'table', 'log:tags'", "") NODE("features", "cvm", "'sums'", "")
        NODE("out", "reduce_sum", "'features'", ", 'axis': 1, 'keep_dims': true")
        LOSS(", 'reduction': 'sum'") Y("click_adagrad", "'loss', 'log:label'", ""), "sums");
}

#define TOWERS(ids) LOG TAGS("", "") NODE("items", "dense", "'sums'", ", 'units': 3") \
    NODE("loss", "in_batch_softmax", "'sums', 'items'" ids, "") STEP("sgd", "")

TEST(in_batch_softmax_ranks_the_items_of_all_ranks) {
    check_agrees(TOWERS(""), "loss");
    check_agrees(NODE("kind", "hash_bucket", "'log:word'", ", 'buckets': 100") TOWERS(", 'kind'"), "items");
}

TEST(every_copy_of_a_lookup_table_gets_all_ranks_entries) {
    check_agrees(LOG NODE("seen", "lookup_table", "", ", 'mutable': true, 'key_dtype': 'int64', 'value_dtype': 'float32', 'default': 0")
        NODE("loss", "lookup", "'seen', 'log:n'", "") Y("insert", "'seen', 'log:n', 'log:x'", ""), "loss");
}

#define PLAIN LOG TAGS("", "") HEAD("'sums'") LOSS("")

TEST(metrics_sizes_and_fits_are_those_of_all_ranks) {
    check_agrees(PLAIN NODE("p", "sigmoid", "'out'", "") NODE("m", "rmse", "'p', 'log:label', 'log:x'", "")
        STEP("adam", ""), "m");
    check_agrees(PLAIN NODE("m", "table_size", "'table'", "") STEP("ftrl", ""), "m");
    check_agrees(PLAIN NODE("m", "normalize", "'log:x'", "") STEP("sgd", ""), "m");
    check_agrees(PLAIN NODE("words", "vocabulary", "'log:word'", "") NODE("m", "index_lookup", "'words', 'log:word'", "")
        STEP("sgd", ""), "m");
}

TEST(strings_and_bags_are_gathered_in_order) {
    check_agrees(PLAIN STEP("sgd", ""), "log:word");
    check_agrees(PLAIN STEP("sgd", ""), "log:tags");
}

TEST(a_node_that_works_across_the_rows_is_refused) {
    static trial t = {.fetch = "out", .threads = 1};
    write_files(PLAIN NODE("m", "softmax", "'out'", ", 'axis': 0") STEP("sgd", ""));
    CHECK_FAILS(test_on_ranks(2, train_and_fetch, &t, NULL), "works across the batch's rows");
    write_files(PLAIN NODE("m", "transpose", "'sums'", "") STEP("sgd", ""));
    CHECK_FAILS(test_on_ranks(2, train_and_fetch, &t, NULL), "works across the batch's rows");
}

TEST(one_ranks_failure_is_every_ranks) {
    static trial t = {.fetch = "out", .threads = 2};
    weft_error *errors[3];
    write_files(LOG NODE("array", "embedding_table", "", ", 'dim': 1, 'rows': 10")
        NODE("a", "embedding", "'array', 'log:n'", "") NODE("out", "flatten", "'a'", "") LOSS("") STEP("sgd", ""));
    CHECK_OK(test_on_ranks(3, train_and_fetch, &t, errors));
    for (size_t r = 0; r < 3; r++) {
        CHECK(errors[r] && strstr(weft_error_message(errors[r]), "rank 1: "));
        CHECK(strstr(weft_error_message(errors[r]), "rows.csv:5"));
        CHECK_FAILS(errors[r], "id 10 is outside the table");
    }
}
// clang-format on

// Whether a batch is ready in time is up to the threads, so this goes on until some have been.
static weft_error *train_until_sent_early(weft_group *group, size_t rank, void *argument) {
    enum { MOST_STEPS = 20000 };
    weft_session *session = NULL;
    weft_context *context = NULL;
    weft_call *call = NULL;
    weft_session_options options = {.size = sizeof options, .threads = 2, .group = group};
    weft_context_options reading = {.size = sizeof reading, .epochs = MOST_STEPS};
    WF_TRY(weft_session_open("graph.json", &options, &session));
    weft_error *error = weft_context_create(session, &reading, &context);
    error = error ? error : weft_call_prepare(context, NULL, 0, NAMES("y"), 1, &call);
    for (int step = 0; !error && step < MOST_STEPS && call->bound->call.ahead.sent_early < 3;
         step++)
        error = weft_call_run(call, NULL, NULL);
    ((uint64_t *)argument)[rank] = error ? 0 : call->bound->call.ahead.sent_early;
    weft_context_free(context);
    weft_session_free(session);
    return error;
}

TEST(the_next_batchs_ids_travel_during_a_step) {
    uint64_t sent_early[2];
    write_files(PLAIN STEP("sgd", ""));
    CHECK_OK(test_on_ranks(2, train_until_sent_early, sent_early, NULL));
    CHECK(sent_early[0] == 3 && sent_early[1] == 3);
}

typedef struct {
    weft_registry *registry;
    int64_t max_bad_rows;
    weft_report reports[2];
} training;

static weft_error *train_once(weft_group *group, size_t rank, void *argument) {
    training *t = argument;
    weft_session *session = NULL;
    weft_context *context = NULL;
    const weft_report *report = NULL;
    weft_session_options options = {
        .size = sizeof options, .threads = 1, .registry = t->registry, .group = group};
    weft_context_options reading = {
        .size = sizeof reading, .epochs = 1, .max_bad_rows = t->max_bad_rows};
    WF_TRY(weft_session_open("graph.json", &options, &session));
    weft_error *error = weft_context_create(session, &reading, &context);
    error = error ? error : weft_train(context, NULL, &report);
    if (!error)
        t->reports[rank] = *report;
    weft_context_free(context);
    weft_session_free(session);
    return error;
}

TEST(bad_rows_are_counted_and_limited_over_all_ranks) {
    write_files(PLAIN STEP("sgd", ""));
    test_write_file("rows.csv",
                    "label,x,n,word,tags\n?,1,1,w,t\n1,1,1,w,t\n0,1,1,w,t\n?,1,1,w,t\n");
    training t = {.max_bad_rows = 2};
    CHECK_OK(test_on_ranks(2, train_once, &t, NULL));
    CHECK(t.reports[0].bad_rows == 2 && t.reports[1].bad_rows == 2 && t.reports[0].rows == 2);
    t.max_bad_rows = 1;
    CHECK_FAILS(test_on_ranks(2, train_once, &t, NULL), "one bad row more than the 1 allowed");
}

static weft_error *give_three_rows(weft_invocation *call) {
    int *given = weft_invocation_state(call);
    if (++*given > 3)
        return weft_error_create(WEFT_END_OF_DATA, "no more");
    void *data = NULL;
    WF_TRY(
        weft_invocation_allocate_output(call, 0, &(weft_type){.rank = 2, .shape = {1, 1}}, &data));
    *(float *)data = 1;
    return NULL;
}

TEST(a_callback_that_ends_the_data_ends_a_groups_loop) {
    // clang-format off
    write_files(NODE("d", "callback", "", ", 'function': 'rows', 'outputs': [{'name': 'x', 'shape': [-1, 1]}]")
        HEAD("'d'") NODE("loss", "reduce_mean", "'out'", "") STEP("sgd", ""));
    // clang-format on
    training t = {0};
    weft_function_definition rows = {sizeof rows, "rows", give_three_rows,
                                     .state_size = sizeof(int)};
    CHECK_OK(weft_registry_create(&t.registry));
    CHECK_OK(weft_registry_add_function(t.registry, &rows));
    CHECK_OK(test_on_ranks(2, train_once, &t, NULL));
    CHECK(t.reports[0].steps == 3 && t.reports[0].rows == 6);
    weft_registry_free(t.registry);
}
