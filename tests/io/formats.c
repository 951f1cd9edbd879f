// The formats other than csv.
#include <stdio.h>

#include "base/memory.h"
#include "tests/io/reading.h"

#define Y "{'name': 'y', 'type': 'float32'}"
#define S "{'name': 's', 'type': 'string'}"
#define A "{'name': 'a', 'type': 'id'}"
#define V "{'name': 'v', 'type': 'float32', 'count': 2, 'default': 9}"
#define LABEL "{'name': 'y', 'type': 'float32', 'from': '$label'}"
#define FEATURES(more) "{'name': 'x', 'type': 'id', 'from': '$features'" more "}"

// In `json`, ' stands for ".
static void check_jsonl(int line, const char *want, const char *columns, const char *json) {
    char data[512];
    (void)snprintf(data, sizeof data, "%s", json);
    for (char *at = data; *at; at++)
        if (*at == '\'')
            *at = '"';
    reading_check(__FILE__, line, &(reading){columns, .format = "jsonl", .data = data}, want);
}
#define CHECK_JSONL(...) check_jsonl(__LINE__, __VA_ARGS__)

TEST(jsonl_goes_by_key) {
    CHECK_JSONL("1 9007199254740993+18446744073709551615 0.5 -20;0 7 9 9;1 - 9 9;", Y ", " A ", " V,
                "{'y':true,'a':[9007199254740993, '-1'],'v':[0.5,-2E+1],'z':{'y':[{},'}']}}\r\n\n"
                " { 'a' : 7 , 'v' : null , 'Y' : false } \n{'Y': 5, '\\u0079': 1, 'a': []}");
    CHECK_JSONL("<\"\\/\n\xC3\xB8\xE2\x82\xAC\xF0\x9F\x98\x80> 1;", S ", " Y,
                "{'s': '\\'\\\\\\/\\n\\u00f8\\u20AC\\ud83d\\ude00', 'y': '\\u0031'}");
    CHECK_JSONL("1+2+3;", "{'name': 'a', 'type': 'id', 'split': ' '}", "{'a': ['1 2', 3]}");
}

