#include "backends/cpu/bags.h"

#include "base/memory.h"

typedef struct {
    const wf_cpu_kernels *cpu;
    const wf_bag_sum *sum;
} sum_job;

static void sum_tile(void *context, size_t begin, size_t end) {
    const sum_job *job = context;
    job->cpu->sum_bags(job->sum, begin, end);
}

void wf_sum_all_bags(const wf_cpu_kernels *cpu, const wf_bag_sum *sum, size_t bags,
                     wf_workers *workers) {
    enum {
        LEAST_ROW_COST = 8,        // A short row costs what fetching it does.
        LEAST_TILE_ENTRIES = 1024, // Every tile starts by waiting for its first rows.
    };
    if (bags == 0)
        return;
    size_t entries = sum->offsets ? (size_t)sum->offsets[bags] : bags;
    size_t bag_length = WF_MAX(wf_divide_up(entries, bags), 1);
    size_t grain = WF_MAX(wf_grain(bag_length * WF_MAX(sum->dim, LEAST_ROW_COST)),
                          LEAST_TILE_ENTRIES / bag_length);
    wf_parallel_for(workers, bags, grain, sum_tile, &(sum_job){cpu, sum});
}

void wf_bag_weights_gradient(const wf_bag_sum *sum, size_t bags, const float *upstream) {
    for (size_t bag = 0; bag < bags; bag++, upstream += sum->dim) {
        for (int32_t e = sum->offsets[bag]; e < sum->offsets[bag + 1]; e++) {
            size_t i = (size_t)sum->index[e];
            const float *row = sum->rows ? sum->rows[i] : sum->matrix + i * sum->dim;
            float dot = 0;
            for (size_t d = 0; d < sum->dim; d++)
                dot += row[d] * upstream[d];
            sum->out[e] = dot;
        }
    }
}
