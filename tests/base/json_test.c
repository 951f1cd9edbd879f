#include "base/json.h"

#include <stdio.h>
#include <string.h>

#include "base/json_scan.h"
#include "base/memory.h"
#include "tests/test.h"

static wf_json *parse(const char *text) {
    wf_json *json = NULL;
    CHECK_OK(wf_json_parse(text, strlen(text), "f", &json));
    return json;
}

static wf_error *try_parse(const char *text, size_t size) {
    wf_json *json = NULL;
    wf_error *error = wf_json_parse(text, size, "f", &json);
    CHECK(!error != !json);
    wf_json_free(json);
    return error;
}

static void check_written(const wf_json *json, const char *want) {
    wf_text text = {0};
    wf_json_write(&text, json);
    CHECK_TEXT(text.bytes, want);
    wf_text_free(&text);
}

TEST(json_is_written_back_with_its_own_numbers) {
    wf_json *json = parse("\xEF\xBB\xBF {\"a\":1.50E+3,\r\n\"A\":[18446744073709551615,-0,[],{}],"
                          "\"\":[true,false,null,\"\\u00e9\\ud83d\\ude00\\/\\u007f\"]} ");
    check_written(json, "{\"a\": 1.50E+3, \"A\": [18446744073709551615, -0, [], {}], "
                        "\"\": [true, false, null, \"é😀/\\u007f\"]}");
    CHECK(wf_json_count(json) == 3 && wf_json_count(wf_json_get(json, "A")) == 4);
    CHECK(!wf_json_get(wf_json_get(json, "A"), "a") && !wf_json_string(wf_json_get(json, "a")));
    wf_json_free(json);
}

TEST(json_numbers_may_be_long) {
    char text[200];
    (void)snprintf(text, sizeof text, "[0.%0100de100]", 7);
    wf_json *json = parse(text);
    float value = 0;
    CHECK_OK(wf_json_float(wf_json_first(json), &value));
    CHECK(value == 7);
    wf_json_free(json);
}

TEST(json_values_know_their_lines) {
    const char *text = "\n{\"a\": [1,\n2],\n\n\"b\": \"\\n\"}";
    wf_json *json = parse(text);
    CHECK(wf_json_line(json) == 2 && wf_json_line(wf_json_get(json, "b")) == 5);
    CHECK(wf_json_line(wf_json_next(wf_json_first(wf_json_get(json, "a")))) == 3);
    wf_json_free(json);
    CHECK_OK(wf_json_parse(text, strlen(text), NULL, &json));
    CHECK(wf_json_line(wf_json_get(json, "b")) == 0);
    wf_json_free(json);
}

