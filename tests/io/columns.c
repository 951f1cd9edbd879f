// Column definitions, and what they make of cells.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "io/convert.h"
#include "tests/io/reading.h"

#define COLUMN(type, more) "{'name': 'x', 'type': '" type "'" more "}"

TEST(numbers_are_read_in_every_spelling) {
    CHECK_READS("0;7;12345678;123456792;-1;0.5;1000;3;", COLUMN("float32", ""),
                .data = "x\n0\n007\n12345678\n123456789\n-1\n+.5\n1e3\n\" 3 \"\n");
    CHECK_READS("3;99999999;-9223372036854775808;9007199254740993;", COLUMN("int64", ""),
                .data = "x\n3.0\n99999999\n-9223372036854775808\n9007199254740993\n");
    CHECK_READS("0;18446744073709551615;18446744073709551615;4;", COLUMN("id", ""),
                .data = "x\n0\n-1\n18446744073709551615\n4.0\n");
}

TEST(only_digits_pass_for_digits) {
    for (int byte = '#'; byte < 256; byte++) {
        char data[16];
        (void)snprintf(data, sizeof data, "x\n1%c2\n", byte);
        if (byte < '0' || byte > '9')
            CHECK_READS("!a:2: field \"x\"", COLUMN("int64", ""), "'delimiter': '!'", data);
    }
}

TEST(bad_cells_name_line_field_and_text) {
    CHECK_READS("!a:4: field \"x\": expected a number, got \"4x5\"", COLUMN("float32", ""),
                .data = "x\n1\n\n4x5\n");
    CHECK_READS("!too large for float32", COLUMN("float32", ""), .data = "x\n1e39\n");
    CHECK_READS("!expected an integer, got \"3.5\"", COLUMN("int64", ""), .data = "x\n3.5\n");
    CHECK_READS("!\"18446744073709551616\"", COLUMN("id", ""), .data = "x\n18446744073709551616");
    CHECK_READS("!has no \"default\"", COLUMN("float32", ""), .data = "x,y\n,2\n");
    CHECK_READS("!\"caf\\xe9\" is not UTF-8", COLUMN("token", ""), .records = {"caf\xE9"});
}

TEST(default_missing_and_map) {
    const char *data = "x,y\n,0\n?,0\n99,0\nyes,0\n7,0\n12,0\n";
#define RULES ", 'missing': ['?', '99'], 'map': {'yes': 1, '7': 2}"
    CHECK_READS("-1;-1;-1;1;2;12;", COLUMN("float32", ", 'default': -1" RULES), .data = data);
    CHECK_READS("5;5;5;1;2;12;", COLUMN("int64", ", 'default': 5" RULES), .data = data);
    CHECK_READS("-;-;-;1;2;12;", COLUMN("id", RULES), .data = data);
    CHECK_READS("<>;<>;<99>;<y>;<7>;<12>;",
                COLUMN("string", ", 'missing': '?', 'map': {'yes': 'y'}"), .data = data);
    CHECK_READS("<none>;", COLUMN("string", ", 'default': 'none'"), .data = "x,y\n,0\n");
    CHECK_READS("4;", COLUMN("int64", ", 'map': {'': 4}"), .data = "x,y\n,0\n");
}

TEST(split_cuts_cells_into_entries) {
    CHECK_READS("1+2+1;-;3+4;-;", COLUMN("id", ", 'split': '|', 'missing': 'NA'"),
                .data = "x,y\n1|2|1,0\n,0\n|3 | NA||4|,0\nNA,0\n");
    CHECK_READS("1+2;3;", COLUMN("id", ", 'split': '::'"), .data = "1::2\n3\n");
    CHECK_READS("1+2;3+4;", COLUMN("id", ", 'split': ','"), .data = "1,2\n3,4\n");
#define PAIRS ", 'from': ['p', 'q'], 'count': 2, 'split': ' ', 'default': 9"
    CHECK_READS("1 2 3 4;9 9 5 6;", COLUMN("float32", PAIRS), .data = "1 2,3  4\n,5 6\n");
    CHECK_READS("!field \"q\": \"count\" is 2, but there are 3", COLUMN("int64", PAIRS),
                .data = "1 2,3 4 5\n");
}

TEST(strings_and_integers_can_be_bags) {
    CHECK_READS("<a>+<b c>;-;<d>;", COLUMN("string", ", 'sparse': true, 'split': '|'"),
                .data = "x,y\na|b c,0\n,0\nd|,0\n");
    CHECK_READS("-3;-;4;", COLUMN("int64", ", 'sparse': true"), .data = "x,y\n-3,0\n,0\n4,0\n");
    CHECK_READS("<a>+<b>;", COLUMN("string", ", 'sparse': true"), .format = "jsonl",
                .data = "{\"x\": [\"a\", null, \"b\"]}");
}

TEST(a_cutoff_keeps_the_first_or_last_entries) {
    const char *data = "x\n1|2||3\n4\n5|6|7|8\n";
    CHECK_READS("1+2;4;5+6;", COLUMN("id", ", 'split': '|', 'cutoff': 2"), .data = data);
    CHECK_READS("<2>+<3>;<4>;<7>+<8>;",
                COLUMN("string", ", 'sparse': true, 'split': '|', 'cutoff': 2, 'keep': 'last'"),
                .data = data);
    CHECK_READS("2*3+3*4;", COLUMN("id", ", 'from': '$features', 'cutoff': 2, 'keep': 'last'"),
                .format = "libsvm", .data = "0 1:2 2:3 3:4");
}

