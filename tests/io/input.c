// Compression, encodings and commands, below the level of records.
#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/hash.h"
#include "tests/io/reading.h"

typedef struct {
    char bytes[1024];
    size_t size;
} packed;

static void add_bytes(packed *file, const char *bytes, size_t size) {
    memcpy(file->bytes + file->size, bytes, size);
    file->size += size;
}

static void add_gzip(packed *file, const char *text) {
    z_stream stream = {.next_in = (Bytef *)text,
                       .avail_in = (uInt)strlen(text),
                       .next_out = (Bytef *)file->bytes + file->size,
                       .avail_out = (uInt)(sizeof file->bytes - file->size)};
    CHECK(deflateInit2(&stream, 6, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) == Z_OK);
    CHECK(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    file->size += stream.total_out;
    deflateEnd(&stream);
}

static void add_zstd(packed *file, const char *text) {
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(context, file->bytes + file->size, sizeof file->bytes - file->size,
                                 text, strlen(text));
    ZSTD_freeCCtx(context);
    CHECK(!ZSTD_isError(size));
    file->size += size;
}

static void (*const packers[])(packed *, const char *) = {add_gzip, add_zstd};

// Fails as reading does, and checks the text that came before that, unless `want` is NULL.
static wf_error *read_path(const char *path, wf_input_options options, const char *want) {
    wf_input input = {0};
    wf_text text = {0};
    wf_error *error = wf_input_open(&input, path, &options);
    for (size_t size = 1; !error && size;) {
        char piece[7];
        error = wf_input_read(&input, piece, sizeof piece, &size);
        wf_text_append_bytes(&text, piece, size);
    }
    wf_input_free(&input);
    if (want)
        CHECK_TEXT(text.bytes, want);
    wf_text_free(&text);
    return error;
}

static wf_error *read_bytes(const char *bytes, size_t size, const char *want) {
    test_write_bytes("a", bytes, size);
    return read_path("a", (wf_input_options){0}, want);
}

static wf_error *read_through(const char *command, const char *path, const char *want) {
    return read_path(path, (wf_input_options){.pipe_command = command}, want);
}

// Each read gets exactly `step` bytes, since the pipe is in packet mode.
static wf_error *read_in_steps(const char *bytes, size_t size, size_t step, wf_encoding encoding,
                               const char *want) {
    int ends[2];
    CHECK(pipe2(ends, O_DIRECT | O_NONBLOCK) == 0 && fcntl(ends[1], F_SETPIPE_SZ, 1 << 19) > 0);
    for (size_t at = 0; at < size; at += step)
        CHECK(write(ends[1], bytes + at, WF_MIN(step, size - at)) > 0);
    close(ends[1]);
    int saved = dup(STDIN_FILENO);
    dup2(ends[0], STDIN_FILENO);
    close(ends[0]);
    wf_error *error = read_path("-", (wf_input_options){.encoding = encoding}, want);
    dup2(saved, STDIN_FILENO);
    close(saved);
    return error;
}

TEST(members_and_frames_are_joined) {
    packed files[2] = {0};
    add_bytes(&files[1], "\x53\x2A\x4D\x18\x02\0\0\0hi", 10);
    for (size_t i = 0; i < 2; i++) {
        packers[i](&files[i], "one\ncaf\xC3");
        packers[i](&files[i], "");
        packers[i](&files[i], "\xA9\n");
        add_bytes(&files[i], i ? "\x50\x2A\x4D\x18\0\0\0\0" : "\0\0\0\0\0\0\0\0", 8);
        CHECK_OK(read_bytes(files[i].bytes, files[i].size, "one\ncafé\n"));
        CHECK_OK(read_in_steps(files[i].bytes, files[i].size, 1, 0, "one\ncafé\n"));
    }
}

TEST(damaged_compressed_files_never_end_quietly) {
    for (size_t i = 0; i < WF_COUNT(packers); i++) {
        packed file = {0};
        packers[i](&file, "first,first,first\n");
        size_t first = file.size;
        packers[i](&file, "second\n");
        for (size_t size = 4; size < file.size; size++)
            if (size != first)
                CHECK_FAILS(read_bytes(file.bytes, size, NULL), "the file is truncated");
        add_bytes(&file, "trailing text", 13);
        CHECK_FAILS(read_bytes(file.bytes, file.size, "first,first,first\nsecond\n"), "corrupt");
        file.bytes[first - 5] ^= 1;
        CHECK_FAILS(read_bytes(file.bytes, first, NULL),
                    i ? "a: the zstd data is corrupt" : "a: the gzip data is corrupt");
    }
}

TEST(a_zstd_frame_must_be_as_long_as_it_says) {
    // It states 3 bytes, and has a block of two and an empty last one.
    char frame[] = "\x28\xB5\x2F\xFD\x20\x03\x10\0\0a\n\x01\0\0";
    CHECK_FAILS(read_in_steps(frame, sizeof frame - 1, 1, 0, NULL), "the zstd data is corrupt");
    frame[5] = 2;
    CHECK_OK(read_in_steps(frame, sizeof frame - 1, 1, 0, "a\n"));
}

TEST(a_huge_zstd_window_is_refused) {
    CHECK_FAILS(read_bytes("\x28\xB5\x2F\xFD\x00\x90\x01\0\0", 9, ""), "the limit of 128 MiB");
}

TEST(position_goes_by_the_compressed_bytes) {
    enum { SIZE = 400 << 10, PIECE = 4 << 10 };
    gzFile file = gzopen("a", "wb1");
    for (uint64_t i = 0; i < SIZE; i++)
        gzputc(file, 'a' + (int)(wf_random(1, i) % 16));
    CHECK(gzclose(file) == Z_OK);
    wf_input input = {0};
    CHECK_OK(wf_input_open(&input, "a", &(wf_input_options){0}));
    for (size_t size = 1, total = 0; size; total += size) {
        CHECK_NEAR((double)wf_input_position(&input, 0) / (double)input.raw.facts.size,
                   (double)total / SIZE, 0.02);
        char piece[PIECE];
        CHECK_OK(wf_input_read(&input, piece, sizeof piece, &size));
    }
    CHECK(wf_input_position(&input, 0) == input.raw.facts.size);
    wf_input_free(&input);
}

#define BYTES(literal) literal, sizeof(literal) - 1

TEST(decoding_does_not_depend_on_where_reads_are_cut) {
    static const struct {
        const char *bytes;
        size_t size;
        const char *text, *error;
        wf_encoding stated;
    } cases[] = {
        {BYTES(""), .text = ""},
        {BYTES("P"), .text = "P"},
        {BYTES("\xEF\xBB\xBF"), .text = ""},
        {BYTES("\xEF\xBB\xBFxé€😀"), .text = "xé€😀"},
        {BYTES("\xFF\xFEx\0\xE9\0\xAC\x20\x3D\xD8\x00\xDE"), .text = "xé€😀"},
        {BYTES("\xFE\xFF\0x\0\xE9\x20\xAC\xD8\x3D\xDE\x00"), .text = "xé€😀"},
        {BYTES("x\0\xE9\0\xAC\x20"), .text = "xé€"},
        {BYTES("\0x\0\xE9\x20\xAC"), .text = "xé€"},
        {BYTES("\xAC\x20x\0"), .text = "€x", .stated = WF_ENCODING_UTF16},
        {BYTES("\x20\xAC\0x"), .text = "€x", .stated = WF_ENCODING_UTF16_BE},
        {BYTES("plain, then \xE9\x80 \x93q\x94 \xC3"), .text = "plain, then é€ “q” Ã"},
        {BYTES("\xEF\xBBx"), .text = "ï»x"},
        {BYTES("\xE9 é"), .text = "é Ã©", .stated = WF_ENCODING_WINDOWS_1252},
        {BYTES("\xEF\xBB\xBFé"), .text = "é", .stated = WF_ENCODING_LATIN1},
        {BYTES("é \xE9"), .text = "é \xE9", .stated = WF_ENCODING_UTF8},
        {BYTES("é then \xE9\n"), .text = "é then ", .error = "began as UTF-8, but the byte 0xE9"},
        {BYTES("é then \xE2\x82"), .text = "é then ", .error = "mixes encodings"},
        {BYTES("\xE9 then €\n"), .text = "é then ", .error = "\"€\" is UTF-8"},
        {BYTES("\xFF\xFEx\0y"), .text = "x", .error = "ends in the middle"},
        {BYTES("\xFF\xFEx\0\x3D\xD8y\0"), .text = "x", .error = "surrogate"},
        {BYTES("\xFF\xFE\0\0x\0\0\0"), .text = "", .error = "UTF-32"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++)
        for (size_t step = 1; step <= 5; step++)
            CHECK_FAILS(
                read_in_steps(cases[i].bytes, cases[i].size, step, cases[i].stated, cases[i].text),
                cases[i].error);
}

TEST(whole_files_are_decompressed_and_decoded) {
    packed file = {0};
    add_zstd(&file, "tea\ncaf\xE9\n");
    test_write_bytes("a", file.bytes, file.size);
    char *text = NULL;
    size_t size = 0;
    CHECK_OK(wf_input_read_whole("a", 9, &text, &size));
    CHECK_TEXT(text, "tea\ncafé\n");
    CHECK(size == 10);
    wf_free(text);
    CHECK_FAILS(wf_input_read_whole("a", 8, &text, &size), "a is larger than the limit");
    test_write_file("a", "é\r\n\r\n\xE9");
    CHECK_FAILS(wf_input_read_whole("a", 99, &text, &size), "a:3: the file mixes encodings");
    test_write_bytes("a", "ab\n\0", 4);
    CHECK_FAILS(wf_input_read_whole("a", 99, &text, &size), "a:2: there is a NUL byte");
}

TEST(graph_files_are_decoded) {
    const char *json = "{\"weft\": 1, \"comment\": \"caf\xE9\", \"nodes\": []}";
    packed wide = {"\xFF\xFE", 2};
    for (const char *c = json; *c; c++)
        add_bytes(&wide, (char[]){*c, 0}, 2);
    test_write_file("narrow", json);
    test_write_bytes("wide", wide.bytes, wide.size);
    for (int i = 0; i < 2; i++) {
        weft_graph *graph = NULL;
        char *written = NULL;
        CHECK_OK(weft_graph_load(i ? "wide" : "narrow", NULL, &graph));
        CHECK_OK(weft_graph_to_json(graph, &written));
        CHECK(strstr(written, "café"));
        weft_text_free(written);
        weft_graph_free(graph);
    }
}

static void check_no_children(void) {
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

TEST(a_command_gets_raw_bytes_and_its_output_is_unpacked) {
    packed file = {0};
    add_gzip(&file, "caf\xE9\n");
    test_write_bytes("a", file.bytes, file.size);
    CHECK_OK(read_through("cat - \"$1\"", "a", "café\ncafé\n"));
    CHECK_OK(read_through("head -c 1 | od -An -tx1", "a", " 1f\n"));
    check_no_children();
}

TEST(a_path_reaches_a_command_as_data) {
    test_write_file("a b'\"; $(echo c)", "");
    CHECK_OK(read_through("printf %s \"$1\"", "a b'\"; $(echo c)", "a b'\"; $(echo c)"));
    test_write_file("-n", "text");
    CHECK_OK(read_through("cat \"$1\" </dev/null", "-n", "text"));
}

TEST(a_failed_command_never_ends_quietly) {
    test_write_file("a", "12");
    CHECK_FAILS(read_through("cat; exit 3", "a", "12"), "a: the command failed with status 3");
    CHECK_FAILS(read_through("exec >&-; sleep 0.02; exit 4", "a", ""), "status 4");
    check_no_children();
}

TEST(a_command_has_the_default_signals) {
    sigset_t blocked;
    sigset_t before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    test_write_file("a", "");
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    void (*handler)(int) = signal(SIGPIPE, SIG_IGN);
    wf_error *error = read_through("kill -PIPE $$", "a", "");
    (void)signal(SIGPIPE, handler);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    CHECK_FAILS(error, "a: the command was killed by signal 13");
}

TEST(closing_early_stops_a_whole_pipeline) {
    int witness[2]; // every process of the command inherits the writing end
    CHECK(pipe(witness) == 0);
    test_write_file("a", "");
    wf_input input = {0};
    const wf_input_options options = {.pipe_command = "(echo started; sleep 600) | cat"};
    char piece[16];
    size_t size = 0;
    CHECK_OK(wf_input_open(&input, "a", &options));
    CHECK_OK(wf_input_read(&input, piece, sizeof piece, &size));
    close(witness[1]);
    wf_input_free(&input);
    CHECK(wf_interrupt_wait(NULL, witness[0], 60000) && read(witness[0], piece, 1) == 0);
    close(witness[0]);
    check_no_children();
}

// Raises the interrupt once a command has opened the pipe "ready".
static void *raise_when_ready(void *interrupt) {
    close(open("ready", O_RDONLY));
    wf_interrupt_raise(interrupt);
    return NULL;
}

TEST(waiting_for_a_command_can_be_interrupted) {
    static const char *const commands[] = {": >ready; sleep 600", "cat; : >ready; sleep 600",
                                           "exec >&-; : >ready; sleep 600"};
    CHECK(mkfifo("ready", 0600) == 0);
    test_write_file("a", "\x1F\x8B\x08");
    for (size_t i = 0; i < WF_COUNT(commands); i++) {
        wf_interrupt interrupt;
        pthread_t thread;
        CHECK_OK(wf_interrupt_create(&interrupt));
        CHECK(pthread_create(&thread, NULL, raise_when_ready, &interrupt) == 0);
        wf_error *error = read_path("a", (wf_input_options){&interrupt, commands[i], 0}, "");
        CHECK(pthread_join(thread, NULL) == 0);
        wf_interrupt_destroy(&interrupt);
        CHECK_FAILS(error, "reading a was interrupted");
    }
    check_no_children();
}

static void *write_to_pipe(void *text) {
    int writer = open("pipe", O_WRONLY | O_CLOEXEC);
    ssize_t written = write(writer, text, strlen(text));
    close(writer);
    return written > 0 ? text : NULL;
}

TEST(a_command_reads_a_named_pipe) {
    pthread_t thread;
    CHECK(mkfifo("pipe", 0600) == 0);
    CHECK(pthread_create(&thread, NULL, write_to_pipe, "abc") == 0);
    CHECK_OK(read_through("tr b x", "pipe", "axc"));
    CHECK(pthread_join(thread, NULL) == 0);
}
