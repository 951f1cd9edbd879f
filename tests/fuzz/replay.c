// Runs kept inputs through the fuzz targets, with any compiler.
//
// usage: replay [TARGET FILE...]
//
// Without arguments, it runs all of $srcdir/tests/fuzz/corpus/TARGET/. An input there whose name
// starts with "good-" must also be accepted, which shows that the targets still reach what they
// are for. Likewise "bad-" must be refused, and "guard-" stopped by guard.c. The bad ones are
// the smallest inputs that fuzzing found for a spread of error messages.
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/fuzz/target.h"

enum { MOST_INPUT_BYTES = 1 << 20, WATCHDOG_SECONDS = 120 };

static char start_folder[PATH_MAX];
static size_t replayed;

static weft_string read_input(const char *path) {
    wf_arena arena = {0};
    char *bytes = NULL;
    size_t size = 0;
    wf_error_free(fuzz_must(wf_path_join(&arena, start_folder, path, &path), "name an input"));
    wf_error_free(fuzz_must(wf_file_read(path, MOST_INPUT_BYTES, &bytes, &size), "read an input"));
    wf_arena_free(&arena);
    weft_string input = fuzz_copy((weft_string){bytes, size});
    wf_free(bytes);
    return input;
}

static bool is_named(const char *path, const char *start) {
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, start, strlen(start)) == 0;
}

static bool met_a_guard(const wf_error *error) {
    return error && (fuzz_was_stopped(error) || strstr(wf_error_message(error), "fuzz targets"));
}

static void replay(const fuzz_target *target, const char *path) {
    printf("%s: ", path);
    (void)fflush(stdout);
    alarm(WATCHDOG_SECONDS);
    weft_string input = read_input(path);
    wf_error *error = fuzz_run(target, input);
    puts(error ? wf_error_message(error) : "accepted");
    if (is_named(path, "good-") && error)
        fuzz_fail("%s should have been accepted", path);
    if (is_named(path, "bad-") && !error)
        fuzz_fail("%s should have been refused", path);
    if (is_named(path, "guard-") && !met_a_guard(error))
        fuzz_fail("%s should have met a guard", path);
    free((char *)input.bytes);
    wf_error_free(error);
    replayed++;
}

static void replay_corpus(const fuzz_target *target, const glob_t *corpus) {
    char folder[64];
    (void)snprintf(folder, sizeof folder, "corpus/%s/", target->name);
    bool has_good = false;
    for (size_t i = 0; i < corpus->gl_pathc; i++) {
        if (!strstr(corpus->gl_pathv[i], folder))
            continue;
        replay(target, corpus->gl_pathv[i]);
        has_good |= is_named(corpus->gl_pathv[i], "good-");
    }
    if (!has_good)
        fuzz_fail("there is no %sgood-*", folder);
}

int main(int count, char **arguments) {
    const char *source = getenv("srcdir");
    const fuzz_target *target = count > 1 ? fuzz_target_find(arguments[1]) : NULL;
    if (count > 1 && !target)
        fuzz_fail("there is no target called %s", arguments[1]);
    glob_t corpus = {0};
    if (!target &&
        (chdir(source ? source : ".") || glob("tests/fuzz/corpus/*/*", 0, NULL, &corpus)))
        fuzz_fail("there is no corpus; set srcdir to the project's root");
    if (!getcwd(start_folder, sizeof start_folder))
        fuzz_fail("there is no working folder");
    fuzz_start(NULL);
    for (int i = 2; i < count; i++)
        replay(target, arguments[i]);
    for (size_t i = 0; !target && fuzz_target_at(i); i++)
        replay_corpus(fuzz_target_at(i), &corpus);
    printf("%zu passed, 0 failed\n", replayed);
    globfree(&corpus);
    return EXIT_SUCCESS;
}