TEST(bad_json_gets_a_line_and_a_cause) {
    const char *cases[][2] = {
        {"", "f:1: unexpected end"},
        {"[1,\n2,\n]", "f:2: trailing comma"},
        {"{\"a\": 1,}", "trailing comma"},
        {"{\n\"a\": 1\n\"b\": 2}", "f:2: missing comma"},
        {"[1,\n// two\n2]", "f:2: JSON has no comments"},
        {"{'a': 1}", "not single quotes"},
        {"{a: 1}", "expected a key in double quotes, got \"a\""},
        {"{\"a\" 1}", "expected \":\" after the key"},
        {"[1}", "expected \",\" or \"]\", got \"}\""},
        {"[,1]", "expected a value, got \",\""},
        {"[True]", "bare word \"True\""},
        {"[01]", "\"01\" is not a JSON number"},
        {"[1.]", "not a JSON number"},
        {"[.5]", "not a JSON number"},
        {"[1e]", "not a JSON number"},
        {"{}\n{}", "f:2: expected the end of the text"},
        {"\"a\nb\"", "f:1: a string is not closed"},
        {"\"a\tb\"", "must be escaped, as \\u0009"},
        {"\"C:\\data\"", "unknown escape"},
        {"\"\\u12\"", "four hexadecimal digits"},
        {"\"\\u0000\"", "cannot hold \\u0000"},
        {"\"\\ud83dx\"", "half of a surrogate pair"},
        {"\"\\ude00\"", "half of a surrogate pair"},
        {"\"\xC0\x80\"", "not valid UTF-8"},
        {"\xFF\xFE{", "UTF-16"},
        {"[{\"a\": 1,\n\"b\": 2,\n\"\\u0061\": 3}]", "f:3: duplicate key \"a\""},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        CHECK_FAILS(try_parse(cases[i][0], strlen(cases[i][0])), cases[i][1]);
    CHECK_FAILS(try_parse("{\0}\0", 4), "UTF-16");
    CHECK_FAILS(try_parse("{}\0x", 4), "expected the end of the text");
}

TEST(json_cut_anywhere_is_refused) {
    const char *text = "{\"a\": [-1.5e+3, true, \"\\\"\\ud83d\\ude00é\"], \"b\": {}}";
    for (size_t size = 0; size < strlen(text); size++)
        CHECK_FAILS(try_parse(text, size), "f:1: ");
    CHECK_OK(try_parse(text, strlen(text)));
}

TEST(json_nesting_is_limited) {
    char text[2 * (WF_JSON_MOST_DEPTH + 1)];
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    CHECK_OK(try_parse(text + 1, sizeof text - 2));
    CHECK_FAILS(try_parse(text, sizeof text), "nest deeper");
}

TEST(json_integers_never_pass_through_a_double) {
    wf_json *json = parse("{\"bare\": 9007199254740993, \"quoted\": \"18446744073709551615\", "
                          "\"half\": 0.5, \"huge\": 1e39}");
    int64_t value = 0;
    uint64_t id = 0;
    CHECK_OK(wf_json_int64(wf_json_get(json, "bare"), &value));
    CHECK_OK(wf_json_id(wf_json_get(json, "quoted"), &id));
    CHECK(value == 9007199254740993 && id == UINT64_MAX);
    CHECK_FAILS(wf_json_int64(wf_json_get(json, "quoted"), &value), "to 2^63 - 1, got \"184");
    CHECK_FAILS(wf_json_id(wf_json_get(json, "half"), &id), "expected a whole number, got 0.5");
    CHECK_FAILS(wf_json_id(wf_json_get(json, "huge"), &id), "without an exponent");
    CHECK_FAILS(wf_json_float(wf_json_get(json, "huge"), &(float){0}), "fits float32, got 1e39");
    CHECK_FAILS(wf_json_bool(json, &(bool){false}), "expected true or false, got an object");
    CHECK_FAILS(wf_json_int64(NULL, &value), "got nothing");
    wf_json_free(json);
}

TEST(json_members_are_replaced_in_place) {
    wf_json *json = parse("{\"a\": 1}");
    CHECK_OK(wf_json_set(json, "a", parse("2")));
    CHECK_OK(wf_json_set(json, "b", parse("3")));
    CHECK_OK(wf_json_set(json, "b", parse("[4]")));
    CHECK_OK(wf_json_set(json, "c", parse("5")));
    CHECK_OK(wf_json_set(json, "a", parse("\"x\"")));
    CHECK_FAILS(wf_json_set(wf_json_get(json, "b"), "d", parse("6")), "expected an object");
    check_written(json, "{\"a\": \"x\", \"b\": [4], \"c\": 5}");
    wf_json_free(json);
}

TEST(json_members_and_items_bring_their_own_commas) {
    wf_text text = {0};
    wf_json_put(&text, NULL, "{");
    wf_json_put_text(&text, "a", "[ ");
    wf_json_put(&text, "b", "[");
    wf_json_put_count(&text, NULL, UINT64_MAX);
    wf_json_put_text(&text, NULL, NULL);
    wf_json_put_number(&text, NULL, 0.1);
    wf_text_append(&text, "],\n ");
    wf_json_put_bool(&text, "c", false);
    wf_text_append(&text, "}");
    CHECK_TEXT(text.bytes,
               "{\"a\": \"[ \", \"b\": [18446744073709551615, null, 0.1],\n \"c\": false}");
    wf_text_free(&text);
}

TEST(json_strings_are_safe_to_print) {
    const char bytes[] = "\"\\\n\0\x1B\xC2\x9B\xFFé";
    wf_text text = {0};
    wf_json_write_string(&text, bytes, sizeof bytes - 1);
    wf_json_write_string(&text, NULL, 0);
    CHECK_TEXT(text.bytes, "\"\\\"\\\\\\n\\u0000\\u001b\\u009b\xEF\xBF\xBDé\"\"\"");
    wf_text_free(&text);
}