TEST(a_bag_past_the_limit_is_refused) {
    wf_text data = {0};
    wf_text_append(&data, "x\n");
    for (int i = 0; i <= WF_MOST_BAG_ENTRIES; i++)
        wf_text_append(&data, "1~");
    CHECK_READS("!a:2: field \"x\": the bag is longer than the limit of 1048576",
                COLUMN("id", ", 'split': '~'"), .data = data.bytes);
    wf_text_free(&data);
}

TEST(tokens_of_every_length_are_hashed_with_their_namespace) {
    wf_text data = {0};
    wf_text want = {0};
    char token[300] = "";
    wf_text_append(&data, "A,b\n");
    for (size_t size = 1; size < sizeof token; size++) {
        token[size - 1] = (char)('0' + size % 40);
        wf_text_format(&data, size % 2 ? "%s,%s\n" : "\"%s\", %s\n", token, token);
        uint64_t shared = wf_hash_text(token, wf_hash_text("city", 0));
        wf_text_format(&want, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 ";",
                       wf_hash_text(token, wf_hash_text("a", 0)),
                       wf_hash_text(token, wf_hash_text("b", 0)), shared, shared);
    }
    reading r = {"{'name': 'own', 'type': 'token', 'from': ['a', 'b']}, "
                 "{'name': 'one', 'type': 'token', 'from': 'a', 'namespace': 'city'}, "
                 "{'name': 'cut', 'type': 'token', 'from': 'b', 'namespace': 'city', 'split': '~'}",
                 .data = data.bytes};
    char *rows = NULL;
    CHECK_OK(reading_all(&r, "", &rows));
    CHECK_TEXT(rows, want.bytes);
    wf_free(rows);
    wf_text_free(&data);
    wf_text_free(&want);
}

TEST(ranges_and_fields_give_the_order) {
    CHECK_READS("3 2 1 4;", COLUMN("int64", ", 'from': ['c08..c10', 'z']"),
                .data = "c10,c09,c08,z\n1,2,3,4\n");
    CHECK_READS("4 2;", COLUMN("int64", ", 'from': ['z', 'n2']"), "'fields': ['n1..n3', 'z']",
                "1,2,3,4\n");
}

TEST(a_list_of_one_field_keeps_its_axis) {
    reading r = {COLUMN("id", "") ", {'name': 'y', 'type': 'id', 'from': ['x']}", .data = ""};
    weft_type single;
    weft_type listed;
    CHECK_OK(reading_start(&r));
    CHECK_OK(weft_graph_type(weft_session_graph(r.session), "d:x", &single));
    CHECK_OK(weft_graph_type(weft_session_graph(r.session), "d:y", &listed));
    CHECK(single.rank == 1 && listed.rank == 2 && listed.shape[1] == 1);
    reading_free(&r);
}

TEST(bad_definitions_are_refused_at_load) {
    static const char *const cases[][3] = {
        {"", NULL, "!needs a column that is not skipped"},
        {"3", NULL, "!column 1: expected an object"},
        {COLUMN("id", "") ", " COLUMN("id", ""), NULL, "!has the same name"},
        {"{'name': 'a b', 'type': 'id'}", NULL, "!put the field's own name in \"from\""},
        {COLUMN("id", ", 'form': 'y'"), NULL, "!did you mean \"from\"?"},
        {COLUMN("id", ", 'from': []"), NULL, "!\"from\" is empty"},
        {COLUMN("id", ", 'from': 'a3..a1'"), NULL, "!is not a range"},
        {COLUMN("id", ", 'from': 'a1..b3'"), NULL, "!is not a range"},
        {COLUMN("id", ", 'from': 'a0..a9223372036854775807'"), NULL, "!limit of 65536 fields"},
        {COLUMN("id", ", 'default': 0"), NULL, "!take no \"default\""},
        {COLUMN("id", ", 'namespace': 'n'"), NULL, "!only for tokens"},
        {COLUMN("float32", ", 'sparse': true"), NULL, "!is for strings and integers"},
        {COLUMN("id", ", 'sparse': false"), NULL, "!always sparse"},
        {COLUMN("int64", ", 'cutoff': 2"), NULL, "!only for bags"},
        {COLUMN("id", ", 'keep': 'last'"), NULL, "!needs \"cutoff\""},
        {COLUMN("id", ", 'shared': true"), NULL, "!needs the node's \"group_by\""},
        {COLUMN("id", ""), "'decimal': ';'", "!\"decimal\": expected"},
        {COLUMN("id", ""), "'value_first': true", "!\"csv\" takes no \"value_first\""},
        {COLUMN("int64", ", 'count': 2"), NULL, "!needs \"split\""},
        {COLUMN("int64", ", 'map': {'a': 0.5}"), NULL, "!\"a\" in \"map\""},
        {COLUMN("int64", ", 'map': {'a': 1}, 'missing': 'a'"), NULL, "!also in \"missing\""},
        {COLUMN("id", ""), "'fields': ['y']", "!\"x\" is not in \"fields\""},
        {COLUMN("id", ""), "'fields': ['x', 'x']", "!twice"},
        {COLUMN("id", ""), "'delimiter': '::'", "!one ASCII character"},
        {COLUMN("id", ""), "'header': 1", "!\"header\""},
        {COLUMN("id", ""), "'repeat': 'always'", "!or \"forever\""},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        CHECK_READS(cases[i][2], cases[i][0], .attrs = cases[i][1]);
}
