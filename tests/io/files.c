// Folders, encodings and commands, as a `read` node meets them.
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "tests/io/reading.h"

#define X "{'name': 'x', 'type': 'int64'}"
#define S "{'name': 's', 'type': 'string'}"
#define TOKEN "{'name': 's', 'type': 'token'}"

TEST(folders_and_globs_are_read_in_order) {
    CHECK(mkdir("d", 0700) == 0);
    test_write_file("d/b", "2\n");
    test_write_file("d/a", "1\n");
    test_write_file("d/_SUCCESS", "done\n");
    CHECK_READS("1;2;2;", X, .files = {"d", "*/b"});
}

TEST(a_token_has_one_id_in_every_encoding) {
    char *want = NULL;
    CHECK_OK(reading_all(&(reading){TOKEN, .data = "s\né€\n"}, "", &want));
    CHECK_READS(want, TOKEN, .data = "s\r\n\xE9\x80\r\n");
    test_write_bytes("a", "\xFF\xFEs\0\n\0\xE9\0\xAC\x20", 10);
    CHECK_READS(want, TOKEN);
    wf_free(want);
}

// The rows after the header are ASCII, but for the last two, on lines 5001 and 5002.
static void write_long_file(const char *last_but_one, const char *last) {
    wf_text file = {0};
    wf_text_append(&file, "x,s\n");
    for (int line = 2; line <= 5000; line++)
        wf_text_format(&file, "%d,plain\n", line);
    wf_text_format(&file, "1,%s\n2,%s\n", last_but_one, last);
    test_write_file("a", file.bytes);
    wf_text_free(&file);
}

TEST(latin1_far_into_a_file_gets_one_notice) {
    write_long_file("caf\xE9", "th\xE9");
    reading r = {S, .epochs = 2};
    char *rows = NULL;
    CHECK_OK(reading_all(&r, "", &rows));
    CHECK(strstr(rows, "<plain>;<café>;<thé>;<plain>;"));
    CHECK_TEXT(r.notices, "a: the byte 0xE9 is not UTF-8, so the file is read as Latin-1 "
                          "(Windows-1252); set \"encoding\" to settle it\n");
    wf_free(rows);
}

TEST(mixed_encodings_are_refused_at_their_line) {
    char *rows = NULL;
    write_long_file("café", "th\xE9");
    CHECK_FAILS(reading_all(&(reading){.columns = X}, "", &rows), "a:5002: the file mixes");
    wf_free(rows);
    const char *mixed = "x,s\n1,\xE9\n2,\"\né\"\n";
    CHECK_READS("!a:4: the file mixes encodings", X, .data = mixed);
    CHECK_READS("<é>;<\nÃ©>;", S, "'encoding': 'latin-1'");
    CHECK_READS("1;2;", X, "'encoding': 'utf-8'");
    CHECK_READS("!a:2: field \"s\": \"\\xe9\" is not UTF-8", S, "'encoding': 'utf-8'");
}

TEST(a_command_runs_for_each_file_and_epoch) {
    test_write_file("b", "x\n3\n");
    CHECK_READS("7;2;8;|7;2;8;", X, .data = "x\n1\n2\n", .files = {"a", "b"}, .epochs = 2,
                .pipe_command = "tr 13 78");
}

TEST(a_failed_command_leaves_no_partial_row) {
    CHECK_READS("1;!/dev/null: the command failed with status 9", X, "'batch_size': 1",
                .files = {"/dev/null"}, .pipe_command = "printf 'x\\n1\\n2'; exit 9");
}

TEST(a_graph_cannot_name_a_command) {
    CHECK_READS("!pipe_command", X, "'pipe_command': 'cat'", "1\n");
}
