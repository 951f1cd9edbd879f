#include "tests/fuzz/target.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "tests/fuzz/guard.h"

static const fuzz_target targets[] = {
    {"graph", fuzz_graph, true},     {"checkpoint", fuzz_checkpoint, true},
    {"export", fuzz_export, true},   {"csv", fuzz_data, false},
    {"jsonl", fuzz_data, false},     {"libsvm", fuzz_data, false},
    {"libffm", fuzz_data, false},    {"multislot", fuzz_data, false},
    {"slot", fuzz_data, false},      {"xdl", fuzz_data, false},
    {"bytes", fuzz_bytes, false},    {"vocabulary", fuzz_vocabulary, false},
    {"npy", fuzz_weights, false},    {"request", fuzz_request, false},
    {"profile", fuzz_profile, true},
};

static char scratch[PATH_MAX];
static weft_session_options session_options = {.size = sizeof session_options, .threads = 1};

const fuzz_target *fuzz_target_at(size_t index) {
    return index < WF_COUNT(targets) ? &targets[index] : NULL;
}

const fuzz_target *fuzz_target_find(const char *name) {
    for (size_t i = 0; i < WF_COUNT(targets); i++)
        if (strcmp(targets[i].name, name) == 0)
            return &targets[i];
    return NULL;
}

// ---- Verdicts

void fuzz_fail(const char *format, ...) {
    (void)fflush(stdout);
    va_list args;
    va_start(args, format);
    (void)vfprintf(stderr, format, args);
    va_end(args);
    (void)fputc('\n', stderr);
    abort();
}

bool fuzz_was_stopped(const wf_error *error) {
    weft_code code = weft_error_code(error);
    return code == WEFT_NO_MEMORY || code == WEFT_CANCELLED || (error && guard_has_refused());
}

wf_error *fuzz_must(wf_error *error, const char *what) {
    if (error && !fuzz_was_stopped(error))
        fuzz_fail("cannot %s: %s", what, wf_error_message(error));
    return error;
}

static void check_message(const char *message) {
    if (!message[0])
        fuzz_fail("an error has no message");
    for (const char *at = message; *at; at++)
        if ((unsigned char)*at < ' ')
            fuzz_fail("a message has the control character %d: %s", *at, message);
}

// ---- The scratch folder

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind;
    return walk->level ? remove(path) : 0;
}

static void empty_scratch(void) {
    if (nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0)
        fuzz_fail("cannot empty %s", scratch);
}

static void remove_scratch(void) {
    empty_scratch();
    (void)rmdir(scratch);
}

static void enter_scratch(void) {
    const char *parent = getenv("TMPDIR");
    (void)snprintf(scratch, sizeof scratch, "%s/weft-fuzz-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(scratch) || chdir(scratch) != 0 || !getcwd(scratch, sizeof scratch) ||
        atexit(remove_scratch) != 0)
        fuzz_fail("cannot make %s", scratch);
}

void fuzz_write_file(const char *path, weft_string bytes) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes.bytes, 1, bytes.size, file) != bytes.size || fclose(file) != 0)
        fuzz_fail("cannot write %s in %s", path, scratch);
}

// ---- Running

weft_session_options fuzz_session_options(void) {
    return session_options;
}

wf_error *fuzz_session_create(const char *nodes, weft_session **session) {
    wf_text text = {0};
    char *json = NULL;
    wf_text_format(&text, "{'weft': 1, 'nodes': [%s]}", nodes);
    WF_TRY(wf_text_finish(&text, &json));
    for (char *quote = strchr(json, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    weft_graph *graph = NULL;
    wf_error *error = weft_graph_parse(json, NULL, &graph);
    wf_free(json);
    if (!error)
        error = weft_session_create(graph, &session_options, session);
    weft_graph_free(graph);
    return error;
}

weft_string fuzz_copy(weft_string bytes) {
    char *copy = malloc(bytes.size + !bytes.size);
    if (!copy)
        fuzz_fail("cannot copy %zu bytes", bytes.size);
    return (weft_string){memcpy(copy, bytes.bytes, bytes.size), bytes.size};
}

size_t fuzz_choose(weft_string *input, size_t count) {
    if (input->size == 0)
        return 0;
    input->size--;
    return (unsigned char)(*input->bytes++ - '0') % count;
}

void fuzz_start(const char *kernels) {
    enter_scratch();
    guard_start();
    session_options.kernels = kernels;
    // Looking at the machine takes longer than most inputs do, so one session does it for all.
    weft_session *first = NULL;
    wf_error_free(fuzz_must(
        fuzz_session_create("{'name': 'c', 'op': 'constant', 'value': 0}", &first), "start"));
    session_options.threads = 0;
    session_options.share_threads_with = first;
}

wf_error *fuzz_run(const fuzz_target *target, weft_string input) {
    empty_scratch();
    guard_begin_input();
    wf_error *error = target->run(target->name, input);
    guard_end_input();
    if (error)
        check_message(wf_error_message(error));
    return error;
}
