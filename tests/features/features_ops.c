// Buckets, normalization, crosses, and taking values apart.
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "tests/features/features.h"

// clang-format off
#define X(value) CONSTANT("x", "float32", value)

TEST(fingerprints_are_tensorflows) {
    CHECK(wf_fingerprint("", 0) == UINT64_C(11160318154034397263));
    CHECK_Y(BAGS("x", "string", ", 'values': [['a', 'hello'], []], 'weights': [[2, 3], []], "
                                "'positions': [[1, 4], []]")
            Y("hash_bucket", "'x'", ", 'buckets': 1000"),
            "{'values': [[939, 296], []], 'weights': [[2.0, 3.0], []], 'positions': [[1, 4], []]}");
}

TEST(bad_buckets_are_refused) {
    CHECK_FAILS(features_try(X("[1]") Y("bucketize", "'x'", ", 'boundaries': [2, 1]")),
                "1.0 follows 2.0");
    CHECK_FAILS(features_try(X("[1]") Y("bucketize", "'x'", ", 'boundaries': 2")), "a list");
    CHECK_FAILS(features_try(CONSTANT("x", "id", "[1]") Y("hash_bucket", "'x'", ", 'buckets': 2")),
                "must hold strings");
    CHECK_FAILS(features_try(INPUT("x", "[-1, -1]") Y("quantile_bucketize", "'x'", ", 'buckets': 2")),
                "last axis must be known");
}

TEST(a_common_value_gets_a_quantile_bucket_of_its_own) {
    CHECK_Y(X("[[0, 8], [0, 7], [0, 6], [0, 5], [0, 4], [0, 3], [0, 2], [1, 1]]")
            Y("quantile_bucketize", "'x'", ", 'buckets': 4"),
            "[[0, 3], [0, 3], [0, 2], [0, 2], [0, 1], [0, 1], [0, 0], [3, 0]]");
}

TEST(normalize_takes_or_fits_its_statistics) {
    CHECK_Y(X("[[1, 7], [5, 7]]") Y("normalize", "'x'", ""), "[[-1.0, 0.0], [1.0, 0.0]]");
    CHECK_Y(X("[16777214, 16777216]") Y("normalize", "'x'", ""), "[-1.0, 1.0]");
    CHECK_Y(X("[[1, 7]]") Y("normalize", "'x'", ", 'mean': 3, 'variance': [4, 0]"), "[[-1.0, 4.0]]");
    CHECK_FAILS(features_try(X("[1]") Y("normalize", "'x'", ", 'mean': 3")), "both");
    CHECK_FAILS(features_try(X("[1]") Y("normalize", "'x'", ", 'mean': 3, 'variance': -1")),
                "negative");
    CHECK_FAILS(features_try(X("[[1, 2, 3]]") Y("normalize", "'x'", ", 'mean': [1, 2], 'variance': 1")),
                "2 columns");
    CHECK_FAILS(features_try(X("[0]") NODE("log", "log", "'x'", "") Y("normalize", "'log'", "")),
                "-inf");
    CHECK_FAILS(features_try(X("[]") Y("normalize", "'x'", "")), "no rows");
}

TEST(each_normalize_has_its_own_gradient) {
    CHECK_Y(X("[1, 5]") NODE("a", "normalize", "'x'", "")
            NODE("b", "normalize", "'x'", ", 'mean': 0, 'variance': 16")
            NODE("sum", "add", "'a', 'b'", "") Y("gradient", "'sum', 'x'", ""), "[0.75, 0.75]");
}

#define FITTED(batch_size)                                                                         \
    NODE("data", "read", "", ", 'format': 'csv', 'files': 'data.csv', 'batch_size': " batch_size   \
         ", 'columns': [{'name': 'x', 'type': 'float32', 'from': ['a', 'b']}]")                    \
    NODE("z", "normalize", "'data:x'", "") Y("quantile_bucketize", "'data:x'", ", 'buckets': 4096")

static void write_numbers(void) {
    wf_text text = {0};
    uint64_t random = 7;
    wf_text_append(&text, "a,b\n");
    for (int row = 0; row < 9000; row++)
        wf_text_format(&text, "%d,%d\n", (int)(test_uniform(&random) * 1e6), row);
    test_write_file("data.csv", text.bytes);
    wf_text_free(&text);
}

