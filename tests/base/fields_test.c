#include "base/fields.h"

#include <string.h>

#include "base/value.h"
#include "tests/test.h"

typedef struct {
    int64_t dim, start;
    bool keep_dims;
    float rate, shift;
    const char *token;
    wf_dtype dtype;
    wf_shape shape, axis;
    wf_strings names, files;
    const wf_json *init;
} attributes;

static const wf_field fields[] = {
    WF_FIELD(attributes, dim, COUNT, "", .required = true),
    WF_FIELD(attributes, start, INT, "", .fallback = "-3"),
    WF_FIELD(attributes, keep_dims, BOOL, "", .fallback = "true"),
    WF_FIELD(attributes, rate, NON_NEGATIVE, "", .fallback = "0.5"),
    WF_FIELD(attributes, shift, FLOAT, ""),
    WF_FIELD(attributes, token, STRING, "", .fallback = "\"[UNK]\""),
    WF_FIELD(attributes, dtype, CHOICE, "", .fallback = "\"id\"", .choices = wf_dtype_names),
    WF_FIELD(attributes, shape, SHAPE, ""),
    WF_FIELD(attributes, axis, INTS, ""),
    WF_FIELD(attributes, names, STRINGS, "", .fallback = "[\"NA\"]"),
    WF_FIELD(attributes, files, PATHS, ""),
    WF_FIELD(attributes, init, JSON, ""),
    {0},
};

typedef struct {
    wf_arena arena;
    wf_json *json;
    attributes got;
    int line;
} fixture;

static wf_error *read_text(fixture *f, const char *folder, const char *text) {
    static const char *const other[] = {"op", NULL};
    *f = (fixture){0};
    CHECK_OK(wf_json_parse(text, strlen(text), "f", &f->json));
    wf_field_reader reader = {.arena = &f->arena, .folder = folder, .other = other};
    wf_error *error = wf_fields_read(&reader, fields, f->json, &f->got);
    f->line = reader.line;
    return error;
}

static void release(fixture *f) {
    wf_arena_free(&f->arena);
    wf_json_free(f->json);
}

TEST(absent_fields_take_their_defaults) {
    fixture f;
    CHECK_OK(read_text(&f, NULL, "{\"dim\": 4, \"op\": 1, \"comment\": [{}]}"));
    CHECK(f.got.dim == 4 && f.got.start == -3 && f.got.keep_dims && f.got.rate == 0.5F);
    CHECK(f.got.dtype == WF_ID && f.got.files.count == 0 && !f.got.init);
    CHECK(f.got.shape.rank == WF_ABSENT_RANK && f.got.axis.rank == WF_ABSENT_RANK);
    CHECK_TEXT(f.got.token, "[UNK]");
    CHECK_TEXT(f.got.names.items[0], "NA");
    release(&f);
}

TEST(fields_of_every_kind_are_read) {
    fixture f;
    CHECK_OK(read_text(&f, "graphs",
                       "{\"dim\": \"8\", \"keep_dims\": false, \"shift\": -2, \"init\": null,"
                       "\"dtype\": \"int64\", \"shape\": [-1, 0, 3], \"axis\": -2,"
                       "\"names\": \"a\", \"files\": [\"x.csv\", \"/y.csv\", \"-\"]}"));
    CHECK(f.got.dim == 8 && !f.got.keep_dims && f.got.shift == -2 && f.got.dtype == WF_INT64);
    CHECK(wf_shape_equal(&f.got.shape, &WF_SHAPE(-1, 0, 3)));
    CHECK(wf_shape_equal(&f.got.axis, &WF_SHAPE(-2)));
    CHECK(wf_json_is(f.got.init, WF_JSON_NULL));
    CHECK(f.got.names.count == 1 && f.got.files.count == 3);
    CHECK_TEXT(f.got.files.items[0], "graphs/x.csv");
    CHECK_TEXT(f.got.files.items[1], "/y.csv");
    CHECK_TEXT(f.got.files.items[2], "graphs/-");
    release(&f);
}

TEST(a_path_field_never_means_standard_input) {
    fixture f;
    CHECK_OK(read_text(&f, NULL, "{\"dim\": 1, \"files\": \"-\"}"));
    CHECK_TEXT(f.got.files.items[0], "./-");
    release(&f);
}

TEST(bad_fields_get_a_line_and_a_cause) {
    // Each fault is on line 2.
    const char *cases[][2] = {
        {"\n[]", "expected an object, got a list"},
        {"\n{\n\"start\": 1}", "\"dim\" is required"},
        {"{\n\"dim\": 0}", "\"dim\": expected a whole number of at least 1, got 0"},
        {"{\n\"dim\": 1099511627777}", "at most 2^40"},
        {"{\n\"keepdims\": 1}", "unknown attribute \"keepdims\"; did you mean \"keep_dims\"?"},
        {"{\"dim\": 1,\n\"rate\": -1}", "\"rate\": expected a number of at least 0, got -1"},
        {"{\"dim\": 1,\n\"token\": 5}", "expected a string, got 5"},
        {"{\"dim\": 1,\n\"dtype\": \"flaot32\"}",
         "\"id\" or \"id128\", got \"flaot32\"; did you mean \"float32\"?"},
        {"{\"dim\": 1,\n\"dtype\": 3}", "or \"id128\", got 3"},
        {"{\"dim\": 1,\n\"shape\": 3}", "expected a list of sizes, got 3"},
        {"{\"dim\": 1, \"shape\": [1,\n-2]}", "known at run time, got -2"},
        {"{\"dim\": 1,\n\"shape\": [4294967296, 4294967296]}", "past the limit"},
        {"{\"dim\": 1,\n\"axis\": [1, 2, 3, 4, 5, 6, 7, 8, 9]}", "at most 8 numbers, got 9"},
        {"{\"dim\": 1, \"names\": [\"a\",\nnull]}", "expected a string, got null"},
        {"{\"dim\": 1,\n\"files\": \"\"}", "expected a path, got \"\""},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        fixture f;
        CHECK_FAILS(read_text(&f, NULL, cases[i][0]), cases[i][1]);
        CHECK(f.line == 2);
        release(&f);
    }
}
