// The csv format: quoting, line ends, delimiters, headers and rows that lack fields.
#include <string.h>

#include "base/memory.h"
#include "io/records.h"
#include "tests/io/reading.h"

#define Y "{'name': 'y', 'type': 'float32'}"
#define S "{'name': 's', 'type': 'string'}"
#define N "{'name': 'n', 'type': 'int64', 'from': 'n1..n2', 'default': 0}"
#define T "{'name': 't', 'type': 'string', 'from': ['p', 'q']}"
#define SKIP "{'name': 'junk', 'type': 'skip'}"

TEST(quoting_follows_rfc_4180) {
    CHECK_READS("<a,b> 1;<say \"hi\"> 2;<two\r\n\nlines> 3;<> 4;< kept > 5;<5\" disk> 6;", S ", " Y,
                .data = "s,y\r\n\"a,b\",1\r\n\"say \"\"hi\"\"\",\"2\"\r\n\"two\r\n\nlines\",3\r\n"
                        "\"\",4\r\n  \" kept \" ,5\r\n5\" disk,6\r\n");
    CHECK_READS("!a:4: field \"y\"", S ", " Y, .data = "s,y\n\"two\nlines\",1\nb,x\n");
    CHECK_READS("!a:2: cell 1: text follows a closing quote", S ", " Y, .data = "s,y\n\"a\"b,1\n");
    CHECK_READS("!a:3: a quote is never closed", S ", " Y, .data = "s,y\na,1\n\"b,2\nc,3\n");
}

TEST(the_same_rows_are_found_however_a_file_was_saved) {
    static const char *const files[] = {
        "1,a\n2,b c\n",
        "1,a\n2,b c",
        "\n\r\n1,a\r\n  \r\n2,b c\r\n\r\n",
        "1,a\r\r\n2,b c\r\r\n",
        "y,s\r1,a\r2,b c\r",
        "\xEF\xBB\xBF\"y\",\"s\"\n1,a\n2,b c\n",
        "\xEF\xBB\xBF\x31,a\n2,b c\n",
        "1\ta\n2\tb c\n",
        "1;a\n2;b c\n",
        "1|a\n2|b c\n",
        "1 a\n 2   \"b c\" \n",
        "1, a\n2 ,\tb c \n",
        "S;extra;Y\na;1,5,6;1\nb c;2,5,6;2\n",
        "y,s,\n1,a,\n2,b c,\n",
        "Report, 2024\n\nsep=;\nid;y;s\n7;1;a\n8;2;b c\n",
    };
    for (size_t i = 0; i < WF_COUNT(files); i++)
        CHECK_READS("1 <a>;2 <b c>;", Y ", " S, .data = files[i]);
}

TEST(spreadsheets_habits_change_nothing) {
    static const char *const files[] = {
        "sep=;\r\n1;a\r\n2;b c\r\n",
        "\"sep=~\"\ny~s\n1~a\n2~b c\n",
        "y,s\n1,a,\n2,b c,\n",
        "y,s,,\n1,a\n2,b c\n",
        "1,a,\n2,b c,\n",
        "y;s\n1;a\n;\n2;b c\n;\n;;\n",
        "1\ta\n2\tb c\n\t\n",
        "y;s\n1,0;a\n2,00;b c\n",
    };
    for (size_t i = 0; i < WF_COUNT(files); i++) {
        reading r = {Y ", " S, .data = files[i]};
        reading_check(__FILE__, __LINE__, &r, "1 <a>;2 <b c>;");
        CHECK_TEXT(r.notices, "");
    }
    CHECK_READS("!a:3: field \"y\"", Y ", " S, .data = "sep=;\n1;a\nx;b\n");
    CHECK_READS("!a:3: the row has 3 cells", Y ", " S, .data = "y,s\n1,a\n2,b,\n");
    CHECK_READS("1 2;0 0;", N, .data = "n1,n2\n1,2\n,\n");
}

TEST(decimal_commas_are_read_where_there_is_no_doubt) {
    CHECK_READS("1.5;1.125;-250;", Y, .data = "y;s\n1,5;a.b\n1,125;1.5\n-2,5e2;c\n");
    CHECK_READS("1.5;1.125;", Y, .data = "y;s\n1.5;1,5\n1.125;b\n");
    CHECK_READS("0.125;", Y, .data = "y,s\n\"0,125\",a\n");
    CHECK_READS("1.125;", Y, .data = "y,s\n1.125,a\n");
    static const char *const doubtful[] = {"y;s\n1,125;a\n",        "y;s\n1.125;a\n",
                                           "y;s\n1,5;a\n1.125;b\n", "y;s\n1.5;a\n1,125;b\n",
                                           "y,s\n\"1,125\",a\n",    "y;s\n1.234,5;a\n"};
    for (size_t i = 0; i < WF_COUNT(doubtful); i++)
        CHECK_READS("!set \"decimal\"", Y, .data = doubtful[i]);
    CHECK_READS("!set \"decimal\"", N, .data = "n1;n2\n3.000;1\n");
}

