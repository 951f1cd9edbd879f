// What each of several ranks reads. Their sources are opened one after another, without a group.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "api/call.h"
#include "api/internal.h"
#include "tests/io/reading.h"

#define X "{'name': 'x', 'type': 'int64'}"
#define S "{'name': 's', 'type': 'string'}"
#define BYTES "'divide': 'bytes', 'range_bytes': "

enum { MOST_MARKS = 512, ROWS = 120, ALL = 1000 };

// What a checkpoint would hold.
typedef struct {
    wf_dataset_position whole;
    bool is_divided;
    wf_piece_mark marks[MOST_MARKS];
    size_t count;
} saved_position;

typedef struct {
    size_t ranks, steps;
    const saved_position *from; // or NULL
    saved_position to;
    char rows[4][2048]; // of each rank, with "|" after each batch
} trial;

static wf_source_position *position_of(const reading *r) {
    return r->context->session->states[0];
}

static weft_error *start_rank(reading *r, size_t rank, const trial *t) {
    WF_TRY(reading_start(r));
    wf_context_options *options = &r->context->context.options;
    options->sources.rank = rank;
    options->sources.ranks = t->ranks;
    options->resume = t->from != NULL;
    if (t->from)
        position_of(r)->whole = t->from->whole;
    if (!t->from || !t->from->is_divided)
        return NULL;
    return wf_piece_marks_set(&position_of(r)->marks, t->from->marks, t->from->count);
}

// Keeps the position as a step of training does.
static weft_error *take_batch(reading *r, wf_text *rows, bool *ended) {
    wf_call *call = &r->call->bound->call;
    wf_position next;
    WF_TRY(wf_call_peek(call, &next));
    wf_stream_remember(call->streams[0], !next.ended, position_of(r));
    WF_TRY(reading_next(r, rows, ended));
    wf_text_append(rows, *ended ? "" : "|");
    return NULL;
}

static void add_position(saved_position *to, const wf_source_position *own) {
    CHECK(to->count + own->marks.count <= MOST_MARKS);
    to->whole = own->whole;
    to->is_divided = own->marks.is_divided;
    for (size_t i = 0; i < own->marks.count; i++)
        to->marks[to->count++] = ((const wf_piece_mark *)own->marks.items.data)[i];
}

static weft_error *run_rank(reading r, size_t rank, trial *t) {
    wf_text rows = {0};
    bool ended = false;
    weft_error *error = start_rank(&r, rank, t);
    for (size_t step = 0; !error && !ended && step < t->steps; step++)
        error = take_batch(&r, &rows, &ended);
    if (!error)
        add_position(&t->to, position_of(&r));
    (void)snprintf(t->rows[rank], sizeof t->rows[rank], "%s", rows.size ? rows.bytes : "");
    wf_text_free(&rows);
    reading_free(&r);
    return error;
}

static weft_error *run_ranks(const reading *r, trial *t) {
    for (size_t rank = 0; rank < t->ranks; rank++)
        WF_TRY(run_rank(*r, rank, t));
    return NULL;
}

// The ranks' batches are separated by " / ".
static void check_shares(int line, size_t ranks, const char *want, const reading *r) {
    trial t = {.ranks = ranks, .steps = ALL};
    wf_text all = {0};
    test_check_error(__FILE__, line, run_ranks(r, &t), NULL);
    for (size_t rank = 0; rank < ranks; rank++)
        wf_text_format(&all, "%s%s", rank ? " / " : "", t.rows[rank]);
    test_check_text(__FILE__, line, all.bytes, want);
    wf_text_free(&all);
}
#define CHECK_SHARES(ranks, want, ...)                                                             \
    check_shares(__LINE__, ranks, want, &(reading){.columns = __VA_ARGS__})

static weft_error *run_alone(size_t rank, size_t ranks, const reading *r) {
    return run_rank(*r, rank, &(trial){.ranks = ranks, .steps = ALL});
}

