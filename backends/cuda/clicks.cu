// Reading and training click tables. The step rounds as that of ops/click_train.c does.
#include "backends/cuda/rows.cuh"

extern "C" {
#include "backends/clicks.h"
}

namespace {

// ---- Reading

// Each of an id's threads searches by itself, which costs little since they load the same slots.
__global__ void assemble_rows(wf_gpu_clicks table, wf_gpu_search search, float *values,
                              int32_t *misses) {
    cell at = thread_cell(WF_CLICK_HEAD + table.dim);
    if (at.row >= search.count)
        return;
    bool in_head = at.column < WF_CLICK_HEAD;
    const float *row = find_row(in_head ? table.heads : table.vectors, search.ids[at.row]);
    float *value = values + thread_number();
    *value = row ? row[in_head ? at.column : at.column - WF_CLICK_HEAD] : 0;
    if (at.column != 0)
        return;
    search.found[at.row] = value;
    if (!row)
        atomicAdd(misses, 1);
}

void read_rows(wf_queue *queue, const wf_gpu_clicks *table, const wf_gpu_search *search,
               float *values, int32_t *misses) {
    launch(queue, assemble_rows, search->count * (WF_CLICK_HEAD + table->dim), *table, *search,
           values, misses);
}

// ---- Before the commit

__global__ void spread_labels(const float *labels, size_t rows, size_t bags_a_row, float *out,
                              int32_t *fault) {
    cell at = thread_cell(WF_MAX(bags_a_row, 1));
    if (at.row >= rows)
        return;
    float label = labels[at.row];
    if (!(label >= 0 && label <= 1))
        *fault = 1;
    if (bags_a_row > 0)
        out[thread_number()] = label;
}

void label_bags(wf_queue *queue, const float *labels, size_t rows, size_t bags_a_row, float *out,
                int32_t *fault) {
    launch(queue, spread_labels, rows * WF_MAX(bags_a_row, 1), labels, rows, bags_a_row, out,
           fault);
}

__device__ float shows_of(const wf_click_batch &batch, size_t u) {
    return static_cast<float>(batch.offsets[u + 1] - batch.offsets[u]);
}

__global__ void mark_new_rows(wf_gpu_clicks table, wf_click_batch batch, wf_vector_price price) {
    size_t u = thread_number();
    if (u >= batch.count)
        return;
    float *head = find_row(table.heads, batch.ids[u]);
    float *vector = find_row(table.vectors, batch.ids[u]);
    float shows = (head ? head[WF_SHOWS] : 0) + shows_of(batch, u);
    float clicks = (head ? head[WF_CLICKS] : 0) + batch.clicks[u];
    float score = price.nonclick_worth * (shows - clicks) + price.click_worth * clicks;
    batch.heads.rows[u] = head;
    batch.heads.added[u] = !head;
    batch.vectors.rows[u] = vector;
    batch.vectors.added[u] = !vector && score >= price.score;
}

void search(wf_queue *queue, const wf_gpu_clicks *table, const wf_click_batch *batch,
            const wf_vector_price *price) {
    if (batch->count == 0)
        return;
    void *room = wf_queue_scratch(queue, wf_cuda_scan_room(batch->count));
    launch(queue, mark_new_rows, batch->count, *table, *batch, *price);
    wf_cuda_scan(queue, batch->heads.added, batch->count, room);
    wf_cuda_scan(queue, batch->vectors.added, batch->count, room);
}

// ---- The commit

__global__ void fill_fresh_rows(const uint64_t *ids, size_t count, const int32_t *added,
                                wf_fresh_rows fresh) {
    cell at = thread_cell(fresh.rows.stride);
    size_t u = at.row;
    if (u >= count)
        return;
    int32_t before = u ? added[u - 1] : 0;
    if (added[u] == before)
        return;
    if (at.column == 0)
        fresh.rows.ids[before] = ids[u];
    fresh.rows.first[before * fresh.rows.stride + at.column] =
        at.column < fresh.random_floats
            ? random_weight(fresh.distribution, wf_random(fresh.key, ids[u]), at.column)
            : fresh.blank[at.column];
}

void create(wf_queue *queue, const wf_click_batch *batch, const int32_t *added,
            const wf_fresh_rows *fresh) {
    launch(queue, fill_fresh_rows, batch->count * fresh->rows.stride, batch->ids, batch->count,
           added, *fresh);
}

__device__ float rate_after(const wf_click_rule &rule, float squares) {
    return rule.learning_rate *
           sqrtf(rule.initial_accumulator / (rule.initial_accumulator + squares));
}

__device__ float stepped(const wf_click_rule &rule, float w, float rate, float g) {
    return fminf(fmaxf(w - rate * g, -rule.bound), rule.bound);
}

__global__ void step_heads(wf_click_batch batch, wf_click_step step) {
    size_t u = thread_number();
    if (u >= batch.count)
        return;
    float *head = batch.heads.rows[u];
    if (!head)
        head = step.new_heads.first + (batch.heads.added[u] - 1) * step.new_heads.stride;
    float shows = shows_of(batch, u);
    float g = step.gradient[u * (WF_CLICK_HEAD + step.dim) + WF_CLICK_WEIGHT] / shows;
    float squares = head[WF_CLICK_HEAD];
    head[WF_SHOWS] += shows;
    head[WF_CLICKS] += batch.clicks[u];
    head[WF_CLICK_WEIGHT] =
        stepped(step.rule, head[WF_CLICK_WEIGHT], rate_after(step.rule, squares), g);
    head[WF_CLICK_HEAD] = squares + g * g;
    reinterpret_cast<uint32_t *>(head)[step.period_at] = step.period;
}

// Vectors are short, so a warp has several.
constexpr unsigned LANES_A_VECTOR = 8;

// Threads without a vector stay for the shuffles.
__global__ void step_vectors(wf_click_batch batch, wf_click_step step) {
    size_t u = thread_number() / LANES_A_VECTOR;
    unsigned lane = threadIdx.x % LANES_A_VECTOR;
    float *w = u < batch.count ? batch.vectors.rows[u] : nullptr;
    bool leads = w && lane == 0;
    float past = __shfl_sync(ALL_LANES, leads ? w[step.dim] : 0.0F,
                             static_cast<int>(threadIdx.x % WARP - lane));
    float squares = 0;
    if (w) {
        const float *gradient = step.gradient + u * (WF_CLICK_HEAD + step.dim) + WF_CLICK_HEAD;
        float shows = shows_of(batch, u);
        float rate = rate_after(step.rule, past);
        for (size_t d = lane; d < step.dim; d += LANES_A_VECTOR) {
            float g = gradient[d] / shows;
            w[d] = stepped(step.rule, w[d], rate, g);
            squares += g * g;
        }
    }
    for (int distance = LANES_A_VECTOR / 2; distance > 0; distance /= 2)
        squares += __shfl_xor_sync(ALL_LANES, squares, distance);
    if (leads)
        w[step.dim] = past + squares / static_cast<float>(step.dim);
}

void step(wf_queue *queue, const wf_click_batch *batch, const wf_click_step *step) {
    launch(queue, step_heads, batch->count, *batch, *step);
    launch(queue, step_vectors, batch->count * LANES_A_VECTOR, *batch, *step);
}

} // namespace

const wf_click_kernels wf_cuda_click_kernels = {read_rows, label_bags, search, create, step};
