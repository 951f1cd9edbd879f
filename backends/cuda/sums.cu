// Sums of bags of rows: a lookup with its combining and, with the bags inverted, its gradient.
//
// A thread has one column of one bag, or four columns where alignment allows. It adds in the
// entries' order, so no atomics are needed.
#include "backends/cuda/sparse.cuh"

namespace {

// Memory is slow to answer, so each thread keeps this many rows on their way.
constexpr int IN_FLIGHT = 4;
// The entries of a long segment are summed in aligned tiles of this many first.
constexpr int32_t TILE = 32;

__device__ void add_scaled(float &total, float weight, float x) {
    total = fmaf(weight, x, total);
}

__device__ void add_scaled(float4 &total, float weight, float4 x) {
    add_scaled(total.x, weight, x.x);
    add_scaled(total.y, weight, x.y);
    add_scaled(total.z, weight, x.z);
    add_scaled(total.w, weight, x.w);
}

template <typename Piece> __host__ __device__ size_t pieces_in(size_t dim) {
    return dim / (sizeof(Piece) / sizeof(float));
}

__device__ const float *row_of_entry(const wf_bag_sum &sum, int32_t e) {
    int32_t i = sum.index[e];
    return sum.rows ? sum.rows[i] : sum.matrix + i * sum.dim;
}

template <typename Piece>
__device__ void add_entries(const wf_bag_sum &sum, int32_t begin, int32_t end, unsigned column,
                            Piece &total) {
    for (; end - begin >= IN_FLIGHT; begin += IN_FLIGHT) {
        const float *rows[IN_FLIGHT];
        Piece pieces[IN_FLIGHT];
        for (int i = 0; i < IN_FLIGHT; i++)
            rows[i] = row_of_entry(sum, begin + i);
        for (int i = 0; i < IN_FLIGHT; i++)
            pieces[i] = __ldg(reinterpret_cast<const Piece *>(rows[i]) + column);
        for (int i = 0; i < IN_FLIGHT; i++)
            add_scaled(total, sum.weights ? sum.weights[begin + i] : 1, pieces[i]);
    }
    for (; begin < end; begin++)
        add_scaled(total, sum.weights ? sum.weights[begin] : 1,
                   __ldg(reinterpret_cast<const Piece *>(row_of_entry(sum, begin)) + column));
}

template <typename Piece> __global__ void sum_each_bag(wf_bag_sum sum, size_t bags) {
    cell at = thread_cell(pieces_in<Piece>(sum.dim));
    if (at.row >= bags)
        return;
    int32_t begin = sum.offsets ? sum.offsets[at.row] : static_cast<int32_t>(at.row);
    Piece total = {};
    add_entries(sum, begin, sum.offsets ? sum.offsets[at.row + 1] : begin + 1, at.column, total);
    reinterpret_cast<Piece *>(sum.out)[thread_number()] = total;
}

bool takes_vectors(const wf_bag_sum *sum) {
    auto addresses =
        reinterpret_cast<uintptr_t>(sum->matrix) | reinterpret_cast<uintptr_t>(sum->out);
    return sum->dim % 4 == 0 && addresses % sizeof(float4) == 0;
}

void sum_bags(wf_queue *queue, const wf_bag_sum *sum, size_t bags) {
    if (takes_vectors(sum))
        launch(queue, sum_each_bag<float4>, bags * pieces_in<float4>(sum->dim), *sum, bags);
    else
        launch(queue, sum_each_bag<float>, bags * sum->dim, *sum, bags);
}

// ---- Segments. A popular id is in most of a batch's bags, which one thread would be long over.

// Only the tiles that lie within one segment are summed.
template <typename Piece>
__global__ void sum_tiles(wf_bag_sum sum, size_t bags, size_t tiles, Piece *tile_sums) {
    cell at = thread_cell(pieces_in<Piece>(sum.dim));
    if (at.row >= tiles)
        return;
    int32_t begin = static_cast<int32_t>(at.row) * TILE;
    if (sum.offsets[bag_of_entry(sum.offsets, bags, begin) + 1] < begin + TILE)
        return;
    Piece total = {};
    add_entries(sum, begin, begin + TILE, at.column, total);
    tile_sums[thread_number()] = total;
}

template <typename Piece>
__device__ void add_tiles(const Piece *column, size_t width, int32_t tile, int32_t end,
                          Piece &total) {
    constexpr int TILES_IN_FLIGHT = 8;
    for (; end - tile >= TILES_IN_FLIGHT; tile += TILES_IN_FLIGHT) {
        Piece pieces[TILES_IN_FLIGHT];
        for (int i = 0; i < TILES_IN_FLIGHT; i++)
            pieces[i] = column[(tile + i) * width];
        for (const Piece &piece : pieces)
            add_scaled(total, 1, piece);
    }
    for (; tile < end; tile++)
        add_scaled(total, 1, column[tile * width]);
}

template <typename Piece>
__global__ void sum_each_segment(wf_bag_sum sum, size_t bags, const Piece *tile_sums) {
    size_t width = pieces_in<Piece>(sum.dim);
    cell at = thread_cell(width);
    if (at.row >= bags)
        return;
    int32_t begin = sum.offsets[at.row];
    int32_t end = sum.offsets[at.row + 1];
    int32_t first_tile = begin / TILE + (begin % TILE != 0);
    Piece total = {};
    if (first_tile < end / TILE) {
        add_entries(sum, begin, first_tile * TILE, at.column, total);
        add_tiles(tile_sums + at.column, width, first_tile, end / TILE, total);
        begin = end / TILE * TILE;
    }
    add_entries(sum, begin, end, at.column, total);
    reinterpret_cast<Piece *>(sum.out)[thread_number()] = total;
}

template <typename Piece>
void sum_segments_in(wf_queue *queue, const wf_bag_sum *sum, size_t bags, size_t tiles) {
    size_t width = pieces_in<Piece>(sum->dim);
    auto *tile_sums = static_cast<Piece *>(wf_queue_scratch(queue, tiles * width * sizeof(Piece)));
    launch(queue, sum_tiles<Piece>, tiles * width, *sum, bags, tiles, tile_sums);
    launch(queue, sum_each_segment<Piece>, bags * width, *sum, bags, tile_sums);
}

void sum_segments(wf_queue *queue, const wf_bag_sum *sum, size_t bags, size_t entries) {
    if (entries < TILE)
        sum_bags(queue, sum, bags);
    else if (takes_vectors(sum))
        sum_segments_in<float4>(queue, sum, bags, entries / TILE);
    else
        sum_segments_in<float>(queue, sum, bags, entries / TILE);
}

// ---- The gradient by the weights

__global__ void dot_rows(wf_bag_sum sum, size_t bags, size_t entries, const float *upstream) {
    if (thread_number() >= entries)
        return;
    auto e = static_cast<int32_t>(thread_number());
    const float *row = row_of_entry(sum, e);
    upstream += bag_of_entry(sum.offsets, bags, e) * sum.dim;
    float total = 0;
    for (size_t d = 0; d < sum.dim; d++)
        total += row[d] * upstream[d];
    sum.out[e] = total;
}

void weights_gradient(wf_queue *queue, const wf_bag_sum *sum, size_t bags, size_t entries,
                      const float *upstream) {
    launch(queue, dot_rows, entries, *sum, bags, entries, upstream);
}

// ---- max_norm

__device__ double dot(const float *a, const float *b, size_t dim) {
    double sum = 0;
    for (size_t d = 0; d < dim; d++)
        sum += static_cast<double>(a[d]) * b[d];
    return sum;
}

__device__ double shrinkage(double squared_norm, double max_norm) {
    return squared_norm > max_norm * max_norm ? max_norm / sqrt(squared_norm) : 1;
}

__global__ void shrink_each_row(wf_shrunken_rows rows, size_t count, float *copies,
                                float **addresses) {
    size_t u = thread_number();
    if (u >= count)
        return;
    const float *row = rows.rows[u];
    float *copy = addresses[u] = copies + u * rows.dim;
    double scale = shrinkage(dot(row, row, rows.dim), rows.max_norm);
    for (size_t d = 0; d < rows.dim; d++)
        copy[d] = static_cast<float>(scale * row[d]);
}

void shrink(wf_queue *queue, const wf_shrunken_rows *rows, size_t count, float *copies,
            float **addresses) {
    launch(queue, shrink_each_row, count, *rows, count, copies, addresses);
}

// The entries of one id all write the same values.
__global__ void unshrink_each_entry(wf_shrunken_rows rows, size_t entries, const int32_t *row_index,
                                    const int32_t *upstream_index, const float *upstream,
                                    float *out) {
    size_t e = thread_number();
    if (e >= entries)
        return;
    const float *row = rows.rows[row_index[e]];
    size_t start = upstream_index[e] * rows.dim;
    double squared_norm = dot(row, row, rows.dim);
    double scale = shrinkage(squared_norm, rows.max_norm);
    double along = scale < 1 ? dot(row, upstream + start, rows.dim) / squared_norm : 0;
    for (size_t d = 0; d < rows.dim; d++)
        out[start + d] = static_cast<float>(scale * (upstream[start + d] - along * row[d]));
}

void shrink_gradient(wf_queue *queue, const wf_shrunken_rows *rows, size_t entries,
                     const int32_t *row_index, const int32_t *upstream_index, const float *upstream,
                     float *out) {
    launch(queue, unshrink_each_entry, entries, *rows, entries, row_index, upstream_index, upstream,
           out);
}

} // namespace

const wf_sum_kernels wf_cuda_sum_kernels = {sum_bags, sum_segments, weights_gradient, shrink,
                                            shrink_gradient};