static uint64_t hash_of_results(const test_model *model) {
    const char *const *feeds = NAMES("data:x", "[[1234, 77], [500000, 4500], [876543, 8100]]");
    CHECK_OK(engine_run(model, feeds, NAMES("y")));
    uint64_t hash = wf_hash_text(engine_result, 0);
    CHECK_OK(engine_run(model, feeds, NAMES("z")));
    return wf_hash_text(engine_result, hash);
}

TEST(statistics_ignore_batching_and_outlive_their_data) {
    write_numbers();
    test_model small = features_open(FITTED("37"));
    test_model large = features_open(FITTED("5000"));
    uint64_t want = hash_of_results(&small);
    CHECK(remove("data.csv") == 0);
    features_reload(&small);
    CHECK(hash_of_results(&small) == want);

    features_reload(&large); // It was never fitted, and stays so.
    CHECK_FAILS(engine_run(&large, NAMES("data:x", "[[1, 2]]"), NAMES("z")), "data.csv");
    test_model_close(&large);
    write_numbers();
    large = features_open(FITTED("5000"));
    CHECK(hash_of_results(&large) == want);
    test_model_close(&small);
    test_model_close(&large);
}

#define CROSSED(more)                                                                              \
    BAGS("a", "id", ", 'values': [[1, 2], [], [2]], 'weights': [[2, 3], [], [1]]")                 \
    BAGS("b", "string", ", 'values': [[['p'], ['q']], [['p'], []], [[], ['p']]], "                 \
                        "'weights': [[[1], [5]], [[1], []], [[], [7]]]")                           \
    CONSTANT("c", "int32", "[9, 9, 9]")                                                            \
    NODE("x", "cross", "'a', 'b', 'c'", more) NODE("parts", "sparse_parts", "'x'", "")             \
    Y("unique", "'parts'", "")

TEST(a_cross_is_the_product_of_the_rows_bags) {
    test_model model = features_open(CROSSED(""));
    CHECK_RUN(&model, "[4, 0, 1]", "parts:lengths");
    CHECK_RUN(&model, "[2.0, 10.0, 3.0, 15.0, 7.0]", "parts:weights");
    CHECK_RUN(&model, "[0, 1, 2, 3, 2]", "y:index");
    test_model_close(&model);
    CHECK_Y(CROSSED(", 'buckets': 1"), "[0]");
}

// Saved models hold rows under these ids.
TEST(crossed_ids_follow_their_formula) {
    uint64_t id = wf_random(wf_random(wf_hash_text("n", 0), UINT64_MAX), wf_hash_text("p", 0));
    char want[64];
    (void)snprintf(want, sizeof want, "{'values': [[%llu]], 'weights': [[1.0]]}",
                   (unsigned long long)id);
    CHECK_Y(CONSTANT("a", "int32", "[-1]") CONSTANT("b", "string", "[['p']]")
            Y("cross", "'a', 'b'", ", 'namespace': 'n'"), want);
}

TEST(impossible_crosses_are_refused) {
    CHECK_FAILS(features_try(CONSTANT("a", "id", "[1]") CONSTANT("b", "id", "[1, 2]")
                             Y("cross", "'a', 'b'", "")), "input 2 has 2 rows");
    CHECK_FAILS(features_try(CONSTANT("a", "id", "1, 'shape': [1, 65536]")
                             Y("cross", "'a', 'a', 'a', 'a'", "")), "past the limit");
}

TEST(sparse_parts_undoes_sparse_from_segments) {
    test_model model = features_open(
        BAGS("x", "string", ", 'values': [['a', 'b'], [], ['a']], 'positions': [[0, 3], [], [2]]")
        NODE("p", "sparse_parts", "'x'", "")
        NODE("again", "sparse_from_segments", "'p:values', 'p:ends', 'p:weights'", "")
        NODE("q", "sparse_parts", "'again'", "") Y("unique", "'p:values'", ""));
    CHECK_RUN(&model, "{'values': [['a', 'b'], [], ['a']], 'weights': [[1.0, 1.0], [], [1.0]]}",
              "again");
    CHECK_RUN(&model, "[0, 3, 2]", "p:positions");
    CHECK_RUN(&model, "[0, 1, 0]", "q:positions");
    CHECK_RUN(&model, "['a', 'b']", "y");
    CHECK_RUN(&model, "[2, 1]", "y:counts");
    test_model_close(&model);
    CHECK_Y(CONSTANT("x", "int32", "[[0, -1], [-1, 4]]") Y("unique", "'x'", ""), "[0, -1, 4]");
    CHECK_Y(CONSTANT("x", "id", "[]") Y("unique", "'x'", ""), "[]");
}
// clang-format on