static void write_numbers(const char *path, int first, int count) {
    wf_text text = {0};
    wf_text_append(&text, "x\n");
    for (int i = first; i < first + count; i++)
        wf_text_format(&text, "%d\n", i);
    test_write_file(path, text.bytes);
    wf_text_free(&text);
}

static void count_rows(const trial *t, int seen[ROWS]) {
    for (size_t rank = 0; rank < t->ranks; rank++) {
        for (char *at = (char *)t->rows[rank]; *at; at += strspn(at, ";|")) {
            long number = strtol(at, &at, 10);
            CHECK(number >= 0 && number < ROWS);
            seen[number]++;
        }
    }
}

static void check_seen(const int seen[ROWS], int times) {
    for (int i = 0; i < ROWS; i++)
        if (seen[i] != times)
            FAIL("row %d was read %d times, not %d", i, seen[i], times);
}

// ---- By rows

TEST(ranks_keep_consecutive_rows_of_each_batch) {
    write_numbers("a", 1, 9);
    CHECK_SHARES(2, "1;2;|5;6;|9;| / 3;4;|7;8;||", X, "'batch_size': 4");
    CHECK_SHARES(3, "1;3;|9;| / 5;|| / 7;||", X, "'batch_size': 4, 'shard': [0, 2]");
}

TEST(groups_stay_whole_among_ranks) {
    CHECK_SHARES(3, "1 <a>;2 <a>;3 <a>;4 <a>;| / | / 5 <b>;6 <c>;|", X ", " S, "'group_by': 's'",
                 "x,s\n1,a\n2,a\n3,a\n4,a\n5,b\n6,c\n", .fetch = "x s");
}

TEST(one_file_keeps_its_order_for_predictions) {
    write_numbers("a", 10, 8);
    CHECK_SHARES(2, "10;11;|14;15;| / 12;13;|16;17;|", X, "'batch_size': 4, 'range_bytes': 1",
                 .in_order = true);
}

TEST(a_pipe_cannot_be_read_by_every_rank) {
    CHECK(mkfifo("pipe", 0600) == 0);
    CHECK_FAILS(run_alone(0, 2, &(reading){X, "'divide': 'rows'", .files = {"pipe"}}),
                "pipe is a pipe, which only one can read");
    CHECK_OK(run_alone(1, 2, &(reading){X, .files = {"-"}}));
}

// ---- By pieces

TEST(two_files_give_three_ranks_five_two_and_no_batches) {
    write_numbers("a", 0, 10);
    write_numbers("b", 10, 4);
    CHECK_SHARES(3, "0;1;|2;3;|4;5;|6;7;|8;9;| / 10;11;|12;13;| / ", X, "'batch_size': 6",
                 .files = {"a", "b"});
}

TEST(files_are_dealt_by_size_and_read_in_order) {
    write_numbers("a", 1, 2);
    write_numbers("b", 3, 5);
    write_numbers("c", 8, 1);
    CHECK_SHARES(2, "3;4;5;|6;7;|3;4;5;|6;7;| / 1;2;|8;|1;2;|8;|", X,
                 "'batch_size': 5, 'repeat': 2, 'cache': true", .files = {"a", "b", "c"});
    CHECK_SHARES(2, "3;4;5;| / 1;2;|", X, "'batch_size': 5, 'drop_remainder': true",
                 .files = {"a", "b", "c"});
}

TEST(ranks_without_rows_end_although_passes_do_not) {
    write_numbers("a", 0, 0);
    write_numbers("b", 0, 0);
    CHECK_SHARES(3, " /  / ", X, "'repeat': 'forever'", .files = {"a", "b"});
    CHECK_SHARES(3, " /  / ", X, "'repeat': 'forever', 'shuffle': 4, 'divide': 'files'",
                 .files = {"a", "b"});
}

