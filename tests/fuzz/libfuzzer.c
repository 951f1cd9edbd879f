// libFuzzer's entry points. scripts/fuzz builds and runs this, naming a target with --target=NAME.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/mutate.h"
#include "tests/fuzz/target.h"

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer's choice
WEFT_API int LLVMFuzzerInitialize(int *count, char ***arguments);
WEFT_API int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
WEFT_API size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static const fuzz_target *target;

// Without a target, it lists them.
int LLVMFuzzerInitialize(int *count, char ***arguments) {
    static const char flag[] = "--target=";
    for (int i = 1; i < *count; i++)
        if (strncmp((*arguments)[i], flag, strlen(flag)) == 0)
            target = fuzz_target_find((*arguments)[i] + strlen(flag));
    if (!target) {
        for (size_t i = 0; fuzz_target_at(i); i++)
            puts(fuzz_target_at(i)->name);
        exit(*count > 1 ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    fuzz_start("reference"); // The tuned kernels are not instrumented.
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    wf_error_free(fuzz_run(target, (weft_string){(const char *)data, size}));
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    bool keeps_json = target->holds_json && seed % 3 != 0;
    size_t changed = keeps_json ? mutate_graph((char *)data, size, room, seed) : 0;
    return changed ? changed : LLVMFuzzerMutate(data, size, room);
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
