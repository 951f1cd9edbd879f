// Folders and globs.
#include "io/paths.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/test.h"

// Names that end with "/" are folders.
static void make(const char *const *names) {
    for (; *names; names++) {
        if ((*names)[strlen(*names) - 1] == '/')
            CHECK(mkdir(*names, 0700) == 0);
        else
            test_write_file(*names, "");
    }
}

#define MAKE(...) make((const char *const[]){__VA_ARGS__, NULL})

static wf_error *expand(const char *const *given, size_t count, const char *want) {
    wf_arena arena = {0};
    wf_strings files = {0};
    wf_text got = {0};
    wf_error *error = wf_paths_expand((wf_strings){given, count}, &arena, &files);
    for (size_t i = 0; i < files.count; i++)
        wf_text_format(&got, "%s%s", i ? " " : "", files.items[i]);
    if (!error)
        CHECK_TEXT(got.bytes, want);
    wf_text_free(&got);
    wf_arena_free(&arena);
    return error;
}

#define EXPAND(path, want) expand((const char *const[]){path}, 1, want)

TEST(folders_give_their_data_files_in_byte_order) {
    MAKE("d/", "d/b", "d/a10", "d/a2", "d/Z", "d/sub/", "d/sub/c", "d/_day=1/", "d/_day=1/e",
         "d/_SUCCESS", "d/.b.crc", "d/_temporary/", "d/_temporary/f", "d/Thumbs.db", "other");
    CHECK(symlink("..", "d/sub/up") == 0 && symlink("../other", "d/link") == 0);
    CHECK(mkfifo("d/pipe", 0600) == 0);
    CHECK_OK(EXPAND("d", "d/Z d/_day=1/e d/a10 d/a2 d/b d/link d/sub/c"));
    CHECK_OK(EXPAND("d/_temporary/", "d/_temporary/f"));
    CHECK(symlink("nowhere", "d/broken") == 0);
    CHECK_FAILS(EXPAND("d", ""), "cannot open d/broken");
}

TEST(globs_match_part_by_part) {
    MAKE("x/", "x/1.csv", "x/2.tsv", "x/_SUCCESS", "x/y/", "x/y/3.csv", "0.csv", "-");
    CHECK_OK(EXPAND("*/?.[ct]sv", "x/1.csv x/2.tsv"));
    CHECK_OK(EXPAND("x/*", "x/1.csv x/2.tsv x/y/3.csv"));
    CHECK_OK(EXPAND("x/*/", "x/y/3.csv"));
    CHECK_OK(EXPAND("x/_*", "x/_SUCCESS"));
    CHECK_OK(EXPAND("**/*.csv", "0.csv x/1.csv x/y/3.csv"));
    CHECK_OK(EXPAND("x/**/*", "x/1.csv x/2.tsv x/y/3.csv"));
    CHECK_OK(EXPAND("[-]", "./-"));
    CHECK_OK(EXPAND("/dev/nul[l]", "/dev/null"));
}

TEST(a_name_that_exists_is_no_pattern) {
    MAKE("run[1]/", "run[1]/a", "run[1]/b*", "run[1]/bb", "run1/", "run1/c");
    CHECK_OK(EXPAND("run[1]/b*", "run[1]/b*"));
    CHECK_OK(EXPAND("run[1]/?", "run[1]/a"));
    CHECK_FAILS(EXPAND("run[1]/c", ""), "no files match run[1]/c");
}

TEST(the_given_order_is_kept) {
    MAKE("a", "b", "-/");
    const char *const given[] = {"b", "-", "[ab]", "absent"};
    CHECK_OK(expand(given, WF_COUNT(given), "b - a b absent"));
}

TEST(finding_nothing_is_an_error) {
    MAKE("d/", "d/_SUCCESS", "d/sub/");
    CHECK_FAILS(EXPAND("d", ""), "the folder d has no data files");
    CHECK_FAILS(EXPAND("d/*", ""), "no files match d/*");
}
