#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/module.h"
#include "runtime/module.h"
#include "tests/cuda/use.h"
#include "tests/test.h"

TEST(a_missing_module_says_where_it_was_sought) {
    const void *table = NULL;
    CHECK(setenv("WEFT_MODULE_PATH", "here::there", 1) == 0);
    CHECK_FAILS(wf_module_load("cuda", &table),
                "there is no weft-cuda.so in WEFT_MODULE_PATH, which is \"here::there\"");
    CHECK(unsetenv("WEFT_MODULE_PATH") == 0);
    CHECK_FAILS(wf_module_load("other", &table), "/tests\" or \"");
}

TEST(a_module_is_found_in_any_listed_folder) {
    char list[8200];
    (void)snprintf(list, sizeof list, "absent:%s", test_cuda_path(""));
    CHECK(setenv("WEFT_MODULE_PATH", list, 1) == 0);
    CHECK(test_load_cuda()->describe);
}

// Copies the emulated module to weft-stale.so, with another stamp.
static void write_stale_module(void) {
    FILE *file = fopen(test_cuda_path("weft-cuda.so"), "rb");
    CHECK(file && fseek(file, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(file);
    char *bytes = NULL;
    CHECK_OK(WF_NEW(&bytes, size));
    CHECK(fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, size, file) == size);
    CHECK(fclose(file) == 0);
    char *stamp = memmem(bytes, size, wf_module_stamp, strlen(wf_module_stamp));
    CHECK(stamp);
    *stamp = 'x';
    test_write_bytes("weft-stale.so", bytes, size);
    wf_free(bytes);
}

TEST(a_damaged_or_stale_module_is_refused) {
    const void *table = NULL;
    CHECK(setenv("WEFT_MODULE_PATH", ".", 1) == 0);
    test_write_file("weft-text.so", "not a library");
    CHECK_FAILS(wf_module_load("text", &table), "cannot load \"./weft-text.so\": ");
    write_stale_module();
    CHECK_FAILS(wf_module_load("stale", &table), "\"./weft-stale.so\" is from build x");
    CHECK(!table);
}
