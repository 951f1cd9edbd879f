// The dot products of every pair of a sample's fields.
#include "backends/cuda/lines.cuh"

namespace {

// ---- fm

// Each field is multiplied by the sum of those before it, which does not cancel as squares would.
__global__ void fm(Lines lines, wf_interaction in, float *y) {
    Line line = line_of(lines, blockIdx.x);
    Sum<float> pairs = {0};
    for (size_t d = line.member; d < line.length; d += lines.members) {
        size_t first = line.outer * in.fields * in.dim + d;
        float before = 0;
        UNROLL_BY_8
        for (size_t f = 0; f < in.fields; f++) {
            float field = in.x[first + f * in.dim];
            pairs.value = fmaf(before, field, pairs.value);
            before += field;
        }
    }
    pairs = merge_team(lines, pairs);
    if (line.leads)
        y[line.index] = pairs.value;
}

__global__ void fm_gradient(wf_interaction in, const float *dy, const float *__restrict__ addend,
                            float *__restrict__ dx) {
    size_t sample = thread_number() / in.dim;
    if (sample >= in.batch)
        return;
    size_t first = sample * in.fields * in.dim + thread_number() % in.dim;
    float upstream = dy[sample];
    float sum = 0;
    UNROLL_BY_8
    for (size_t f = 0; f < in.fields; f++)
        sum += __ldg(in.x + first + f * in.dim);
    UNROLL_BY_8
    for (size_t f = 0; f < in.fields; f++) {
        size_t at = first + f * in.dim;
        float gradient = upstream * (sum - __ldg(in.x + at));
        dx[at] = addend ? gradient + addend[at] : gradient;
    }
}

// ---- dot_interaction in any shape

// The place of two different fields' product among a sample's.
template <typename Index> __device__ Index pair_of(Index i, Index j) {
    return i > j ? i * (i - 1) / 2 + j : j * (j - 1) / 2 + i;
}

__global__ void dot_each(wf_interaction in, size_t pairs, float *y) {
    size_t row = thread_number() / in.fields;
    size_t sample = row / in.fields;
    size_t i = row % in.fields;
    size_t j = thread_number() % in.fields;
    if (sample >= in.batch || j >= i)
        return;
    float sum = 0;
    for (size_t d = 0; d < in.dim; d++)
        sum = fmaf(in.x[row * in.dim + d], in.x[(row - i + j) * in.dim + d], sum);
    y[sample * pairs + pair_of(i, j)] = sum;
}

__global__ void dot_gradient_each(wf_interaction in, size_t pairs, const float *dy, float *dx) {
    size_t row = thread_number() / in.dim;
    size_t d = thread_number() % in.dim;
    size_t sample = row / in.fields;
    size_t i = row % in.fields;
    if (sample >= in.batch)
        return;
    float sum = 0;
    for (size_t j = 0; j < in.fields; j++)
        if (j != i)
            sum = fmaf(dy[sample * pairs + pair_of(i, j)], in.x[(row - i + j) * in.dim + d], sum);
    dx[thread_number()] = sum;
}

// ---- dot_interaction in tiles of 4 by 4, each of which one thread keeps in registers

constexpr unsigned MOST_FIELDS = 88;  // whose tiles, on and below the diagonal, fill a block
constexpr unsigned CHUNK = 8;         // the quads of each field that a block holds at a time
constexpr unsigned PITCH = CHUNK + 1; // which puts neighboring fields in different banks
constexpr unsigned WEIGHT_QUADS = 2048;

struct Tiling {
    const float4 *x;
    size_t batch;
    unsigned fields, quads, pairs;
    unsigned groups;  // of four fields
    unsigned samples; // for each block

