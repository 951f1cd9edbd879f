#include "base/value_json.h"

#include <math.h>
#include <string.h>

#include "tests/test.h"

// Reads `text`, and checks the value's type and how it is written. A rank of 0 is inferred.
static wf_error *rewrite(wf_type type, const char *text, const char *want_type, const char *want) {
    wf_json *json = NULL;
    CHECK_OK(wf_json_parse(text, strlen(text), NULL, &json));
    wf_value value = {0};
    wf_storage storage = {0};
    wf_error *error = wf_value_from_json(json, &type, &value, &storage);
    wf_json_free(json);
    if (!error && want) {
        wf_text written = {0};
        wf_value_write_json(&written, &value);
        CHECK_TEXT(wf_type_text(&value.type).text, want_type);
        CHECK_TEXT(written.bytes, want);
        wf_text_free(&written);
    }
    wf_storage_free(&storage);
    return error;
}

static void check_dense(wf_dtype dtype, const char *text, const char *want_type) {
    CHECK_OK(rewrite((wf_type){.kind = WF_DENSE, .dtype = dtype}, text, want_type, text));
}

static wf_error *try_read(wf_kind kind, wf_dtype dtype, const char *text) {
    return rewrite((wf_type){.kind = kind, .dtype = dtype}, text, NULL, NULL);
}

TEST(dense_values_survive_json) {
    check_dense(WF_FLOAT32, "0.1", "float32 []");
    check_dense(WF_FLOAT32, "[[1.0, 2.5, 3.0], [-4.0, 1e-30, 6.0]]", "float32 [2, 3]");
    check_dense(WF_FLOAT32, "[[], []]", "float32 [2, 0]");
    check_dense(WF_INT32, "[-2147483648, 2147483647]", "int32 [2]");
    check_dense(WF_INT64, "[-9223372036854775808, 9007199254740993]", "int64 [2]");
    check_dense(WF_STRING, "[\"\", \"a\\\"b\\n\", \"é日本\"]", "string [3]");
    check_dense(WF_ID128, "[1, 18446744073709551615]", "id128 []");
    check_dense(WF_ID128, "[[1, 2], [3, 4], [5, 6]]", "id128 [3]");
    check_dense(WF_ID128, "[]", "id128 [0]");
    CHECK_OK(rewrite(wf_dense_type(WF_ID, WF_SCALAR), "-1", "id []", "18446744073709551615"));
}

TEST(an_empty_batch_takes_its_inner_axes_from_the_type) {
    CHECK_OK(rewrite(wf_dense_type(WF_FLOAT32, WF_SHAPE(-1, 13)), "[]", "float32 [0, 13]", "[]"));
    CHECK_OK(rewrite((wf_type){WF_SPARSE, WF_ID, WF_SHAPE(-1, 26)}, "[]", "sparse id [0, 26]",
                     "{\"values\": [], \"weights\": []}"));
}

TEST(sparse_values_survive_json) {
    wf_type ids = {.kind = WF_SPARSE, .dtype = WF_ID};
    CHECK_OK(rewrite(ids, "[[], [7, 7], [3]]", "sparse id [3]",
                     "{\"values\": [[], [7, 7], [3]], \"weights\": [[], [1.0, 1.0], [1.0]]}"));
    const char *full = "{\"values\": [[[], [1, 2]], [[3], []]], "
                       "\"weights\": [[[], [0.5, 2.0]], [[-1.0], []]], "
                       "\"positions\": [[[], [1, 4]], [[0], []]]}";
    CHECK_OK(rewrite(ids, full, "sparse id [2, 2]", full));
    const char *wide = "{\"values\": [[[1, 2]], []], \"weights\": [[1.0], []]}";
    CHECK_OK(
        rewrite((wf_type){.kind = WF_SPARSE, .dtype = WF_ID128}, wide, "sparse id128 [2]", wide));
}

TEST(updates_and_non_finite_floats_are_null) {
    float data[] = {NAN, -INFINITY};
    wf_text text = {0};
    wf_value_write_json(&text,
                        &(wf_value){.type = wf_dense_type(WF_FLOAT32, WF_SHAPE(2)), .data = data});
    wf_value_write_json(&text, &(wf_value){.type.kind = WF_UPDATE});
    CHECK_TEXT(text.bytes, "[null, null]null");
    wf_text_free(&text);
}

TEST(bad_tensors_get_a_place_and_a_cause) {
    CHECK_FAILS(try_read(WF_DENSE, WF_FLOAT32, "[[1, 2], [3]]"),
                "[1]: expected a list of 2 like the first, got one of 1");
    CHECK_FAILS(try_read(WF_DENSE, WF_FLOAT32, "[[1], 2]"), "[1]: expected a list of 1, got 2");
    CHECK_FAILS(try_read(WF_DENSE, WF_FLOAT32, "[1, [2]]"), "[1]: expected a number, got a list");
    CHECK_FAILS(try_read(WF_DENSE, WF_INT32, "[[1], [2], [2147483648]]"),
                "[2][0]: expected a whole number that fits int32");
    CHECK_FAILS(try_read(WF_DENSE, WF_STRING, "[\"a\", 1]"), "[1]: expected a string");
    CHECK_FAILS(try_read(WF_DENSE, WF_ID128, "[[1, 2, 3]]"), "[0]: expected an id128");
    CHECK_FAILS(try_read(WF_DENSE, WF_ID, "[[[[[[[[[1]]]]]]]]]"), "limit of 8 axes");
}

TEST(bad_bags_get_a_place_and_a_cause) {
    const char *cases[][2] = {
        {"7", "expected a list of bags, got 7"},
        {"[1, 2]", "\"values\": [0]: expected a bag, as a list, got 1"},
        {"[[[1], [2]], [[3]]]", "[1]: expected a list of 2"},
        {"{\"weights\": []}", "\"values\" is required"},
        {"{\"values\": [], \"weight\": []}", "did you mean \"weights\"?"},
        {"{\"values\": [[1], [2, 3]], \"weights\": [[1], [2]]}",
         "\"weights\": [1]: expected a list of 2 as in \"values\", got one of 1"},
        {"{\"values\": [[1]], \"positions\": [[-1]]}", "[0][0]: expected a position of at least 0"},
        {"{\"values\": [[1, 2]], \"positions\": [[3, 3]]}",
         "[0][1]: a bag's positions must increase"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        CHECK_FAILS(try_read(WF_SPARSE, WF_ID, cases[i][0]), cases[i][1]);
}