TEST(the_decimal_attribute_settles_it) {
    const char *data = "y;s\n1,125;a\n1.125;b\n";
    CHECK_READS("1.125;1125;", Y, "'decimal': ','", data);
    CHECK_READS("1125;1.125;", Y, "'decimal': '.'", data);
    CHECK_READS("<a> 1234.5;", S ", " Y, "'decimal': ','", "a;1.234,5\n");
    CHECK_READS("!\"1.5\" is not a number where", Y, "'decimal': ','", "y;s\n1.5;a\n");
}

TEST(delimiters_are_judged_by_several_lines) {
    CHECK_READS("<a,b> 1;<c> 2;", S ", " Y, .data = "a,b;1\nc;2\n");
    CHECK_READS("<a;b> 1;<c> 2;", S ", " Y, .data = "a;b,1\nc,2\n");
    CHECK_READS("1 <a;b\nc;d\ne;f>;", Y ", " S, .data = "1,\"a;b\nc;d\ne;f\"\n");
    CHECK_READS("<a,b> 1;", S ", " Y, .data = "a,b\t1\n");
    CHECK_READS("<a b>;<c|d>;", S, .data = "a b\nc|d\n");
    CHECK_READS("!could be \",\" or \";\"; set \"delimiter\"", S ", " Y, .data = "a;2,5\nb;3,5\n");
    CHECK_READS("<a;2> 5;", S ", " Y, "'delimiter': ','", "a;2,5\n");
    CHECK_READS("!the rows have 2 cells", S, .data = "a,b\nc,d\n");
}

TEST(headers_name_what_the_run_needs) {
    CHECK_READS("<a>;", Y ", " S, .data = "other,s\n1,a\n", .fetch = "s");
    CHECK_READS("!a:1: the header has no field \"y\"", Y ", " S, .data = "other,s\n1,a\n");
    CHECK_READS("!more than one field \"y\"", Y ", " S, .data = "y,s,y\n1,a,2\n");
    CHECK_READS("2 <a>;", Y ", " S, .data = "Y,s,y\n1,a,2\n");
    CHECK_READS("1 2;", Y ", {'name': 'Y', 'type': 'int64'}", .data = "Y,y\n2,1\n");
    CHECK_READS("!a:3: the header is repeated", T, .data = "p,q\na,b\np,q\n");
    CHECK_READS("!a:1: \"1,a\" is above the header on line 2", Y ", " S, .data = "1,a\ny,s\n2,b\n");
    CHECK_READS("", Y ", " S, .data = "y,s");
}

TEST(rows_are_not_mistaken_for_headers) {
    CHECK_READS("1 <s>;2 <y>;", Y ", " S, .data = "1,s\n2,y\n");
    CHECK_READS("<a> <b>;<c> <d>;", T, .data = "a,b\nc,d\n");
    CHECK_READS("1 <n> <n>;0 <y> <y>;", Y ", " T, .data = "1,n,n\n0,y,y\n");
    CHECK_READS("<p> <q>;", T, "'header': false", "p,q\n");
    CHECK_READS("0 0 <a>;1 2 <b>;", N ", " S, .data = ",,a\n1,2,b\n");
    CHECK_READS("<a> <b>;<c> <d>;", Y ", " T, .data = "a,b\nc,d\n", .fetch = "t");
    CHECK_READS("0 0 <a>;", Y ", " N ", " S, .data = ",,a\n", .fetch = "n s");
    CHECK_READS("!a:1: field \"y\"", Y ", " S, .data = "1x,a\n2,b\n");
}

