// Comparing a model on a GPU with the same one on the CPU.
#ifndef WF_TESTS_CUDA_COMPARE_H
#define WF_TESTS_CUDA_COMPARE_H

#include "tests/engine/engine.h"

test_model open_on(const char *path, const char *device);

// Both are JSON arrays of numbers, which may differ by rounding.
void check_same_numbers(const char *got, const char *want);

// Whether the plan for a fetch has the op on a GPU.
bool plans_on_gpu(const test_model *model, const char *const *feeds, const char *name,
                  const char *op);

#endif
