#include "tests/test.h"

#include <CUnit/Basic.h>
#include <ftw.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/cuda/use.h"

enum { MOST_TESTS = 2048 };

static struct {
    const char *file, *name;
    CU_TestFunc function;
} tests[MOST_TESTS];
static size_t test_count;
static char folder[4096];
static double started;

void test_register(const char *file, const char *name, CU_TestFunc function) {
    if (test_count == MOST_TESTS)
        abort();
    const char *slash = strrchr(file, '/');
    tests[test_count].file = slash ? slash + 1 : file;
    tests[test_count].name = name;
    tests[test_count++].function = function;
}

void test_fail(const char *file, int line, const char *format, ...) {
    char message[2048];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    CU_assertImplementation(CU_FALSE, (unsigned)line, message, file, "", CU_TRUE);
    abort(); // Not reached: a fatal assertion jumps out of the test.
}

void test_check_error(const char *file, int line, wf_error *error, const char *text) {
    char message[1024];
    (void)snprintf(message, sizeof message, "%s", error ? wf_error_message(error) : "success");
    bool as_expected = text ? error && strstr(message, text) : !error;
    wf_error_free(error);
    if (!as_expected)
        test_fail(file, line, "expected %s, got: %s", text ? text : "success", message);
    CU_PASS("");
}

void test_check_near(const char *file, int line, double got, double want, double tolerance) {
    if (!(fabs(got - want) <= tolerance))
        test_fail(file, line, "expected %.9g within %g, got %.9g", want, tolerance, got);
    CU_PASS("");
}

void test_check_text(const char *file, int line, const char *got, const char *want) {
    if (!got || strcmp(got, want) != 0)
        test_fail(file, line, "expected %s, got %s", want, got ? got : "NULL");
    CU_PASS("");
}

void test_write_bytes(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    CHECK(file);
    size_t written = fwrite(bytes, 1, size, file);
    CHECK(fclose(file) == 0 && written == size);
}

void test_write_file(const char *path, const char *text) {
    test_write_bytes(path, text, strlen(text));
}

static void enter_new_folder(void) {
    enum { WATCHDOG_SECONDS = 300 };
    alarm(WATCHDOG_SECONDS); // A test that hangs ends the run, rather than stalling it.
    started = wf_clock_seconds();
    test_hide_cuda();
    const char *parent = getenv("TMPDIR");
    (void)snprintf(folder, sizeof folder, "%s/weft-test-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(folder) || chdir(folder) != 0)
        abort();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

// WEFT_TEST_TIMES=1 lists how long each test took.
static void report_time(void) {
    if (getenv("WEFT_TEST_TIMES"))
        printf("%.2f s %s\n", wf_clock_seconds() - started, CU_get_current_test()->pName);
}

static void remove_folder(void) {
    report_time();
    if (chdir("/") != 0 || nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0)
        abort();
}

static void add_tests(const char *word) {
    for (size_t i = 0; i < test_count; i++) {
        if (!strstr(tests[i].file, word) && !strstr(tests[i].name, word))
            continue;
        CU_pSuite suite = CU_get_suite(tests[i].file);
        if (!suite)
            suite = CU_add_suite_with_setup_and_teardown(tests[i].file, NULL, NULL,
                                                         enter_new_folder, remove_folder);
        CU_add_test(suite, tests[i].name, tests[i].function);
    }
}

int main(int argc, char **argv) {
    if (CU_initialize_registry() != CUE_SUCCESS)
        return EXIT_FAILURE;
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    add_tests(argc > 1 ? argv[1] : "");
    CU_basic_set_mode(CU_BRM_NORMAL);
    CU_basic_run_tests();
    // CUnit's own status ignores failed assertions.
    bool passed = CU_get_number_of_tests_run() > 0 && CU_get_number_of_failure_records() == 0;
    CU_cleanup_registry();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
