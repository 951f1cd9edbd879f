// Lookup tables and their files.
#include <stdio.h>

#include "tests/features/features.h"

// clang-format off
#define TABLE(key, value, more)                                                                    \
    NODE("t", "lookup_table", "", ", 'key_dtype': '" key "', 'value_dtype': '" value "'" more)
#define LOOK_UP(dtype, keys) CONSTANT("k", dtype, keys) Y("lookup", "'t', 'k'", "")
#define FROM_FILE(more)                                                                            \
    TABLE("string", "int32", ", 'default': -1, 'file': 't.csv', 'delimiter': ',', 'key': 0, "      \
                             "'value': 1" more)                                                    \
    LOOK_UP("string", "['a', '\\u00e9', 'b,\\'c']")

static weft_error *read_file(const char *text, const char *nodes) {
    test_write_file("t.csv", text);
    return features_try(nodes);
}

TEST(a_file_may_be_saved_in_any_ordinary_way) {
    const char *const *texts = NAMES("a,1\n\xC3\xA9,2\n", "\357\273\277a,1\r\n\xC3\xA9,2",
                                     "a,1\r\xC3\xA9,2\r", "a, 1.0,\n\xE9,\"2\",\n,,\n \n");
    for (; *texts; texts++)
        CHECK_RESULT(read_file(*texts, FROM_FILE("")), "[1, 2, -1]");
    CHECK_RESULT(read_file("key,n\na,1\nbad\n", FROM_FILE(", 'header': true, 'limit': 1")),
                 "[1, -1, -1]");
}

TEST(spaces_and_quotes_are_the_users_choice) {
    const char *text = " a ,1\n\"b,\"\"c\",3\n";
    CHECK_FAILS(read_file(text, FROM_FILE("")), "t.csv:1: \" a \" has spaces or quotes");
    CHECK_RESULT(read_file(text, FROM_FILE(", 'trim': true")), "[1, -1, 3]");
    CHECK_RESULT(read_file(" a ,1\na,2\n", FROM_FILE(", 'trim': false")), "[2, -1, -1]");
}

TEST(a_bad_file_is_refused_by_line) {
    CHECK_FAILS(read_file("a,1\n\nb,2\n", FROM_FILE("")), "t.csv:2: the line is blank");
    CHECK_FAILS(read_file("a,1\na,2\n", FROM_FILE("")), "t.csv:2: the key \"a\" is repeated");
    CHECK_FAILS(read_file("a,1\nb,2,5\n", FROM_FILE("")), "first entry's 2 columns");
    CHECK_FAILS(read_file("a;1\n", FROM_FILE("")), "check \"delimiter\"");
    CHECK_FAILS(read_file("\"a\nb\",1\n", FROM_FILE("")), "next line");
    CHECK_FAILS(read_file("key,n\n", FROM_FILE("")), "set \"header\"");
    CHECK_FAILS(read_file("a,2147483648\n", FROM_FILE("")), "fits int32");
    CHECK_FAILS(read_file("a,1\n", FROM_FILE(", 'limit': 2")), "has 1 entries");
    CHECK_FAILS(read_file("\n", FROM_FILE("")), "no entries");
}

TEST(a_saved_table_needs_no_file) {
    test_write_file("t.csv", "a,1\n\xC3\xA9,-2\n");
    test_model model = features_open(FROM_FILE(""));
    CHECK(remove("t.csv") == 0);
    features_reload(&model);
    CHECK_RUN(&model, "[1, -2, -1]", "y");
    test_model_close(&model);
}

TEST(bad_tables_are_refused_at_load) {
    CHECK_FAILS(features_try(TABLE("id", "id", ", 'default': 0") LOOK_UP("id", "1")), "\"mutable\"");
    CHECK_FAILS(features_try(TABLE("id", "id", ", 'default': 0, 'keys': [1, 2], 'values': [1]")
                             LOOK_UP("id", "1")), "2 keys but 1 values");
    CHECK_FAILS(features_try(TABLE("id", "id", ", 'default': 0, 'file': 't', 'key': 'word'")
                             LOOK_UP("id", "1")), "a column number");
    CHECK_FAILS(features_try(TABLE("int32", "id", ", 'default': 0, 'mutable': true")
                             LOOK_UP("int64", "1")), "must hold int32");
    CHECK_FAILS(features_try(TABLE("id", "id", ", 'default': 0, 'keys': [], 'values': []")
                             CONSTANT("k", "id", "1") Y("remove", "'t', 'k'", "")), "cannot change");
}

#define MUTABLE                                                                                    \
    TABLE("string", "string", ", 'default': '?', 'mutable': true")                                 \
    NODE("keys", "placeholder", "", ", 'dtype': 'string', 'shape': [-1]")                          \
    NODE("values", "placeholder", "", ", 'dtype': 'string', 'shape': [-1]")                        \
    NODE("put", "insert", "'t', 'keys', 'values'", "") NODE("drop", "remove", "'t', 'keys'", "")   \
    NODE("strict", "vocabulary", "", ", 'tokens': ['a'], 'oov_buckets': 0")                        \
    NODE("check", "index_lookup", "'strict', 'keys'", "") LOOK_UP("string", "['a', 'b', '']")

TEST(a_mutable_table_changes_only_in_runs_that_succeed) {
    test_model model = features_open(MUTABLE);
    features_reload(&model);
    const char *const *first = NAMES("keys", "['a', '', 'b']", "values", "['x', 'y', '']");
    const char *const *second = NAMES("keys", "['a', 'b']", "values",
                                      "['long enough to move the bytes of all the others', 'z']");
    CHECK_RESULT(engine_run(&model, first, NAMES("y", "put")), "['?', '?', '?']");
    CHECK_FAILS(engine_run(&model, second, NAMES("put", "check")), "\"b\" is not in");
    CHECK_FAILS(engine_run(&model, NAMES("keys", "['a']", "values", "[]"), NAMES("put")), "shape");
    CHECK_FAILS(engine_run(&model, second, NAMES("put", "drop")), "in the same run");
    CHECK_RESULT(engine_run(&model, second, NAMES("y", "put")), "['x', '', 'y']");
    CHECK_OK(engine_run(&model, NAMES("keys", "['a', 'a', 'absent']"), NAMES("drop")));
    features_reload(&model);
    CHECK_RUN(&model, "['?', 'z', 'y']", "y");
    test_model_close(&model);
}

TEST(insert_reads_a_variable_before_its_update) {
    test_model model = features_open(
        TABLE("id", "float32", ", 'default': 0, 'mutable': true")
        NODE("w", "variable", "", ", 'init': 3") NODE("step", "sgd", "'w'", ", 'learning_rate': 1")
        NODE("put", "insert", "'t', 'k', 'w'", "") LOOK_UP("int32", "-1"));
    CHECK_OK(engine_run(&model, NULL, NAMES("step", "put")));
    features_reload(&model);
    CHECK_RUN(&model, "3.0", "y");
    CHECK_RUN(&model, "2.0", "w");
    test_model_close(&model);
}
// clang-format on