TEST(very_many_files_are_bundled) {
    enum { FILES = 1030 };
    CHECK(mkdir("many", 0700) == 0);
    for (int i = 0; i < FILES; i++) {
        char path[32];
        char text[16] = "";
        (void)snprintf(path, sizeof path, "many/%04d", i);
        if (i < ROWS)
            (void)snprintf(text, sizeof text, "%d\n", i);
        test_write_file(path, text);
    }
    trial t = {.ranks = 2, .steps = ALL};
    int seen[ROWS] = {0};
    CHECK_OK(run_ranks(&(reading){X, .files = {"many"}}, &t));
    count_rows(&t, seen);
    check_seen(seen, 1);
    CHECK(t.to.count == ROWS / 2);
}

TEST(ranges_of_any_size_hold_every_row_once) {
    static const char *const starts[] = {"", "x\n", "\xEF\xBB\xBF",
                                         "\xEF\xBB\xBFsep=;\r\n\r\nx\r\n"};
    for (size_t i = 0; i < WF_COUNT(starts); i++) {
        wf_text text = {0};
        wf_text_append(&text, starts[i]);
        for (int row = 0; row < ROWS; row++)
            wf_text_format(&text, "%s%d", row == 0 ? "" : row % 7 ? "\n" : "\r\n\n", row);
        test_write_file("a", text.bytes);
        wf_text_free(&text);
        static const char *const attrs[] = {BYTES "1", BYTES "50", "'range_bytes': 9"};
        for (size_t j = 0; j < WF_COUNT(attrs); j++) {
            trial t = {.ranks = 3, .steps = ALL};
            int seen[ROWS] = {0};
            CHECK_OK(run_ranks(&(reading){X, .attrs = attrs[j]}, &t));
            count_rows(&t, seen);
            check_seen(seen, 1);
            CHECK(t.to.is_divided && t.rows[2][0]);
        }
    }
}

TEST(ranges_have_the_layout_and_encoding_of_their_file) {
    CHECK_SHARES(2, "1 <a>;| / 2 <\xC3\xA9>;3 <c>;|", X ", " S, BYTES "9",
                 "s;x\ra;1\r\xE9;2\rc;3\r");
    CHECK_SHARES(2, "1;2;| / 3;4;|", X, BYTES "20",
                 "{\"x\": 1}\n{\"x\": 2}\n{\"x\": 3}\n{\"x\": 4}\n", .format = "jsonl");
}

TEST(errors_in_a_range_name_the_line_of_the_file) {
    test_write_file("a", "x\n\n1\n2\n3\n4\n5\n6\n7\n8\nz\n9\n");
    CHECK_FAILS(run_ranks(&(reading){X, .attrs = BYTES "5"}, &(trial){.ranks = 2, .steps = ALL}),
                "a:11: field");
}

TEST(files_that_cannot_be_cut_stay_whole) {
    CHECK_SHARES(2, "1 <a\nb>;2 <c>;| / ", X ", " S, BYTES "4", "x,s\n1,\"a\nb\"\n2,c\n");
    gzFile file = gzopen("a", "wb");
    CHECK(file && gzputs(file, "1\n2\n3\n4\n") > 0 && gzclose(file) == Z_OK);
    CHECK_SHARES(2, "1;2;3;4;| / ", X, BYTES "4");
    CHECK_SHARES(2, "1;2;| / 3;4;|", X, "'range_bytes': 1");
}

TEST(a_late_quoted_line_break_fails_on_both_sides_of_a_cut) {
    enum { SIDE = 300 };
    wf_text text = {0};
    for (int i = 0; i < 2 * SIDE; i++)
        wf_text_append(&text, i == SIDE ? "1,\"a\n2,b\n3,c\"\n" : "1,a\n");
    test_write_file("a", text.bytes);
    wf_text_free(&text);
    for (size_t rank = 0; rank < 2; rank++)
        CHECK_FAILS(run_alone(rank, 2, &(reading){X ", " S, .attrs = BYTES "1300"}),
                    "a:301: a quote is not closed on its line");
}

