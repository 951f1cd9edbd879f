#include "backends/cpu/interaction.h"

typedef struct {
    const wf_cpu_kernels *kernels;
    wf_interaction in;
    const float *dy, *addend;
    float *out;
} interaction_job;

// Where a sample starts in x, and in its gradient.
static size_t sample_start(const interaction_job *job, size_t sample) {
    return sample * job->in.fields * job->in.dim;
}

// ---- fm

static void fm_tile(void *context, size_t begin, size_t end) {
    const interaction_job *job = context;
    job->kernels->fm(job->in.x + sample_start(job, begin), end - begin, job->in.fields, job->in.dim,
                     job->out + begin);
}

void wf_tensor_fm(wf_cpu cpu, const wf_interaction *in, float *y) {
    wf_parallel_for(cpu.workers, in->batch, wf_grain(in->fields * in->dim), fm_tile,
                    &(interaction_job){cpu.kernels, *in, .out = y});
}

static void fm_gradient_tile(void *context, size_t begin, size_t end) {
    const interaction_job *job = context;
    size_t start = sample_start(job, begin);
    job->kernels->fm_gradient(job->in.x + start, job->dy + begin,
                              job->addend ? job->addend + start : NULL, end - begin, job->in.fields,
                              job->in.dim, job->out + start);
}

void wf_tensor_fm_gradient(wf_cpu cpu, const wf_interaction *in, const float *dy,
                           const float *addend, float *dx) {
    wf_parallel_for(cpu.workers, in->batch, wf_grain(in->fields * in->dim), fm_gradient_tile,
                    &(interaction_job){cpu.kernels, *in, dy, addend, dx});
}

// ---- dot_interaction

static size_t dot_grain(const wf_interaction *in) {
    return wf_grain(wf_pair_count(in->fields) * in->dim / 4);
}

static void dot_tile(void *context, size_t begin, size_t end) {
    const interaction_job *job = context;
    job->kernels->dot_interaction(job->in.x + sample_start(job, begin), end - begin, job->in.fields,
                                  job->in.dim, job->out + begin * wf_pair_count(job->in.fields));
}

void wf_tensor_dot_interaction(wf_cpu cpu, const wf_interaction *in, float *y) {
    wf_parallel_for(cpu.workers, in->batch, dot_grain(in), dot_tile,
                    &(interaction_job){cpu.kernels, *in, .out = y});
}

static void dot_gradient_tile(void *context, size_t begin, size_t end) {
    const interaction_job *job = context;
    size_t start = sample_start(job, begin);
    job->kernels->dot_interaction_gradient(
        job->in.x + start, job->dy + begin * wf_pair_count(job->in.fields), end - begin,
        job->in.fields, job->in.dim, job->out + start);
}

void wf_tensor_dot_interaction_gradient(wf_cpu cpu, const wf_interaction *in, const float *dy,
                                        float *dx) {
    wf_parallel_for(cpu.workers, in->batch, dot_grain(in), dot_gradient_tile,
                    &(interaction_job){cpu.kernels, *in, dy, NULL, dx});
}
