// Batches of matrix products.
#include "backends/cpu/tensor.h"
#include "backends/cpu/walk.h"

typedef struct {
    wf_cpu cpu;
    const wf_gemm *first;
    const wf_walk *walk; // over whole matrices
    size_t grain;
    char *scratch;
    size_t scratch_bytes; // for each tile
} product_job;

static void multiply_stretch(void *context, const wf_stretch *stretch) {
    const product_job *job = context;
    for (size_t i = 0; i < stretch->count; i++) {
        wf_gemm gemm = *job->first;
        if (gemm.k > 0) {
            gemm.a += (stretch->from[0] + i * stretch->step[0]) * gemm.m * gemm.k;
            gemm.b += (stretch->from[1] + i * stretch->step[1]) * gemm.k * gemm.n;
        }
        gemm.c += (stretch->at + i) * gemm.m * gemm.n;
        job->cpu.kernels->gemm(&gemm, job->scratch, job->cpu.workers);
    }
}

static void multiply_tile(void *context, size_t begin, size_t end) {
    product_job job = *(const product_job *)context;
    job.scratch += begin / job.grain * job.scratch_bytes;
    wf_walk_range(job.walk, begin, end, multiply_stretch, &job);
}

wf_error *wf_tensor_matmul(wf_cpu cpu, const wf_gemm *first, const wf_shape *a_batch,
                           const wf_shape *b_batch, const wf_shape *batch, wf_buffer *scratch) {
    enum { MOST_TILES = 32 }; // each needs scratch of its own
    size_t count = wf_shape_count(batch);
    if (count == 0 || first->m == 0 || first->n == 0)
        return NULL;
    wf_walk walk = wf_walk_broadcast(a_batch, b_batch, batch);
    size_t elements = (first->m + first->n) * first->k + first->m * first->n;
    product_job job = {
        .cpu = cpu,
        .first = first,
        .walk = &walk,
        .grain = WF_MAX(wf_grain(elements), wf_divide_up(count, MOST_TILES)),
        .scratch_bytes = wf_round_up(cpu.kernels->gemm_scratch_bytes(first), WF_CACHE_LINE),
    };
    WF_TRY(wf_buffer_reserve(scratch, wf_divide_up(count, job.grain), job.scratch_bytes));
    job.scratch = scratch->data;
    wf_parallel_for(cpu.workers, count, job.grain, multiply_tile, &job);
    return NULL;
}