TEST(jsonl_is_strict) {
    static const char *const cases[][2] = {
        {"{'y': 1, 'y': null}", "!a:1: the key \"y\" occurs twice"},
        {"{}", "!field \"y\": the value is absent"},
        {"{'y': [1, 2]}", "!there are 2 values"},
        {"{'y': [[1]]}", "!a flat list"},
        {"{'y': {}}", "!a flat list"},
        {"{'y': '1,5'}", "!expected a number, got \"1,5\""},
        {"{'y': 1,}", "!expected a key"},
        {"{'y' 1}", "!after the key"},
        {"{'y': 1", "!got the end of the line"},
        {"{'y': 1} {'y': 2}", "!the line to end"},
        {"{'y': 01}", "!expected a JSON value"},
        {"{'y': 1.}", "!expected a JSON value"},
        {"{'y': NaN}", "!field \"y\": expected a JSON value, got \"NaN"},
        {"{'y': 1, 'z': [1 2]}", "!or \"]\""},
        {"{'y': 1, 'z': 'a\tb'}", "!a closing quote"},
        {"{'y': 1, 'z': '\\ud83d'}", "!an escape"},
        {"{'y': 1, 'z': '\\", "!an escape"},
        {"{'y': 1}\n7", "!a:2: expected a JSON object"},
        {"{'y': 1}\n\xEF\xBB\xBF{'y': 1}", "!a:2: there is a byte-order mark"},
        {"[{'y': 1}]", "!a:1: the file is a JSON array"},
        {"\n{\n  'y': 1\n}\n", "!a:2: an object is spread over several lines"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        CHECK_JSONL(cases[i][1], Y, cases[i][0]);
    char deep[256] = "{'z':";
    for (size_t i = 5; i + 1 < sizeof deep; i++)
        deep[i] = '[';
    CHECK_JSONL("!nest deeper", Y, deep);
    CHECK_READS("!is not UTF-8", S, .format = "jsonl", .records = {"{\"s\": \"caf\xE9\"}"});
}

TEST(a_column_that_no_row_mentions_gets_a_notice) {
    reading r = {A ", " V, .format = "jsonl", .data = "{\"aa\": 1, \"V\": [1, 2]}"};
    reading_check(__FILE__, __LINE__, &r, "- 1 2;");
    CHECK_TEXT(r.notices, "a: the first rows have no field \"a\" for column \"a\"\n");
}

TEST(only_a_real_field_is_a_mention) {
    static const char *const cases[][2] = {
        {"jsonl", "{\"a\": 1, \"z\": {\"b\": \"c\"}}"},
        {"slot", "a:1 z:b y:c"},
        {"xdl", "b|c|a@1||1|0"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        reading r = {"{'name': 'x', 'type': 'id', 'from': ['a', 'b', 'c']}", .format = cases[i][0],
                     .data = cases[i][1]};
        reading_check(__FILE__, __LINE__, &r, "1 - -;");
        CHECK_TEXT(
            r.notices,
            "a: the first rows have no field \"b\" for column \"x\", nor 1 more of its fields\n");
    }
}

TEST(a_name_in_another_case_counts_without_the_exact_one) {
    CHECK_READS("3+4;5+7;", A, .format = "slot", .data = "A:3 A:4\nA:1 a:5 A:6 a:7\n");
    CHECK_READS("3;4;6;", A, .format = "xdl", .data = "||A@3|||\n||a @4|||\n||A@5;a@6|||\n");
}

TEST(libsvm_has_labels_queries_and_comments) {
    CHECK_READS(
        "1 3*0.5+10 7;-1 - 0;",
        LABEL ", " FEATURES("") ", {'name': 'q', 'type': 'int64', 'from': '$qid', 'default': 0}",
        .format = "libsvm", .data = "# \"made\n+1 qid:7 3:0.5\t10:1 # 4:4\n  # more\n-1#\n");
    CHECK_READS("3*2;4;", LABEL ", " FEATURES(""), .format = "libsvm", .data = "3:2\n1 qid:1 4:1\n",
                .fetch = "x");
    CHECK_READS("3*2;", LABEL ", " FEATURES(""), .format = "libsvm", .records = {"3:2"},
                .fetch = "x");
    CHECK_READS("!a:1: field \"$label\"", LABEL, .format = "libsvm", .data = "3:2\n");
    CHECK_READS("!expected index:value, got \"3\"", FEATURES(""), .format = "libsvm",
                .data = "1 3\n");
    CHECK_READS("!before the colon", FEATURES(""), .format = "libsvm", .data = "1 :3\n");
    CHECK_READS("!no field \"y\"; its own are \"$label\"", Y, .format = "libsvm");
}

TEST(csv_does_not_pass_for_labels_without_features) {
    CHECK_READS("!looks like csv", FEATURES(""), .format = "libsvm", .data = "y,x\n1,0.5\n");
    CHECK_READS("!looks like csv", FEATURES(""), .format = "libffm", .data = "1;2\n0;3\n");
    CHECK_READS("-;3;", FEATURES(""), .format = "libsvm", .data = "1,2\n0,1 3:1\n");
}

TEST(libffm_sorts_features_into_fields) {
    CHECK_READS("5*0.5+6 - 7;", FEATURES(", 'count': 3"), .format = "libffm",
                .data = "1 0:5:0.5 2:7:1 0:6:1\n");
    CHECK_READS("!\"3:7:1\" is past the last field", FEATURES(", 'count': 3"), .format = "libffm",
                .data = "1 3:7:1\n");
    CHECK_READS("!expected field:index:value", FEATURES(""), .format = "libffm", .data = "1 0:7\n");
}

TEST(multislot_goes_by_position) {
    static const char *const cases[][3] = {
        {"1 0 2 7 7 2 1 2\n1 1 0 0 \n", NULL, "0 7+7 1 2;1 - 9 9;"},
        {"2 7 7 2 1 2\n", "a v", "7+7 1 2;"},
        {"2 7 7 2 1 2\n", NULL, "!a:1: the rows have 2 fields"},
        {"1 0 1 7\n1 0 1 7 0\n", "a v", "!a:1: field \"v\": expected a count"},
        {"1 0 3 7 8\n", NULL, "!field \"a\": the line ends after 2 of its 3 values"},
        {"1 0 0 0\n1 0 0 0 5\n", NULL, "!a:2: \"5\" follows the last"},
        {"1 0 -1 0\n", NULL, "!expected a count of values, got \"-1\""},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        CHECK_READS(cases[i][2], Y ", " A ", " V, .format = "multislot", .data = cases[i][0],
                    .fetch = cases[i][1]);
}

TEST(slot_pairs_come_in_any_order) {
    CHECK_READS("1 5+6 <\"x:y>;0 - <>;", Y ", " A ", " S, .format = "slot",
                .data = "a:5 s:\"x:y z:1 y:1 a:6\ny:0 \n");
    CHECK_READS("<x:y> 1;", S ", " Y, "'value_first': true", "1:y x:y:s\n", .format = "slot");
    CHECK_READS("!set \"value_first\" to true", A, .format = "slot", .data = "5:a\n");
    CHECK_READS("!a:1: expected slot:value, got \"7\"", A, .format = "slot", .data = "a:5 7\n");
    CHECK_READS("!takes no \"group_by\"", A, "'group_by': 'a'", .format = "slot");
}

TEST(xdl_has_keys_labels_and_features) {
    CHECK_READS("<k,1> 1 0 5*0.5+6 3 4;<k2> 0 1 - 9 9;",
                "{'name': 'k', 'type': 'string', 'from': '$key'}, "
                "{'name': 'y', 'type': 'int64', 'from': '$label', 'count': 2}, " A ", " V,
                .format = "xdl", .data = "k,1|g|z@1;a@5:0.5,6;|v@3,4|1.0,0.0|15\nk2||||0,1|\n");
    CHECK_READS("!the six parts", A, .format = "xdl", .data = "k|g|a@1||1\n");
    CHECK_READS("!\"a\" occurs twice", A, .format = "xdl", .data = "k|g|a@1;a@2||1|0\n");
    CHECK_READS("!expected name@values", A, .format = "xdl", .data = "k|g|a:1||1|0\n");
    CHECK_READS("!has a weight", Y, .format = "xdl", .data = "k|g|y@1:2||1|0\n");
    CHECK_READS("!no field \"$keys\"", "{'name': 'k', 'type': 'id', 'from': '$keys'}",
                .format = "xdl");
}
