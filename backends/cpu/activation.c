#include "backends/cpu/activation.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"

// ---- Dropout

typedef struct {
    const wf_cpu_kernels *kernels;
    uint64_t key;
    float rate;
    const float *x;
    float *y;
    size_t n;
} dropout_job;

static void drop_runs(void *context, size_t begin, size_t end) {
    const dropout_job *job = context;
    float rate = job->rate;
    float scale = 1 / (1 - rate);
    for (size_t run = begin; run < end; run++) {
        float draws[WF_DROPOUT_RUN];
        size_t first = run * WF_DROPOUT_RUN;
        size_t count = WF_MIN(job->n - first, WF_DROPOUT_RUN);
        uint64_t key = wf_random(job->key, run);
        job->kernels->random_rows(&(wf_distribution){WF_UNIFORM, 0, 1}, &key, 1, count, draws);
        for (size_t i = 0; i < count; i++)
            draws[i] = draws[i] < rate ? 0 : scale;
        job->kernels->binary(WF_MUL, job->x + first, 1, draws, 1, job->y + first, count);
    }
}

void wf_tensor_dropout(wf_cpu cpu, uint64_t key, float rate, const float *x, float *y, size_t n) {
    dropout_job job = {cpu.kernels, key, rate, x, y, n};
    wf_parallel_for(cpu.workers, (n + WF_DROPOUT_RUN - 1) / WF_DROPOUT_RUN,
                    wf_grain(WF_DROPOUT_RUN), drop_runs, &job);
}

// ---- Gates

typedef struct {
    const wf_cpu_kernels *kernels;
    const wf_gate *gate;
    wf_gate_input by;
    const float *factor;
    float *out;
} gate_job;

static void gate_rows(void *context, size_t begin, size_t end) {
    const gate_job *job = context;
    wf_gate tile = *job->gate;
    size_t first = begin * tile.columns;
    tile.rows = end - begin;
    tile.x += first;
    tile.p = tile.p ? tile.p + first : NULL;
    job->kernels->gate(&tile, job->by, job->factor + first, job->out + first);
}

void wf_tensor_gate(wf_cpu cpu, const wf_gate *gate, wf_gate_input by, const float *factor,
                    float *out) {
    gate_job job = {cpu.kernels, gate, by, factor, out};
    if (gate->columns)
        wf_parallel_for(cpu.workers, gate->rows, wf_grain(gate->columns), gate_rows, &job);
}

// ---- cvm

typedef struct {
    wf_cvm cvm;
    const float *x;
    float *y;
} cvm_job;

static void convert_counts(void *context, size_t begin, size_t end) {
    enum { SHOWS, CLICKS };
    const cvm_job *job = context;
    const wf_cvm cvm = job->cvm;
    for (size_t r = begin; r < end; r++) {
        const float *x = job->x + r * cvm.in_columns;
        float *y = job->y + r * cvm.out_columns;
        memcpy(y + cvm.out_columns - cvm.rest, x + cvm.in_columns - cvm.rest, cvm.rest * sizeof *y);
        if (cvm.out_columns == cvm.rest)
            continue;
        y[SHOWS] = cvm.backward ? 0 : log1pf(x[SHOWS]);
        y[CLICKS] = cvm.backward ? 0 : log1pf(x[CLICKS]) - y[SHOWS];
    }
}

void wf_tensor_cvm(wf_cpu cpu, const wf_cvm *cvm, const float *x, float *y) {
    enum { ROW_WORK = 32 };
    wf_parallel_for(cpu.workers, cvm->rows, wf_grain(ROW_WORK), convert_counts,
                    &(cvm_job){*cvm, x, y});
}
