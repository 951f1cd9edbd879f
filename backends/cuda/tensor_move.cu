// Moving tensors' elements about.
#include "backends/cuda/elements.cuh"

namespace {

// ---- Walks

template <typename Word>
__global__ void copy_walked(wf_walk walk, const void *x, void *y, size_t n) {
    size_t at = thread_number();
    if (at < n)
        static_cast<Word *>(y)[at] = static_cast<const Word *>(x)[places_of(walk, at).a];
}

// Makes it a walk over pairs of elements, if they lie together in the input.
bool pair_up(wf_walk *walk) {
    bool can = walk->rank > 0 && walk->strides[0][0] == 1 && walk->dims[0] % 2 == 0;
    for (int axis = 1; axis < walk->rank; axis++)
        can &= walk->strides[axis][0] % 2 == 0;
    if (!can)
        return false;
    walk->dims[0] /= 2;
    for (int axis = 1; axis < walk->rank; axis++)
        walk->strides[axis][0] /= 2;
    return true;
}

void copy(wf_queue *queue, wf_walk walk, size_t size, const void *x, void *y, size_t n) {
    while (size < sizeof(float4) && is_aligned(x, 2 * size) && is_aligned(y, 2 * size) &&
           pair_up(&walk)) {
        size *= 2;
        n /= 2;
    }
    auto *kernel = size == sizeof(uint32_t)   ? copy_walked<uint32_t>
                   : size == sizeof(uint64_t) ? copy_walked<uint64_t>
                                              : copy_walked<float4>;
    launch(queue, kernel, n, walk, x, y, n);
}

__global__ void copy_chosen(wf_walk walk, const float *condition, bool when, unsigned words,
                            const uint32_t *x, uint32_t *y, size_t n) {
    size_t at = thread_number();
    if (at >= n)
        return;
    Places from = places_of(walk, at);
    if ((condition[from.a] != 0) == when)
        for (unsigned i = 0; i < words; i++)
            y[at * words + i] = x[from.b * words + i];
}

// ---- Joining. Sizes are in words.

constexpr unsigned MOST_STRIPS = 32; // in one launch

struct Strips {
    const void *first[MOST_STRIPS];
    size_t stride[MOST_STRIPS];
    size_t begin[MOST_STRIPS + 1]; // the columns where they lie in y
    size_t end, rows, row_words;   // of these strips, and of y
    unsigned team_bits;            // A row is copied by 2^team_bits threads, four words each.
};

// Columns come in rising order, and `strip` follows them.
template <typename Word>
__device__ Word fetch(const Strips &strips, size_t row, size_t column, unsigned *strip) {
    if (column >= strips.end)
        return Word{};
    while (column >= strips.begin[*strip + 1])
        ++*strip;
    const Word *first = static_cast<const Word *>(strips.first[*strip]);
    return first ? first[row * strips.stride[*strip] + (column - strips.begin[*strip])] : Word{};
}

template <typename Word> __global__ void join_strips(Strips strips, void *y) {
    size_t row = thread_number() >> strips.team_bits;
    if (row >= strips.rows)
        return;
    size_t team = size_t{1} << strips.team_bits;
    size_t column = strips.begin[0] + (thread_number() & (team - 1));
    unsigned strip = 0;
    Word words[4];
    UNROLL_BY_8
    for (unsigned i = 0; i < 4; i++)
        words[i] = fetch<Word>(strips, row, column + i * team, &strip);
    UNROLL_BY_8
    for (unsigned i = 0; i < 4; i++)
        if (column + i * team < strips.end)
            static_cast<Word *>(y)[row * strips.row_words + column + i * team] = words[i];
}

size_t widest_word(const wf_strip *strips, size_t count, const void *y) {
    uintptr_t bits = reinterpret_cast<uintptr_t>(y);
    for (size_t i = 0; i < count; i++)
        bits |= reinterpret_cast<uintptr_t>(strips[i].first) | strips[i].bytes | strips[i].stride;
    return bits % sizeof(float4) == 0 ? sizeof(float4) : sizeof(uint32_t);
}

// ---- Taking rows

__device__ bool is_row(int64_t index, size_t rows) {
    return static_cast<uint64_t>(index) < rows;
}

__global__ void check_indices(const int64_t *indices, size_t count, size_t rows, int32_t *fault) {
    size_t at = thread_number();
    if (at < count && !is_row(indices[at], rows))
        *fault = 1;
}

__global__ void take_words(const uint32_t *x, wf_extent extent, const int64_t *indices, uint32_t *y,
                           size_t n) {
    size_t at = thread_number();
    if (at >= n)
        return;
    int64_t row = indices[at / extent.columns];
    y[at] = is_row(row, extent.rows)
                ? x[static_cast<size_t>(row) * extent.columns + at % extent.columns]
                : 0;
}

// Where a row's number occurs among the indices. Both only grow, from 0 for nowhere.
struct Span {
    unsigned long long first_from_end, end;
};

__global__ void find_spans(const int64_t *indices, size_t count, size_t rows, Span *spans) {
    size_t at = thread_number();
    if (at >= count || !is_row(indices[at], rows))
        return;
    atomicMax(&spans[indices[at]].first_from_end, static_cast<unsigned long long>(count - at));
    atomicMax(&spans[indices[at]].end, at + 1ULL);
}

// A warp searches a row's span together, and sums some of its columns in the indices' order.
__global__ void sum_taken(const float *dy, wf_extent extent, const int64_t *indices, size_t count,
                          const Span *spans, float *dx) {
    unsigned lane = threadIdx.x % WARP;
    size_t warps_a_row = (extent.columns + WARP - 1) / WARP;
    size_t row = thread_number() / WARP / warps_a_row;
    size_t column = thread_number() / WARP % warps_a_row * WARP + lane;
    if (row >= extent.rows)
        return;
    Span span = spans[row];
    float sum = 0;
    for (size_t at = count - span.first_from_end; at < span.end; at += WARP) {
        bool is_own = at + lane < span.end && indices[at + lane] == static_cast<int64_t>(row);
        unsigned found = __ballot_sync(ALL_LANES, is_own);
        for (; found && column < extent.columns; found &= found - 1)
            sum += dy[(at + __ffs(static_cast<int>(found)) - 1) * extent.columns + column];
    }
    if (column < extent.columns)
        dx[row * extent.columns + column] = sum;
}

} // namespace

