// Vocabularies: their outputs, saving them, and replacing them.
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "tests/features/features.h"

// clang-format off
#define VOCABULARY(more) NODE("v", "vocabulary", "", more)
#define AB(more) VOCABULARY(", 'tokens': ['a', 'b']" more)
#define INDEX(tokens, more) CONSTANT("k", "string", tokens) Y("index_lookup", "'v', 'k'", more)
#define INDEX_BAGS(more)                                                                           \
    BAGS("k", "string", ", 'values': [['b', '', 'z', 'b'], [], ['']], "                            \
                        "'weights': [[2, 9, 1, 3], [], [1]]")                                      \
    Y("index_lookup", "'v', 'k'", more)

TEST(bags_collapse_into_vectors) {
    CHECK_Y(AB(", 'mask_token': ''") INDEX_BAGS(", 'output': 'count'"),
            "[[1.0, 0.0, 5.0], [0.0, 0.0, 0.0], [0.0, 0.0, 0.0]]");
    CHECK_Y(AB(", 'mask_token': '', 'idf': [1, 2]") INDEX_BAGS(", 'output': 'tf_idf', 'sparse': true"),
            "{'values': [[2, 0], [], []], 'weights': [[10.0, 1.5], [], []]}");
    CHECK_Y(AB("") INDEX("['b', 'z']", ", 'output': 'one_hot', 'sparse': true"),
            "{'values': [[2], [0]], 'weights': [[1.0], [1.0]]}");
    CHECK_Y(AB("") INDEX("[['b', 'a']]", ", 'output': 'one_hot'"),
            "[[[0.0, 0.0, 1.0], [0.0, 1.0, 0.0]]]");
    CHECK_Y(AB("") INDEX("['b', 'b']", ", 'output': 'multi_hot'"), "[0.0, 0.0, 1.0]");
    CHECK_Y(AB("") INDEX("[[], []]", ", 'output': 'count'"), "[[0.0, 0.0, 0.0], [0.0, 0.0, 0.0]]");
}

TEST(the_mask_takes_a_slot_only_in_int_output) {
    CHECK_Y(AB(", 'mask_token': '', 'max_tokens': 3") INDEX("'b'", ", 'output': 'one_hot'"),
            "[0.0, 0.0, 1.0]");
    CHECK_FAILS(features_try(AB(", 'mask_token': '', 'max_tokens': 3") INDEX("'b'", "")), "room for 1");
}

TEST(a_list_may_start_with_its_special_tokens) {
    CHECK_Y(VOCABULARY(", 'tokens': ['', '[UNK]', 'a'], 'mask_token': ''") INDEX("['', 'z', 'a']", ""),
            "[0, 1, 2]");
    CHECK_FAILS(features_try(AB(", 'mask_token': 'b'") INDEX("'a'", "")), "is the \"mask_token\"");
}

TEST(integers_invert) {
    CHECK_Y(VOCABULARY(", 'dtype': 'int64', 'tokens': [-7, 5], 'mask_token': 0")
            CONSTANT("k", "int32", "[-1, 0, 1, 2, 3, 4]")
            Y("index_lookup", "'v', 'k'", ", 'invert': true"), "[-1, 0, -1, -7, 5, -1]");
}

TEST(bad_vocabularies_are_refused) {
    CHECK_FAILS(features_try(VOCABULARY("") INDEX("'a'", "")), "exactly one of");
    CHECK_FAILS(features_try(AB(", 'idf': [1]") INDEX("'a'", "")), "but 1 in \"idf\"");
    CHECK_FAILS(features_try(AB("") INDEX("'a'", ", 'output': 'tf_idf'")), "needs \"idf\"");
    CHECK_FAILS(features_try(AB("") INDEX("'a'", ", 'pad_to_max_tokens': true")), "\"max_tokens\"");
    CHECK_FAILS(features_try(AB("") INDEX_BAGS(", 'output': 'one_hot'")), "needs dense tokens");
    CHECK_FAILS(features_try(AB("") CONSTANT("k", "id", "1") Y("index_lookup", "'v', 'k'", "")),
                "must hold strings");
    CHECK_FAILS(features_try(AB("") CONSTANT("k", "string", "'a'") Y("lookup", "'v', 'k'", "")),
                "which index_lookup reads");
}

