// Sharding, shuffling, caching, resuming, and skipping bad rows.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/engine/engine.h"

enum { ROWS = 700, MOST_SEEN = 4 * ROWS };

// What a context gave, in order.
typedef struct {
    int64_t numbers[MOST_SEEN];
    size_t count;
} trace;

// Row n holds n, a text made from it, and a bag of n % 3 ids.
static void write_rows(int first) {
    wf_text rows = {0};
    for (int n = first; n < first + ROWS; n++)
        wf_text_format(&rows, "%04d,t%04d,%s\n", n, n, n % 3 == 0 ? "" : n % 3 == 1 ? "7" : "7;8");
    test_write_file("rows.csv", rows.bytes);
    wf_text_free(&rows);
}

static void write_graph(const char *attrs) {
    char *text = NULL;
    CHECK(asprintf(&text,
                   "{'weft': 1, 'nodes': [{'name': 'data', 'op': 'read', 'files': 'rows.csv', "
                   "'header': false, 'batch_size': 64, %s 'columns': ["
                   "{'name': 'n', 'type': 'int64'}, {'name': 'text', 'type': 'string'}, {'name': "
                   "'bag', 'type': 'id', 'split': ';'}]}," NODE("w", "variable", "", "")
                       Y("sgd", "'w'", ", 'learning_rate': 1") "]}",
                   attrs) > 0);
    char *json = engine_json(text);
    test_write_file("graph.json", json);
    free(json);
    free(text);
}

static bool row_is_whole(const weft_call *call, int64_t row) {
    int64_t n = ((const int64_t *)weft_call_result(call, 0)->data)[row];
    weft_string text = ((const weft_string *)weft_call_result(call, 1)->data)[row];
    const weft_value *bags = weft_call_result(call, 2);
    int32_t end = bags->offsets[row + 1];
    char expected[32];
    (void)snprintf(expected, sizeof expected, "t%04d", (int)n);
    return text.size == 5 && memcmp(text.bytes, expected, 5) == 0 &&
           end - bags->offsets[row] == n % 3 &&
           (n % 3 == 0 || ((const uint64_t *)bags->data)[end - 1] == 6 + (uint64_t)n % 3);
}

static weft_error *read_batches(const test_model *model, size_t most, trace *seen) {
    weft_call *call =
        test_model_prepare(model, NULL, NAMES("data:n", "data:text", "data:bag", "y"));
    bool ended = false;
    for (size_t batch = 0; batch < most; batch++) {
        WF_TRY(weft_call_run(call, NULL, &ended));
        if (ended)
            break;
        const weft_value *n = weft_call_result(call, 0);
        for (int64_t row = 0; row < n->type.shape[0]; row++) {
            CHECK(row_is_whole(call, row));
            seen->numbers[seen->count++] = ((const int64_t *)n->data)[row];
        }
    }
    return NULL;
}

// Trains on at most `most` batches from the graph or model at `path`, and saves "model".
static weft_error *train(const char *path, uint64_t seed, weft_context_options options, size_t most,
                         trace *seen) {
    test_model model = {0};
    options.size = sizeof options;
    options.files = NAMES("rows.csv");
    options.file_count = strcmp(path, "model") == 0;
    CHECK_OK(weft_session_open(
        path, &(weft_session_options){sizeof(weft_session_options), .threads = 3, .seed = seed},
        &model.session));
    CHECK_OK(weft_context_create(model.session, &options, &model.context));
    weft_error *error = read_batches(&model, most, seen);
    if (!error)
        CHECK_OK(weft_session_save(model.session, "model", NULL));
    test_model_close(&model);
    return error;
}

static void read_all(const char *attrs, uint64_t seed, weft_context_options options, trace *seen) {
    write_graph(attrs);
    seen->count = 0;
    CHECK_OK(train("graph.json", seed, options, SIZE_MAX, seen));
}

static bool same_numbers(const int64_t *a, const int64_t *b, size_t count) {
    return memcmp(a, b, count * sizeof *a) == 0;
}

static bool is_permutation(const int64_t *numbers) {
    bool seen[ROWS] = {0};
    for (size_t i = 0; i < ROWS; i++)
        seen[numbers[i]] = true;
    return !memchr(seen, 0, sizeof seen);
}

static const weft_context_options plain = {0};

TEST(a_shuffle_keeps_each_pass_whole_and_follows_the_seed_and_the_pass) {
    static trace first, again, other;
    const char *const shuffles[] = {"'shuffle': 50, 'repeat': 2,", "'shuffle': true, 'repeat': 2,",
                                    "'shuffle': 5000, 'repeat': 2,"};
    write_rows(0);
    for (size_t i = 0; i < WF_COUNT(shuffles); i++) {
        read_all(shuffles[i], 1, plain, &first);
        read_all(shuffles[i], 1, plain, &again);
        read_all(shuffles[i], 2, plain, &other);
        CHECK(first.count == (size_t)2 * ROWS && is_permutation(first.numbers) &&
              is_permutation(first.numbers + ROWS));
        CHECK(same_numbers(first.numbers, again.numbers, first.count));
        CHECK(!same_numbers(first.numbers, other.numbers, ROWS) &&
              !same_numbers(first.numbers, first.numbers + ROWS, ROWS));
        int64_t most_early = 0;
        for (int64_t place = 0; place < ROWS; place++)
            most_early = WF_MAX(most_early, first.numbers[place] - place);
        CHECK(i == 0 ? most_early > 25 && most_early < 50 : most_early > ROWS / 2);
    }
}

