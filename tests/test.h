// The unit tests' harness, over CUnit. TEST(name) { ... } defines and registers a test; each source
// file is a suite. `tests/unit WORD` runs the tests whose file or name contains WORD.
#ifndef WF_TESTS_TEST_H
#define WF_TESTS_TEST_H

#include <CUnit/CUnit.h>
#include <stdbool.h>

#include "base/error.h"

void test_register(const char *file, const char *name, CU_TestFunc function);

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) {                               \
        test_register(__FILE__, #name, name);                                                      \
    }                                                                                              \
    static void name(void)

// Long arithmetic on one thread, in which ThreadSanitizer would spend minutes and find nothing.
#ifdef __SANITIZE_THREAD__
#define SERIAL_TEST(name) __attribute__((unused)) static void name(void)
#else
#define SERIAL_TEST(name) TEST(name)
#endif

// Records a failure with a message, and ends the test.
_Noreturn void test_fail(const char *file, int line, const char *format, ...) WF_PRINTF(3, 4);
#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)

// Each of these ends the test if it does not hold.
#define CHECK(condition)                                                                           \
    ((condition) ? (void)CU_assertImplementation(CU_TRUE, __LINE__, "", __FILE__, "", CU_FALSE)    \
                 : FAIL("%s", #condition))
#define CHECK_OK(call) test_check_error(__FILE__, __LINE__, call, NULL)
// The call must fail with a message that contains `text`.
#define CHECK_FAILS(call, text) test_check_error(__FILE__, __LINE__, call, text)
#define CHECK_NEAR(got, want, tolerance) test_check_near(__FILE__, __LINE__, got, want, tolerance)
#define CHECK_TEXT(got, want) test_check_text(__FILE__, __LINE__, got, want)

void test_check_error(const char *file, int line, wf_error *error, const char *text);
void test_check_near(const char *file, int line, double got, double want, double tolerance);
void test_check_text(const char *file, int line, const char *got, const char *want);

// Every test starts in an empty working folder of its own, which is removed afterwards.
void test_write_bytes(const char *path, const void *bytes, size_t size);
void test_write_file(const char *path, const char *text);

#endif
