#include "backends/cpu/bounds.h"

#include <stdatomic.h>

typedef struct {
    const wf_cpu_kernels *cpu;
    const float *values;
    float limit;
    atomic_bool found;
} search;

static void look_for_excess(void *context, size_t begin, size_t end) {
    search *s = context;
    if (!s->cpu->all_within(s->values + begin, end - begin, s->limit))
        atomic_store(&s->found, true);
}

bool wf_all_within(const wf_cpu_kernels *cpu, const float *values, size_t count, float limit,
                   wf_workers *workers) {
    enum { GRAIN = 1 << 15 };
    search s = {cpu, values, limit, false};
    wf_parallel_for(workers, count, GRAIN, look_for_excess, &s);
    return !s.found;
}
