// Files, pipes, batches and epochs.
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "tests/io/reading.h"

#define X "{'name': 'x', 'type': 'int64'}"
#define S "{'name': 's', 'type': 'string'}"

TEST(batches_cross_files_and_repeats) {
    test_write_file("b", "s;x\nu;3");
    test_write_file("empty", "");
    CHECK_READS("1;2;|3;1;|2;3;", X, "'batch_size': 2, 'repeat': 2, 'prefetch': 1", "1\n2\n",
                .files = {"a", "empty", "b"});
    const char *attrs = "'batch_size': 4, 'repeat': 3, 'drop_remainder': true";
    CHECK_READS("1;2;1;2;", X, attrs);
    CHECK_READS("1;2;", X, attrs, .in_order = true);
}

TEST(epochs_replace_repeat_and_end_their_own_batches) {
    CHECK_READS("1;2;|3;|1;2;|3;", X, "'batch_size': 2, 'repeat': 5", "1\n2\n3\n", .epochs = 2);
    CHECK_READS("1;2;|1;2;", X, "'batch_size': 2, 'drop_remainder': true", .epochs = 2);
    CHECK_READS("1;2;3;|1;2;3;", X, "'batch_size': 3", .epochs = 2);
    CHECK_READS("", X, "'batch_size': 4, 'drop_remainder': true", .epochs = 2);
}

TEST(forever_goes_on_unless_there_are_no_records) {
    CHECK_READS("", X, "'repeat': 'forever'", "x\n\n");
    reading r = {X, "'repeat': 'forever', 'batch_size': 3", .data = "1\n2\n"};
    wf_text rows = {0};
    bool ended = false;
    CHECK_OK(reading_start(&r));
    for (int i = 0; i < 3; i++)
        CHECK_OK(reading_next(&r, &rows, &ended));
    CHECK_TEXT(rows.bytes, "1;2;1;2;1;2;1;2;1;");
    wf_text_free(&rows);
    reading_free(&r);
}

TEST(errors_surface_at_their_own_batch) {
    CHECK_READS("1;|2;!a:3: field", X, "'batch_size': 1", "1\n2\nz\n4\n");
    CHECK_READS("1;|2;!a:3: a quote is never closed", X, "'batch_size': 1", "1\n2\n\"3\n");
    test_write_file("b", "PK\x03\x04");
    CHECK_READS("1;2;!b: the file is a zip", X, "'batch_size': 2", "1\n2\n", .files = {"a", "b"});
}

TEST(unreadable_files_are_reported_before_the_first_batch) {
    CHECK_READS("!cannot open absent", X, "'batch_size': 1", "1\n2\n", .files = {"a", "absent"});
    CHECK_READS("!no files match b*", X, "'batch_size': 1", .files = {"a", "b*"});
    CHECK(mkfifo("pipe", 0600) == 0);
    CHECK_READS("!cannot repeat pipe", X, "'repeat': 2", .files = {"pipe"});
}

static void write_text(int descriptor, const char *text) {
    CHECK(write(descriptor, text, strlen(text)) == (ssize_t)strlen(text));
}