void wf_cuda_tensor_broadcast(wf_queue *queue, size_t size, wf_operand x, void *y,
                              const wf_shape *shape) {
    const wf_shape scalar = {};
    copy(queue, wf_walk_broadcast(x.shape, &scalar, shape), size, x.data, y, wf_shape_count(shape));
}

void wf_cuda_tensor_transpose(wf_queue *queue, size_t size, wf_operand x, const int64_t *order,
                              void *y) {
    copy(queue, wf_walk_transposed(x.shape, order), size, x.data, y, wf_shape_count(x.shape));
}

void wf_cuda_tensor_copy_where(wf_queue *queue, wf_operand condition, bool when, size_t size,
                               wf_operand x, void *y, const wf_shape *shape) {
    size_t n = wf_shape_count(shape);
    launch(queue, copy_chosen, n, wf_walk_broadcast(condition.shape, x.shape, shape),
           static_cast<const float *>(condition.data), when,
           static_cast<unsigned>(size / sizeof(uint32_t)), static_cast<const uint32_t *>(x.data),
           static_cast<uint32_t *>(y), n);
}

void wf_cuda_tensor_join(wf_queue *queue, const wf_strip *strips, size_t strip_count, size_t rows,
                         void *y) {
    size_t word = widest_word(strips, strip_count, y);
    auto *kernel = word == sizeof(float4) ? join_strips<float4> : join_strips<uint32_t>;
    Strips some = {};
    some.rows = rows;
    for (size_t i = 0; i < strip_count; i++)
        some.row_words += strips[i].bytes / word;
    for (size_t done = 0; done < strip_count;) {
        some.begin[0] = some.end;
        for (unsigned i = 0; i < MOST_STRIPS && done < strip_count; i++, done++) {
            some.first[i] = strips[done].first;
            some.stride[i] = strips[done].stride / word;
            some.end += strips[done].bytes / word;
            some.begin[i + 1] = some.end;
        }
        some.team_bits = bits_to_hold(wf_divide_up(some.end - some.begin[0], 4));
        if (some.end > some.begin[0])
            launch(queue, kernel, rows << some.team_bits, some, y);
    }
}

void wf_cuda_tensor_check_indices(wf_queue *queue, const int64_t *indices, size_t count,
                                  size_t rows, int32_t *fault) {
    launch(queue, check_indices, count, indices, count, rows, fault);
}

void wf_cuda_tensor_take(wf_queue *queue, size_t size, wf_operand x, const int64_t *indices,
                         size_t count, void *y) {
    wf_extent extent = {static_cast<size_t>(x.shape->dims[0]),
                        size / sizeof(uint32_t) * wf_shape_span(x.shape, 1, x.shape->rank)};
    size_t n = count * extent.columns;
    launch(queue, take_words, n, static_cast<const uint32_t *>(x.data), extent, indices,
           static_cast<uint32_t *>(y), n);
}

void wf_cuda_tensor_take_gradient(wf_queue *queue, const float *dy, size_t width,
                                  const int64_t *indices, size_t count, float *dx, size_t rows) {
    if (rows == 0 || width == 0)
        return;
    auto *spans = static_cast<Span *>(wf_queue_scratch(queue, rows * sizeof(Span)));
    if (!spans)
        return;
    wf_queue_check(queue, cudaMemsetAsync(spans, 0, rows * sizeof(Span), wf_queue_stream(queue)),
                   "cudaMemsetAsync");
    launch(queue, find_spans, count, indices, count, rows, spans);
    launch(queue, sum_taken, rows * wf_round_up(width, WARP), dy, wf_extent{rows, width}, indices,
           count, spans, dx);
}
