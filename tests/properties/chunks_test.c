// Random rows in every format, which must be read alike however their bytes and batches are cut.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "tests/io/reading.h"
#include "tests/properties/draw.h"

enum { ROWS = 90, MOST_PIECE = 4096 };

// A row is `start`, a label, `middle`, a bag's ids each within `before` and `after`, and `end`.
typedef struct {
    const char *name, *columns, *header;
    const char *start, *middle, *before, *after, *between, *end;
    bool counts_ids;
} format;

#define Y_AND_IDS(more) "{'name': 'y', 'type': 'int64'}, {'name': 'ids', 'type': 'id'" more "}"
#define LABEL_AND(ids)                                                                             \
    "{'name': 'y', 'type': 'int64', 'from': '$label'}, {'name': 'ids', 'type': 'id'" ids "}"
// Each has characters of two, three and four bytes, which cuts fall within.
#define WORD "\xC3\xB8\xE2\x82\xAC\xF0\x9F\x98\x80"

static const format formats[] = {
    {"csv", Y_AND_IDS(", 'split': ' '"), "y,ids,note", "", ",", "", "", " ",
     ",\"" WORD "\r\n\"\",\"", false},
    {"jsonl", Y_AND_IDS(""), "", "{\"y\": ", ", \"ids\": [", "", "", ", ",
     "], \"" WORD "\": \"\\n\"}", false},
    {"libsvm", LABEL_AND(", 'from': '$features'"), "", "", "", " ", ":1", "", " # " WORD, false},
    {"libffm", LABEL_AND(", 'from': '$features', 'count': 1"), "", "", "", " 0:", ":1", "",
     " # " WORD, false},
    {"multislot", Y_AND_IDS("") ", {'name': 'note', 'type': 'skip'}", "", "1 ", " ", " ", "", "",
     " 1 " WORD, true},
    {"slot", Y_AND_IDS(""), "", "y:", "", " ids:", "", "", " note:" WORD, false},
    {"xdl", Y_AND_IDS(""), "", WORD "|g|y@", ";ids@", "", "", ",", "||1|0", false},
};

// `want` is as reading_next writes it.
static void write_row(const format *f, uint64_t *random, wf_text *file, wf_text *want) {
    size_t label = draw_below(random, 1000);
    size_t count = 1 + draw_below(random, 5);
    wf_text_format(file, "%s%zu%s", f->start, label, f->middle);
    if (f->counts_ids)
        wf_text_format(file, "%zu", count);
    wf_text_format(want, "%zu ", label);
    for (size_t i = 0; i < count; i++) {
        uint64_t id = UINT64_MAX / (1 + draw_below(random, 1000));
        id >>= draw_below(random, 64);
        wf_text_format(file, "%s%s%" PRIu64 "%s", i ? f->between : "", f->before, id, f->after);
        wf_text_format(want, "%s%" PRIu64, i ? "+" : "", id);
    }
    wf_text_append(file, f->end);
    wf_text_append(want, ";");
}

static void widen_to_utf16(wf_text *file) {
    wf_text wide = {0};
    wf_text_append(&wide, "\xFF\xFE");
    for (const char *at = file->bytes; *at; at++) {
        bool is_word = strncmp(at, WORD, strlen(WORD)) == 0;
        if (is_word)
            wf_text_append_bytes(&wide, "\xF8\x00\xAC\x20\x3D\xD8\x00\xDE", 8);
        else
            wf_text_append_bytes(&wide, (char[]){*at, 0}, 2);
        at += is_word ? strlen(WORD) - 1 : 0;
    }
    wf_text_free(file);
    *file = wide;
}

// ---- Each of these adds a piece to the file "a". A read never goes past a member or frame.

static void append_plain(const char *bytes, size_t size) {
    FILE *file = fopen("a", "ab");
    CHECK(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static void append_member(const char *bytes, size_t size) {
    gzFile file = gzopen("a", "ab1");
    CHECK(file && gzwrite(file, bytes, (unsigned)size) == (int)size && gzclose(file) == Z_OK);
}

static void append_frame(const char *bytes, size_t size) {
    char frame[ZSTD_COMPRESSBOUND(MOST_PIECE)];
    size_t packed = ZSTD_compress(frame, sizeof frame, bytes, size, 1);
    CHECK(!ZSTD_isError(packed));
    append_plain(frame, packed);
}

static void write_in_pieces(const wf_text *file, uint64_t *random) {
    static void (*const ways[])(const char *, size_t) = {append_plain, append_member, append_frame};
    static const size_t longest_pieces[] = {30, 300, MOST_PIECE};
    void (*append)(const char *, size_t) = DRAW_FROM(random, ways);
    size_t longest = DRAW_FROM(random, longest_pieces);
    test_write_file("a", "");
    for (size_t at = 0, size = 0; at < file->size; at += size) {
        size = 1 + draw_below(random, WF_MIN(longest, file->size - at));
        append(file->bytes + at, size);
    }
}

static void check_seed(const format *f, uint64_t seed) {
    static const char *const batch_sizes[] = {"'batch_size': 1", "'batch_size': 7",
                                              "'batch_size': 32", "'batch_size': 1000"};
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    uint64_t random = seed;
    wf_text file = {0};
    wf_text want = {0};
    const char *line_end = DRAW_FROM(&random, line_ends);
    wf_text_append(&file, f->header);
    for (size_t row = 0; row < ROWS; row++) {
        for (size_t blank = draw_below(&random, 2); file.size && blank < 2; blank++)
            wf_text_append(&file, line_end);
        write_row(f, &random, &file, &want);
    }
    if (draw_below(&random, 3) == 0)
        widen_to_utf16(&file);
    write_in_pieces(&file, &random);
    reading r = {f->columns, DRAW_FROM(&random, batch_sizes), .fetch = "y ids", .format = f->name};
    char *rows = NULL;
    CHECK_OK(wf_error_wrap(reading_all(&r, "", &rows), "%s, seed %" PRIu64, f->name, seed));
    if (strcmp(rows, want.bytes) != 0)
        FAIL("%s, seed %" PRIu64 ": expected %.300s, got %.300s", f->name, seed, want.bytes, rows);
    wf_free(rows);
    wf_text_free(&file);
    wf_text_free(&want);
}

TEST(every_format_gives_the_same_rows_wherever_it_is_cut) {
    for (uint64_t seed = 0; seed < draw_seed_count(8 * WF_COUNT(formats)); seed++)
        check_seed(&formats[seed % WF_COUNT(formats)], seed);
}