    __device__ size_t first_sample() const {
        return static_cast<size_t>(blockIdx.x) * samples;
    }
    __device__ unsigned own_samples() const {
        return static_cast<unsigned>(WF_MIN(batch - first_sample(), samples));
    }
};

bool can_tile(const wf_interaction &in) {
    constexpr size_t MOST_DIM = 1 << 20; // so that places within a block fit in 32 bits
    return in.fields >= 2 && in.fields <= MOST_FIELDS && in.dim > 0 && in.dim <= MOST_DIM &&
           in.dim % 4 == 0 && is_aligned(in.x, sizeof(float4));
}

Tiling tiling_of(const wf_interaction &in) {
    auto fields = static_cast<unsigned>(in.fields);
    return {reinterpret_cast<const float4 *>(in.x),
            in.batch,
            fields,
            static_cast<unsigned>(in.dim / 4),
            static_cast<unsigned>(wf_pair_count(fields)),
            (fields + 3) / 4,
            1};
}

__host__ __device__ unsigned tile_count(const Tiling &t) {
    return t.groups * (t.groups + 1) / 2;
}

// Rows past the block's last repeat it, so that no load waits for a branch.
__device__ void load_chunk(const Tiling &t, unsigned first_quad, float4 *chunk) {
    const float4 *x = t.x + t.first_sample() * t.fields * t.quads;
    unsigned last_row = t.own_samples() * t.fields - 1;
    unsigned quad = threadIdx.x % CHUNK;
    if (first_quad + quad >= t.quads)
        return;
    UNROLL_BY_8
    for (unsigned round = 0; round < CHUNK; round++) {
        unsigned row = round * (BLOCK / CHUNK) + threadIdx.x / CHUNK;
        chunk[row * PITCH + quad] = x[WF_MIN(row, last_row) * t.quads + first_quad + quad];
    }
}

__device__ float add_dot(float sum, float4 a, float4 b) {
    return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

// Group g holds the fields g, g + groups and so on, so that neighboring threads read neighbors.
struct DotTile {
    unsigned sample, row_group, column_group;
    float sums[4][4];

    __device__ explicit DotTile(const Tiling &t)
        : sample(threadIdx.x / tile_count(t)), row_group(0),
          column_group(threadIdx.x % tile_count(t)), sums() {
        while (column_group > row_group)
            column_group -= ++row_group;
    }

    __device__ float4 read(const Tiling &t, const float4 *quads, unsigned field) const {
        return quads[(sample * t.fields + WF_MIN(field, t.fields - 1)) * PITCH];
    }

    __device__ void add(const Tiling &t, const float4 *quads) {
        float4 columns[4];
        UNROLL_BY_8
        for (unsigned c = 0; c < 4; c++)
            columns[c] = read(t, quads, column_group + c * t.groups);
        UNROLL_BY_8
        for (unsigned r = 0; r < 4; r++) {
            float4 row = read(t, quads, row_group + r * t.groups);
            UNROLL_BY_8
            for (unsigned c = 0; c < 4; c++)
                sums[r][c] = add_dot(sums[r][c], row, columns[c]);
        }
    }

    __device__ void write(const Tiling &t, float *y) const {
        UNROLL_BY_8
        for (unsigned r = 0; r < 4; r++) {
            UNROLL_BY_8
            for (unsigned c = 0; c < 4; c++) {
                unsigned i = row_group + r * t.groups;
                unsigned j = column_group + c * t.groups;
                if (i < t.fields && j < t.fields && (row_group != column_group || r > c))
                    y[sample * t.pairs + pair_of(i, j)] = sums[r][c];
            }
        }
    }
};

__global__ void __launch_bounds__(BLOCK, 3) dot_tiles(Tiling t, float *y) {
    __shared__ float4 chunk[BLOCK * PITCH];
    DotTile tile(t);
    bool has_tile = tile.sample < t.own_samples();
    for (unsigned first = 0; first < t.quads; first += CHUNK) {
        load_chunk(t, first, chunk);
        __syncthreads();
        unsigned quads = has_tile ? WF_MIN(t.quads - first, CHUNK) : 0;
        for (unsigned quad = 0; quad < quads; quad++)
            tile.add(t, chunk + quad);
        __syncthreads();
    }
    // A tile's results lie scattered, so they are put in order here first.
    auto *results = reinterpret_cast<float *>(chunk);
    if (has_tile)
        tile.write(t, results);
    __syncthreads();
    for (unsigned at = threadIdx.x; at < t.own_samples() * t.pairs; at += BLOCK)
        y[t.first_sample() * t.pairs + at] = results[at];
}

// Makes each sample's dy a symmetric matrix [fields, 4 groups], with zeros for what is no pair.
__device__ void load_weights(const Tiling &t, const float *dy, float *weights) {
    unsigned width = 4 * t.groups;
    unsigned cells = t.fields * width;
    unsigned samples = t.own_samples();
    dy += t.first_sample() * t.pairs;
    for (unsigned cell = threadIdx.x; cell < cells; cell += BLOCK) {
        unsigned i = cell % width;
        unsigned j = cell / width;
        bool is_pair = i != j && i < t.fields;
        unsigned pair = is_pair ? pair_of(i, j) : 0;
        UNROLL_BY_8
        for (unsigned sample = 0; sample < samples; sample++) {
            float weight = __ldg(dy + sample * t.pairs + pair);
            weights[sample * cells + cell] = is_pair ? weight : 0;
        }
    }
}

__device__ float4 add_scaled(float4 sum, float factor, float4 x) {
    return {fmaf(factor, x.x, sum.x), fmaf(factor, x.y, sum.y), fmaf(factor, x.z, sum.z),
            fmaf(factor, x.w, sum.w)};
}

// Here a tile is one quad of four fields in a row.
__global__ void __launch_bounds__(BLOCK, 3)
    dot_gradient_tiles(Tiling t, const float *dy, float4 *dx) {
    __shared__ float4 weights[WEIGHT_QUADS];
    load_weights(t, dy, reinterpret_cast<float *>(weights));
    __syncthreads();
    for (unsigned tile = threadIdx.x; tile < t.own_samples() * t.groups * t.quads; tile += BLOCK) {
        unsigned sample = tile / t.quads / t.groups;
        unsigned group = tile / t.quads % t.groups;
        size_t first = (t.first_sample() + sample) * t.fields * t.quads + tile % t.quads;
        float4 sums[4] = {};
        UNROLL_BY_8
        for (unsigned j = 0; j < t.fields; j++) {
            float4 x = t.x[first + j * t.quads];
            float4 weight = weights[(sample * t.fields + j) * t.groups + group];
            sums[0] = add_scaled(sums[0], weight.x, x);
            sums[1] = add_scaled(sums[1], weight.y, x);
            sums[2] = add_scaled(sums[2], weight.z, x);
            sums[3] = add_scaled(sums[3], weight.w, x);
        }
        UNROLL_BY_8
        for (unsigned r = 0; r < 4; r++)
            if (4 * group + r < t.fields)
                dx[first + (4 * group + r) * t.quads] = sums[r];
    }
}

} // namespace

void wf_cuda_tensor_fm(wf_queue *queue, const wf_interaction *in, float *y) {
    Lines lines = plan_lines({in->batch, in->dim, 1}, 1);
    launch_blocks(queue, fm, lines.blocks, lines, *in, y);
}

void wf_cuda_tensor_fm_gradient(wf_queue *queue, const wf_interaction *in, const float *dy,
                                const float *addend, float *dx) {
    launch(queue, fm_gradient, in->batch * in->dim, *in, dy, addend, dx);
}

void wf_cuda_tensor_dot_interaction(wf_queue *queue, const wf_interaction *in, float *y) {
    if (!can_tile(*in)) {
        launch(queue, dot_each, in->batch * in->fields * in->fields, *in, wf_pair_count(in->fields),
               y);
        return;
    }
    Tiling t = tiling_of(*in);
    t.samples = BLOCK / WF_MAX(tile_count(t), t.fields);
    launch_blocks(queue, dot_tiles, wf_divide_up(t.batch, t.samples), t, y);
}

void wf_cuda_tensor_dot_interaction_gradient(wf_queue *queue, const wf_interaction *in,
                                             const float *dy, float *dx) {
    if (!can_tile(*in) || !is_aligned(dx, sizeof(float4))) {
        launch(queue, dot_gradient_each, in->batch * in->fields * in->dim, *in,
               wf_pair_count(in->fields), dy, dx);
        return;
    }
    Tiling t = tiling_of(*in);
    unsigned busy = WF_MAX(BLOCK / (t.groups * t.quads), 1U);
    t.samples = WF_MIN(busy, WEIGHT_QUADS / (t.fields * t.groups));
    launch_blocks(queue, dot_gradient_tiles, wf_divide_up(t.batch, t.samples), t, dy,
                  reinterpret_cast<float4 *>(dx));
}