TEST(a_saved_vocabulary_needs_no_file) {
    test_write_file("v.txt", "5\n-3\n");
    test_write_file("data.csv", "word\nb\na\nb\n");
    test_model model = features_open(
        NODE("numbers", "vocabulary", "", ", 'dtype': 'int64', 'file': 'v.txt'")
        CONSTANT("n", "id", "[-3, 4, 5]") NODE("index", "index_lookup", "'numbers', 'n'", "")
        NODE("data", "read", "", ", 'format': 'csv', 'files': 'data.csv', 'header': true, "
                                 "'columns': [{'name': 'word', 'type': 'string'}]")
        NODE("unused", "vocabulary", "'data:word'", "") NODE("size", "table_size", "'unused'", "")
        NODE("v", "vocabulary", "'data:word'", "") INDEX("['b', 'a']", ", 'output': 'tf_idf'"));
    const char *weights = "[0.0, 0.6931472, 0.91629076]"; // ln(1 + 3/3) and ln(1 + 3/2)
    CHECK_RUN(&model, weights, "y");
    CHECK(remove("v.txt") == 0 && remove("data.csv") == 0);
    features_reload(&model);
    CHECK_RUN(&model, weights, "y");
    CHECK_RUN(&model, "[2, 0, 1]", "index");
    CHECK_FAILS(engine_run(&model, NULL, NAMES("size")), "data.csv");
    test_model_close(&model);
}

// Each letter is a token.
static weft_error *set(const test_model *model, const char *name, const char *letters,
                       const float *idf) {
    weft_string strings[TEST_MOST_NAMES];
    weft_value tokens = {.type = {WEFT_DENSE, WEFT_STRING, 1, {0}}, .data = strings};
    for (; *letters; letters++)
        strings[tokens.type.shape[0]++] = (weft_string){letters, 1};
    return weft_session_set_vocabulary(model->session, name, &tokens, idf);
}

TEST(a_replacement_is_checked_and_saved) {
    test_model model = features_open(AB(", 'idf': [1, 2]") INDEX("['a']", ", 'output': 'tf_idf'"));
    const float idf[] = {3, 4, NAN};
    CHECK_FAILS(set(&model, "v", "abc", idf), "the shape of \"y\" needs 2");
    CHECK_FAILS(set(&model, "v", "aa", idf), "\"a\" is repeated");
    CHECK_FAILS(set(&model, "v", "ba", NULL), "needs an idf");
    CHECK_FAILS(set(&model, "v", "ba", idf + 1), "not finite");
    CHECK_FAILS(set(&model, "k", "ba", idf), "not a vocabulary");
    CHECK_FAILS(set(&model, "w", "ba", idf), "\"w\"");
    CHECK_RUN(&model, "[0.0, 1.0, 0.0]", "y");
    CHECK_OK(set(&model, "v", "ba", idf));
    features_reload(&model);
    CHECK_RUN(&model, "[0.0, 0.0, 4.0]", "y");
    test_model_close(&model);
}

#define STREAM                                                                                     \
    AB("") CONSTANT("k", "string", "['a']") NODE("folded", "index_lookup", "'v', 'k'", "")         \
    NODE("data", "from_tensor", "", ", 'dtype': 'string', 'value': ['a'], 'repeat': 'forever', "   \
                                    "'batch_size': 1, 'prefetch': 4")                              \
    Y("index_lookup", "'v', 'data'", "")

// Both fetches must come from the same tokens.
static int64_t next_index(weft_call *call) {
    CHECK_OK(weft_call_run(call, NULL, NULL));
    int64_t index = *(const int64_t *)weft_call_result(call, 0)->data;
    CHECK(index == *(const int64_t *)weft_call_result(call, 1)->data);
    return index;
}

TEST(a_replacement_reaches_work_done_ahead) {
    test_model model = features_open(STREAM);
    weft_call *call = test_model_prepare(&model, NULL, NAMES("y", "folded"));
    CHECK(next_index(call) == 1);
    CHECK_OK(set(&model, "v", "cba", NULL));
    CHECK(next_index(call) == 3);
    CHECK_OK(set(&model, "v", "", NULL));
    CHECK(next_index(call) == 0);
    test_model_close(&model);
}

static void *keep_replacing(void *model) {
    weft_error *error = NULL;
    for (int i = 0; i < 2000 && !error; i++)
        error = set(model, "v", i % 2 ? "ba" : "ab", NULL);
    return error;
}

TEST(a_run_sees_one_vocabulary_while_another_thread_replaces_it) {
    test_model model = features_open(STREAM);
    weft_call *call = test_model_prepare(&model, NULL, NAMES("y", "folded"));
    pthread_t thread;
    void *error = NULL;
    CHECK(pthread_create(&thread, NULL, keep_replacing, &model) == 0);
    size_t faults = 0;
    for (int i = 0; i < 2000; i++) {
        weft_error *failed = weft_call_run(call, NULL, NULL);
        faults += failed || *(const int64_t *)weft_call_result(call, 0)->data !=
                                *(const int64_t *)weft_call_result(call, 1)->data;
        weft_error_free(failed);
    }
    CHECK(pthread_join(thread, &error) == 0);
    CHECK_OK(error);
    CHECK(faults == 0);
    CHECK(next_index(call) == 2);
    test_model_close(&model);
}
// clang-format on