TEST(reading_in_order_ignores_how_the_node_arranges_its_rows) {
    static trace seen;
    write_rows(0);
    read_all("'shuffle': true, 'repeat': 3, 'shard': [1, 4], 'drop_remainder': true,", 0,
             (weft_context_options){.in_order = true}, &seen);
    CHECK(seen.count == ROWS);
    for (int64_t n = 0; n < ROWS; n++)
        CHECK(seen.numbers[n] == n);
}

TEST(cached_rows_are_the_rows_that_parsing_gives) {
    static trace parsed, cached;
    const char *const pairs[][2] = {
        {"'repeat': 3,", "'repeat': 3, 'cache': true,"},
        {"'repeat': 3, 'shuffle': true,", "'repeat': 3, 'shuffle': true, 'cache': true,"},
        {"'repeat': 3, 'shuffle': 99, 'shard': [1, 2],",
         "'repeat': 3, 'shuffle': 99, 'shard': [1, 2], 'cache': true,"}};
    write_rows(0);
    for (size_t i = 0; i < WF_COUNT(pairs); i++) {
        read_all(pairs[i][0], 0, plain, &parsed);
        read_all(pairs[i][1], 0, plain, &cached);
        CHECK(parsed.count > ROWS && cached.count == parsed.count &&
              same_numbers(parsed.numbers, cached.numbers, parsed.count));
    }
}

TEST(resuming_after_any_batch_sees_each_row_exactly_once) {
    static trace whole, pieces;
    const char *const ways[] = {"'repeat': 2,",
                                "'repeat': 2, 'shuffle': 100, 'drop_remainder': true,",
                                "'repeat': 3, 'shuffle': true, 'shard': [0, 2],"};
    write_rows(0);
    for (size_t i = 0; i < 2 * WF_COUNT(ways); i++) {
        weft_context_options options = {.epochs = i % 2 ? 2 : 0, .resume = true};
        read_all(ways[i / 2], 5, options, &whole);
        pieces.count = 0;
        CHECK_OK(train("graph.json", 5, options, 1, &pieces));
        for (size_t before = 0; pieces.count > before;) {
            before = pieces.count;
            CHECK_OK(train("model", 0, options, 1, &pieces));
        }
        CHECK(pieces.count == whole.count &&
              same_numbers(pieces.numbers, whole.numbers, whole.count));
    }
}

TEST(resuming_fails_on_other_data_and_plain_training_starts_over) {
    static trace seen;
    const weft_context_options resume = {.resume = true};
    write_rows(0);
    write_graph("");
    CHECK_OK(train("graph.json", 0, plain, 3, &seen));
    write_rows(3); // The file keeps its size.
    CHECK_FAILS(train("model", 0, resume, 1, &seen),
                "the rows read so far, or their order, differ");
    test_write_file("rows.csv", "0000,t0000,\n");
    CHECK_FAILS(train("model", 0, resume, 1, &seen), "sizes of the files differ");
    seen.count = 0;
    CHECK_OK(train("model", 0, plain, 9, &seen));
    CHECK(seen.count == 1);
}

static void count_notice(const char *message, void *count) {
    *(int *)count += strstr(message, "rows.csv:") != NULL;
}

TEST(bad_rows_are_skipped_up_to_a_limit_in_each_pass) {
    static trace seen;
    int notices = 0;
    test_write_file("rows.csv", "0,t0000,\nx,t0001,7\n2,t0002,7;8\n3,t0003,y\n");
    read_all("'repeat': 3,", 0,
             (weft_context_options){
                 .epochs = 3, .max_bad_rows = 2, .on_notice = count_notice, .user = &notices},
             &seen);
    CHECK(seen.count == 6 && seen.numbers[1] == 2 && notices == 2);
    CHECK_FAILS(
        train("graph.json", 0, (weft_context_options){.epochs = 1, .max_bad_rows = 1}, 9, &seen),
        "rows.csv:4: ");
    CHECK_OK(
        train("graph.json", 0, (weft_context_options){.max_bad_rows = 2}, 9, &seen)); // one batch
    CHECK_FAILS(train("graph.json", 0, plain, 9, &seen), "rows.csv:2: ");
}

TEST(a_range_may_span_all_of_int64) {
    test_model model = test_model_open(NODE("up", "range", "",
                                            ", 'start': -9223372036854775808, 'stop': "
                                            "9223372036854775807, 'step': 9223372036854775807")
                                           Y("range", "",
                                             ", 'start': 9223372036854775807, 'stop': "
                                             "-9223372036854775808, 'step': -9223372036854775808"),
                                       (test_machine){0});
    CHECK_FETCH(&model, "up", "[-9223372036854775808, -1, 9223372036854775806]");
    CHECK_FETCH(&model, "y", "[9223372036854775807, -1]");
    test_model_close(&model);
}

TEST(bad_source_attributes_are_refused) {
    static const char *const cases[][2] = {
        {Y("range", "", ", 'stop': 1, 'shard': [2, 2]"), "\"shard\": expected [index, count]"},
        {Y("range", "", ", 'stop': 1, 'shuffle': 0"), "\"shuffle\": expected a buffer's size"},
        {Y("range", "", ", 'stop': 1, 'repeat': 'always'"), "\"repeat\": expected a count"},
        {Y("from_tensor", "", ", 'value': 1"), "expected a list of records"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        weft_graph *graph = NULL;
        CHECK_FAILS(test_model_parse(cases[i][0], &graph), cases[i][1]);
    }
}
