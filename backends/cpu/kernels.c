#include "backends/cpu/kernels.h"

#include <stdio.h>
#include <string.h>

#include "backends/cpu/instruction_sets.h"
#include "base/memory.h"

#ifdef __x86_64__
// These match the compiler flags in kernels.am.
static bool has_avx2(void) {
    __builtin_cpu_init(); // A caller's constructor may run before the one that does this.
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
}
#endif

const wf_cpu_kernels *wf_cpu_kernels_at(size_t index) {
    const wf_cpu_kernels *const tables[] = {
#ifdef __x86_64__
        has_avx512() ? &wf_cpu_kernels_avx512 : NULL,
        has_avx2() ? &wf_cpu_kernels_avx2 : NULL,
#endif
        &wf_cpu_kernels_portable,
        &wf_cpu_kernels_reference,
    };
    for (size_t i = 0; i < WF_COUNT(tables); i++)
        if (tables[i] && index-- == 0)
            return tables[i];
    return NULL;
}

wf_error *wf_cpu_kernels_find(const char *name, const wf_cpu_kernels **kernels) {
    wf_phrase names = {""};
    for (size_t i = 0; (*kernels = wf_cpu_kernels_at(i)) != NULL; i++) {
        if (!name || strcmp(name, (*kernels)->name) == 0)
            return NULL;
        size_t used = strlen(names.text);
        (void)snprintf(names.text + used, sizeof names.text - used, "%s%s", i ? ", " : "",
                       (*kernels)->name);
    }
    return wf_fail(WF_INVALID_ARGUMENT, "no kernels called %s run on this CPU; it has %s",
                   wf_quote(name).text, names.text);
}
