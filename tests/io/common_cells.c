// The short cuts for common cells, against the general code.
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "io/csv_cells.h"
#include "io/digits.h"
#include "tests/io/reading.h"

enum { LONGEST_TEXT = 200 };

// The slack is drawn from the same alphabet, so that reading on would change the result.
static wf_string random_text(uint64_t key, size_t longest, const char *alphabet) {
    static char bytes[LONGEST_TEXT + WF_RECORD_SLACK];
    size_t size = 1 + wf_mix64(key) % longest;
    for (size_t i = 0; i < size + WF_RECORD_SLACK; i++)
        bytes[i] = alphabet[wf_random(key, i) % strlen(alphabet)];
    return (wf_string){bytes, size};
}

static bool agrees_on_float(wf_string text) {
    float got = 0, want = 0;
    if (!wf_digits_float(text, &got))
        return false;
    if (!wf_parse_float(text.bytes, text.size, &want) || got != want ||
        !__builtin_signbit(got) != !__builtin_signbit(want))
        FAIL("%.*s is read as %.9g", (int)text.size, text.bytes, got);
    return true;
}

static bool agrees_on_id(wf_string text) {
    uint64_t got = 0, want = 0;
    if (!wf_digits_integer(text, &got))
        return false;
    if (!wf_parse_id(text.bytes, text.size, &want) || got != want)
        FAIL("%.*s is read as another id", (int)text.size, text.bytes);
    return true;
}

SERIAL_TEST(short_numbers_agree_with_the_general_parsers) {
    enum { TRIALS = 40000 };
    size_t floats = 0, ids = 0;
    for (uint64_t key = 0; key < TRIALS; key++) {
        floats += agrees_on_float(random_text(key, 18, "00112345678990123456789...-/:"));
        ids += agrees_on_id(random_text(key, 22, key % 2 ? "0123456789" : "0123456789/:-"));
    }
    CHECK(floats > TRIALS / 10 && ids > TRIALS / 3);
}

TEST(floats_are_rounded_once_and_keep_their_sign) {
    CHECK_READS("16777216;16777220;-0;0.5;5;-1234567;", "{'name': 'x', 'type': 'float32'}",
                .data = "x\n16777217.0\n16777219.0\n-0.0\n.5\n5.\n-1234567\n");
    CHECK_READS("!got \"-.\"", "{'name': 'x', 'type': 'float32'}", .data = "x\n1\n-.\n");
    CHECK_READS("1 -2 3;", "{'name': 'x', 'type': 'float32', 'from': 'x1..x3', 'default': -2}",
                "'delimiter': '-'", "1.0--3\n");
}

TEST(integers_past_int64_are_only_for_ids) {
    const char *data = "x\n9223372036854775807\n9223372036854775808\n";
    CHECK_READS("9223372036854775807;9223372036854775808;", "{'name': 'x', 'type': 'id'}",
                .data = data);
    CHECK_READS("!a:3: field", "{'name': 'x', 'type': 'int64', 'sparse': true}", .data = data);
    CHECK_READS("!a:3: field", "{'name': 'x', 'type': 'int64', 'sparse': true, 'split': ' '}",
                .data = data);
}

// Returns whether the cells stayed in the record.
static bool check_cells(wf_string record, char delimiter) {
    uint32_t starts[LONGEST_TEXT + 1 + WF_SPARE_STARTS];
    char copy[LONGEST_TEXT + WF_RECORD_SLACK];
    const wf_csv_splitter splitter = {delimiter, LONGEST_TEXT + 1, starts, copy};
    wf_cells cells;
    size_t count = 0, found = 0;
    wf_error *error = wf_csv_split(&splitter, record, &cells, &count);
    bool refused = error != NULL, faulty = false;
    wf_error_free(error);
    for (wf_csv_walk walk = wf_csv_walk_start(record, delimiter); wf_csv_walk_next(&walk);
         found++) {
        faulty |= walk.fault != NULL;
        bool doubled = walk.quoted && memchr(walk.cell.bytes, '"', walk.cell.size);
        if (!refused &&
            (found == count || wf_same_text(walk.cell, wf_cell_at(&cells, found)) == doubled))
            FAIL("cell %zu differs in %.*s", found, (int)record.size, record.bytes);
    }
    CHECK(refused == faulty);
    CHECK(refused || (found == count && cells.ascii == !memchr(record.bytes, '\xE9', record.size)));
    return cells.text == record.bytes;
}

SERIAL_TEST(quotes_and_padding_are_stripped_as_the_walk_does) {
    for (uint64_t key = 0; key < 40000; key++)
        check_cells(random_text(key, 12, "a\"\", "), key % 4 ? ',' : ' ');
    for (uint64_t key = 0; key < 1000; key++)
        check_cells(random_text(key, LONGEST_TEXT, "abcdefghijklmnop, "), ',');
}

TEST(padding_is_told_from_spaces_within_cells_at_every_place) {
    char record[LONGEST_TEXT + WF_RECORD_SLACK];
    static const char *const inserts[] = {" ", ", ", " ,", "\xE9", "\t,"};
    for (size_t size = 127; size <= 130; size++) {
        for (size_t i = 0; i < WF_COUNT(inserts); i++) {
            for (size_t at = 0, length = strlen(inserts[i]); at + length <= size; at++) {
                memset(record, 'a', sizeof record);
                memcpy(record + at, inserts[i], length);
                bool plain = length == 1 && (inserts[i][0] != ' ' || (at > 0 && at + 1 < size));
                CHECK(check_cells((wf_string){record, size}, ',') == plain);
            }
        }
    }
}

static char *read_bags(const char *column, const char *alphabet, const char *separator) {
    wf_text data = {0};
    wf_text_append(&data, "y,x\n");
    for (uint64_t key = 0; key < 400; key++) {
        wf_string cell = random_text(key, LONGEST_TEXT, alphabet);
        wf_text_append(&data, "0,");
        for (size_t i = 0; i < cell.size; i++)
            wf_text_format(&data, "%.*s", cell.bytes[i] == '|' ? 2 : 1,
                           cell.bytes[i] == '|' ? separator : cell.bytes + i);
        wf_text_append(&data, "\n");
    }
    char columns[256], *rows = NULL;
    (void)snprintf(columns, sizeof columns, "{'name': 'x', 'split': '%s', %s}", separator, column);
    reading r = {columns, .data = data.bytes, .max_bad_rows = 400};
    CHECK_OK(reading_all(&r, "", &rows));
    wf_text_free(&data);
    return rows;
}

// A separator of two bytes takes the general code.
TEST(bags_do_not_depend_on_their_separator) {
    static const struct {
        const char *column, *alphabet, *separator;
    } cases[] = {
        {"'type': 'token'", "abcdefg  |", "|"},
        {"'type': 'token', 'cutoff': 5, 'keep': 'last'", "abc|", " "},
        {"'type': 'token', 'integers': true, 'missing': '10.0.0.1'", "10.|", "|"},
        {"'type': 'id', 'map': {'77777': 1}", "7777771|", " "},
        {"'type': 'int64', 'sparse': true, 'cutoff': 3", "0123456789|", "|"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        char *got = read_bags(cases[i].column, cases[i].alphabet, cases[i].separator);
        char *want = read_bags(cases[i].column, cases[i].alphabet, "::");
        CHECK(strlen(want) > 1000);
        CHECK_TEXT(got, want);
        wf_free(got);
        wf_free(want);
    }
}