// ---- Resuming

static const char *const resumed_attrs[] = {
    "'batch_size': 7, 'repeat': 2, 'divide': 'rows', 'shuffle': 9",
    "'batch_size': 7, 'repeat': 2, " BYTES "16",
    "'batch_size': 7, 'repeat': 2, 'shuffle': 24, " BYTES "16",
    "'batch_size': 7, 'repeat': 2, 'shuffle': true, 'cache': true, " BYTES "64",
};

TEST(positions_resume_on_any_number_of_ranks) {
    write_numbers("a", 0, ROWS);
    for (size_t i = 0; i < WF_COUNT(resumed_attrs); i++) {
        const reading r = {X, .attrs = resumed_attrs[i]};
        trial first = {.ranks = 2, .steps = 4};
        trial second = {.ranks = 3, .steps = 3, .from = &first.to};
        trial last = {.ranks = 1, .steps = ALL, .from = &second.to};
        int seen[ROWS] = {0};
        trial *const trials[] = {&first, &second, &last};
        for (size_t j = 0; j < WF_COUNT(trials); j++) {
            CHECK_OK(run_ranks(&r, trials[j]));
            count_rows(trials[j], seen);
        }
        CHECK(second.to.whole.batches == 7);
        check_seen(seen, 2);
    }
}

TEST(the_same_ranks_resume_with_the_same_batches) {
    write_numbers("a", 0, ROWS);
    for (size_t i = 0; i < WF_COUNT(resumed_attrs); i++) {
        const reading r = {X, .attrs = resumed_attrs[i]};
        trial whole = {.ranks = 2, .steps = ALL};
        trial first = {.ranks = 2, .steps = 25};
        trial rest = {.ranks = 2, .steps = ALL, .from = &first.to};
        CHECK_OK(run_ranks(&r, &whole));
        CHECK_OK(run_ranks(&r, &first));
        CHECK_OK(run_ranks(&r, &rest));
        for (size_t rank = 0; rank < 2; rank++) {
            size_t size = strlen(first.rows[rank]);
            CHECK(strncmp(whole.rows[rank], first.rows[rank], size) == 0 && rest.rows[rank][0]);
            CHECK_TEXT(rest.rows[rank], whole.rows[rank] + size);
        }
    }
}

TEST(changed_pieces_are_refused) {
    const reading r = {X, "'batch_size': 4", .files = {"a", "b"}};
    write_numbers("a", 10, 6);
    write_numbers("b", 20, 2);
    trial first = {.ranks = 2, .steps = 2};
    CHECK_OK(run_ranks(&r, &first));
    write_numbers("b", 30, 2);
    CHECK_FAILS(run_ranks(&r, &(trial){.ranks = 1, .steps = 1, .from = &first.to}),
                "the rows read so far, or their order, differ");
    write_numbers("b", 20, 3);
    CHECK_FAILS(run_ranks(&r, &(trial){.ranks = 3, .steps = 1, .from = &first.to}),
                "the number or sizes of the files differ");
}

// ---- Shuffling

TEST(a_shuffle_deals_afresh_in_each_epoch) {
    enum { EPOCHS = 3 };
    write_numbers("a", 0, ROWS);
    trial t = {.ranks = 2, .steps = ALL};
    CHECK_OK(run_ranks(&(reading){X, "'shuffle': 16, " BYTES "16", .epochs = EPOCHS}, &t));
    int seen[ROWS] = {0};
    count_rows(&t, seen);
    check_seen(seen, EPOCHS);
    int seen_by_first[ROWS] = {0};
    t.ranks = 1;
    count_rows(&t, seen_by_first);
    int moved = 0;
    for (int i = 0; i < ROWS; i++)
        moved += seen_by_first[i] > 0 && seen_by_first[i] < EPOCHS;
    CHECK(moved > ROWS / 2);
}