TEST(a_dash_is_standard_input) {
    int ends[2];
    int saved = dup(STDIN_FILENO);
    CHECK(pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
    write_text(ends[1], "x\n1\nz\n");
    close(ends[1]);
    close(ends[0]);
    CHECK_READS("1;!standard input:3", X, "'batch_size': 1", .files = {"-"});
    CHECK(dup2(saved, STDIN_FILENO) == STDIN_FILENO);
    close(saved);
}

// This would hang if the reader waited for more than a batch, or could not be interrupted.
TEST(a_slow_pipe_yields_each_batch_as_it_arrives) {
    CHECK(mkfifo("pipe", 0600) == 0);
    int writer = open("pipe", O_RDWR);
    reading r = {X ", " S, "'batch_size': 1", .files = {"pipe"}};
    wf_text rows = {0};
    bool ended = false;
    CHECK_OK(reading_start(&r));
    write_text(writer, "s,x\na,1\n");
    CHECK_OK(reading_next(&r, &rows, &ended));
    write_text(writer, "b,2\nunfinished");
    CHECK_OK(reading_next(&r, &rows, &ended));
    CHECK_TEXT(rows.bytes, "1 <a>;2 <b>;");
    reading_free(&r);
    wf_text_free(&rows);
    close(writer);
}

// Rows of awkward cells, as a file and as what reading it must give.
static void make_rows(size_t count, wf_text *file, wf_text *want) {
    static const char *const pieces[][2] = {
        {"abcdefghijklmnopqrstuvwxyz", "abcdefghijklmnopqrstuvwxyz"},
        {"\"\"", "\""},
        {",", ","},
        {"\n", "\n"},
        {"\r\n", "\r\n"},
        {" ", " "},
        {"\xC3\xA9", "\xC3\xA9"},
    };
    wf_text_append(file, "\xEF\xBB\xBFs,x\r\n");
    for (uint64_t row = 0; row < count; row++) {
        bool quoted = wf_random(1, row) % 2;
        wf_text_append(file, quoted ? "\"" : "");
        wf_text_format(want, "%" PRIu64 " <", row);
        for (uint64_t i = 0; i < wf_random(2, row) % 12; i++) {
            size_t piece = quoted ? wf_random(row, i) % WF_COUNT(pieces) : 0;
            wf_text_append(file, pieces[piece][0]);
            wf_text_append(want, pieces[piece][1]);
        }
        wf_text_format(file, "%s,%" PRIu64 "%s", quoted ? "\"" : "", row,
                       row % 7 ? "\r\n" : "\n\n");
        wf_text_append(want, ">;");
    }
}

static void check_rows(reading *r, const wf_text *want) {
    char *rows = NULL;
    CHECK_OK(reading_all(r, "", &rows));
    CHECK(strcmp(rows, want->bytes) == 0);
    wf_free(rows);
}

TEST(rows_do_not_depend_on_where_batches_are_cut) {
    static const char *const sizes[] = {"'batch_size': 1", "'batch_size': 7", "'batch_size': 512",
                                        "'batch_size': 1000000000"};
    wf_text file = {0};
    wf_text want = {0};
    make_rows(4000, &file, &want);
    for (size_t i = 0; i < WF_COUNT(sizes); i++)
        check_rows(&(reading){X ", " S, sizes[i], .data = file.bytes}, &want);
    wf_text_free(&file);
    wf_text_free(&want);
}

typedef struct {
    const wf_text *file;
    size_t step;
} dripping;

// Waits until each piece has been taken, so that every read ends where a piece does.
static void *drip(void *context) {
    const dripping *d = context;
    int writer = open("pipe", O_WRONLY);
    for (size_t at = 0; at < d->file->size; at += d->step) {
        if (write(writer, d->file->bytes + at, WF_MIN(d->step, d->file->size - at)) < 0)
            break;
        for (int unread = 0; ioctl(writer, FIONREAD, &unread) == 0 && unread > 0;)
            sched_yield();
    }
    close(writer);
    return NULL;
}

TEST(rows_do_not_depend_on_where_reads_are_cut) {
    wf_text file = {0};
    wf_text want = {0};
    make_rows(24, &file, &want);
    CHECK(mkfifo("pipe", 0600) == 0);
    for (size_t step = 1; step < 100; step *= 7) {
        pthread_t thread;
        dripping d = {&file, step};
        CHECK(pthread_create(&thread, NULL, drip, &d) == 0);
        check_rows(&(reading){X ", " S, "'batch_size': 3", .files = {"pipe"}}, &want);
        CHECK(pthread_join(thread, NULL) == 0);
    }
    wf_text_free(&file);
    wf_text_free(&want);
}