TEST(a_first_line_that_names_nothing_is_dropped_with_one_notice) {
    static const char *const cases[][2] = {
        {"_1,_2,_3,_4\n1,2,3,a\n", "'repeat': 2"},
        {"_1,_2,_3\n2,3,a\n", "'repeat': 2"},
        {"|1x3 Some title\n1, 2, 3, a\n", "'repeat': 2"},
        {"0,1,2,3\n1,2,3,a\n", "'repeat': 2, 'header': true"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        reading r = {Y ", " N ", " S, cases[i][1], cases[i][0], .fetch = "n s"};
        reading_check(__FILE__, __LINE__, &r, "2 3 <a>;2 3 <a>;");
        CHECK(strncmp(r.notices, "a:1: dropped", strlen("a:1: dropped")) == 0);
        CHECK(strchr(r.notices, '\n')[1] == '\0');
    }
}

TEST(rows_may_lack_exactly_the_unneeded_columns) {
    CHECK_READS("0 2;3 4;", Y ", " N, .data = "\t2\n3\t4\n", .fetch = "n");
    CHECK_READS("!a:1: the rows have 2 cells", Y ", " N, .data = "1\t2\n");
    CHECK_READS("2 3;", Y ", " SKIP ", " N, .data = "9,2,3\n", .fetch = "n");
    CHECK_READS("2 3 <a> <b>;", Y ", " SKIP ", " N ", " T ", " S, .data = "9,2,3,a,b\n",
                .fetch = "n t");
    CHECK_READS("<a>;", Y ", " SKIP ", " S, .data = "a\n", .fetch = "s");
    // Such rows could as well lack y and have the skipped field.
    CHECK_READS("!the rows have 3 cells", Y ", " SKIP ", " N, .data = "9,2,3\n");
}

TEST(a_truncated_row_is_never_shifted) {
    CHECK_READS("2 3;!a:2: the row has 2 cells, but other rows have 3", Y ", " N, "'batch_size': 1",
                "1,2,3\n1,2\n", "n");
    CHECK_READS("!a:1: the row has 2 cells", Y ", " N, "'batch_size': 1", "1,2\n1,2\n1,2,3\n", "n");
    CHECK_READS("!a:2: the row has 2 cells, but the header has 3", Y, .data = "y,b,c\n1,2\n");
}

TEST(long_rows_are_counted_without_being_stored) {
    wf_text data = {0};
    wf_text_append(&data, "y,s\n1");
    for (int i = 0; i < 999; i++)
        wf_text_append(&data, ",a");
    CHECK_READS("!a:2: the row has 1000 cells", Y ", " S, .data = data.bytes);
    wf_text_free(&data);
}

TEST(files_that_are_not_utf8_text_are_named) {
    CHECK_READS("!a:1: the UTF-16 text ends", Y, .data = "\xFF\xFEy");
    CHECK_READS("!compressed with xz", Y, .data = "\xFD\x37zXZ");
    CHECK_READS("!a:2: there is a byte-order mark", S, .data = "a\n\xEF\xBB\xBFs\n");
    CHECK_READS("!a:2: cell 1: a line break is outside quotes", S, .data = "a\nb\rc\n");
    test_write_bytes("a", "y\0\0\n", 4);
    CHECK_READS("!NUL bytes", Y);
    test_write_bytes("a", "s\na\0\n", 5);
    CHECK_READS("!a:2: there is a NUL byte", S);
    CHECK_READS("1;", Y, .data = "y,unread\n1,caf\xE9\n");
}

TEST(a_record_past_the_limit_is_refused) {
    enum { SIZE = WF_MOST_RECORD_BYTES + 16 };
    char *data = NULL;
    CHECK_OK(WF_NEW(&data, SIZE + 1));
    memset(data, 'x', SIZE);
    data[0] = 's';
    data[1] = '\n';
    CHECK_READS("!a:2: the line is longer than the limit of 16 MiB", S, .data = data);
    data[2] = '"';
    for (size_t i = 3; i < SIZE; i += 4096)
        data[i] = '\n';
    CHECK_READS("!a:2: a quote is not closed within the limit", S, .data = data);
    wf_free(data);
}

TEST(fed_records_are_parsed_in_place_of_the_files) {
    CHECK_READS("1 <a>;2 <b\nc>;", Y ", " S, .records = {"1,a\r\n", "2,\"b\nc\""});
    CHECK_READS("0 2;", Y ", " N, "'header': true", .records = {"\t2"}, .fetch = "n");
    CHECK_READS("<a>;<>;", S, .records = {"a", ""});
    CHECK_READS("!$records:2: field \"y\"", Y ", " S, .records = {"1,a", "x,b"});
    CHECK_READS("!$records:2: the row has 1 cell", Y ", " S, .records = {"1,a", "b"}, .fetch = "s");
    CHECK_READS("!never closed", Y ", " S, "'delimiter': ','", .records = {"1,\"a"});
    CHECK_READS("<1, a> 1;", Y ", " S, .data = "y,s\r\n1, a\r\n", .fetch = "$records y");
}
