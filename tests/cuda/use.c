#include "tests/cuda/use.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/module.h"
#include "tests/test.h"

static void look_in(const char *folder) {
    if (setenv("WEFT_MODULE_PATH", folder, 1) != 0)
        abort();
}

void test_hide_cuda(void) {
    look_in("/dev/null");
}

const char *test_cuda_path(const char *name) {
    static char path[2 * PATH_MAX];
    char program[PATH_MAX];
    CHECK(realpath("/proc/self/exe", program));
    *strrchr(program, '/') = '\0';
    (void)snprintf(path, sizeof path, "%s/cuda/%s", program, name);
    return path;
}

const stand_in_control *test_use_stand_in(void) {
    look_in(test_cuda_path(""));
    void *module = dlopen(test_cuda_path("weft-cuda.so"), RTLD_NOW | RTLD_LOCAL);
    if (!module)
        FAIL("%s; `make stand-in` builds it", dlerror());
    const stand_in_control *control = dlsym(module, "stand_in_control_table");
    CHECK(control);
    control->configure(STAND_IN_DEFAULTS);
    return control;
}

const wf_accelerator *test_use_cuda(void) {
    const char *real = getenv("WEFT_TEST_CUDA");
    if (real && *real)
        look_in(real);
    else
        test_use_stand_in();
    return test_load_cuda();
}

const wf_accelerator *test_load_cuda(void) {
    const void *table = NULL;
    CHECK_OK(wf_module_load("cuda", &table));
    return table;
}
