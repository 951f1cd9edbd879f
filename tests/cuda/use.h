// Giving a test a GPU. Until it asks, it finds no CUDA module, whatever the machine has.
#ifndef WF_TESTS_CUDA_USE_H
#define WF_TESTS_CUDA_USE_H

#include "backends/accelerator.h"
#include "tests/cuda/control.h"

// Lets this test's sessions use "cuda": the stand-in, or else the real module whose absolute folder
// WEFT_TEST_CUDA names.
const wf_accelerator *test_use_cuda(void);

// The same, but always the stand-in, with its default settings.
const stand_in_control *test_use_stand_in(void);

// The module that one of those two chose.
const wf_accelerator *test_load_cuda(void);

// The harness calls this before each test.
void test_hide_cuda(void);

// The path of a file that the build put in tests/cuda. It lasts until the next call.
const char *test_cuda_path(const char *name);

#endif
