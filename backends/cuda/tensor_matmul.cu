// Batches of matrix products. cuBLAS does all but the thin ones, which only move memory, and which
// one launch here both multiplies and activates.
#include <cublas_v2.h>

#include "backends/cuda/lines.cuh"

namespace {

// What turns a sum into the result.
struct Ending {
    const float *bias;
    wf_unary activation;
    const float *saved;

    __device__ float operator()(float sum, size_t column, float saved_value) const {
        if (bias)
            sum += bias[column];
        return saved ? activation_gradient(activation, saved_value, sum)
                     : activate(activation, sum);
    }
    __device__ float at(size_t place, size_t column, float sum) const {
        return (*this)(sum, column, saved ? saved[place] : 0);
    }
};

Ending ending_of(const wf_gemm &gemm) {
    return {gemm.bias, gemm.activation, gemm.saved};
}

// ---- A matrix and a vector

struct MatrixByVector {
    using Total = Sum<float>;
    static constexpr size_t TOGETHER = 8;
    const float *matrix, *vector;
    size_t outer_a_vector, columns;
    Ending ending;
    float *c;

    __device__ void start(const Line &line) {
        vector += line.outer / outer_a_vector * line.length;
    }
    __device__ Total term(const Line &line, size_t place) const {
        return {matrix[line.at(place)] * vector[place]};
    }
    __device__ void finish(const Line &line, Total total) const {
        c[line.index] = ending.at(line.index, line.index % columns, total.value);
    }
};

// Either n or m is 1, and both operands hold `count` matrices.
void multiply_by_vectors(wf_queue *queue, const wf_gemm &g, size_t count) {
    bool is_b = g.n == 1; // the vector
    size_t results = is_b ? g.m : g.n;
    bool sums_rows = is_b ? !g.transpose_a : g.transpose_b;
    wf_fold shape = sums_rows ? wf_fold{count * results, g.k, 1} : wf_fold{count, g.k, results};
    fold(queue, shape,
         MatrixByVector{is_b ? g.a : g.b, is_b ? g.b : g.a, sums_rows ? results : 1, g.n,
                        ending_of(g), g.c});
}

// ---- A thread for each result

__global__ void multiply_each(wf_gemm g, wf_walk batch, size_t total) {
    size_t at = thread_number();
    if (at >= total)
        return;
    size_t row = at / g.n;
    size_t column = at % g.n;
    Places from = {0, 0};
    if (batch.rank > 0) {
        from = places_of(batch, row / g.m);
        row %= g.m;
    }
    size_t a = from.a * g.m * g.k + (g.transpose_a ? row : row * g.k);
    size_t b = from.b * g.k * g.n + (g.transpose_b ? column * g.k : column);
    float sum = 0;
    for (size_t i = 0; i < g.k; i++)
        sum = fmaf(g.a[a + (g.transpose_a ? i * g.m : i)], g.b[b + (g.transpose_b ? i : i * g.n)],
                   sum);
    g.c[at] = Ending{g.bias, g.activation, g.saved}.at(at, column, sum);
}

// ---- cuBLAS

struct EndColumns {
    Ending ending;
    size_t columns, column;

    __device__ void start(size_t at) {
        column = ending.bias ? at % columns : 0;
    }
    __device__ float operator()(float sum, float saved) {
        float result = ending(sum, column, saved);
        column = column + 1 < columns ? column + 1 : 0;
        return result;
    }
};

// cuBLAS takes columns for rows, so it is asked for the transpose: b' a'.
void call_blas(wf_queue *queue, const wf_gemm &g, size_t count, Places steps) {
    cublasHandle_t blas = wf_queue_blas(queue);
    if (!blas)
        return;
    const float one = 1, zero = 0;
    int m = static_cast<int>(g.m), n = static_cast<int>(g.n), k = static_cast<int>(g.k);
    cublasOperation_t of_a = g.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    cublasOperation_t of_b = g.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    int a_row = g.transpose_a ? m : k, b_row = g.transpose_b ? k : n;
    if (count == 1) {
        wf_queue_check_blas(
            queue,
            cublasSgemm(blas, of_b, of_a, n, m, k, &one, g.b, b_row, g.a, a_row, &zero, g.c, n),
            "cublasSgemm");
        return;
    }
    long long a_stride = static_cast<long long>(steps.a) * m * k;
    long long b_stride = static_cast<long long>(steps.b) * k * n;
    long long c_stride = static_cast<long long>(m) * n;
    wf_queue_check_blas(queue,
                        cublasSgemmStridedBatched(blas, of_b, of_a, n, m, k, &one, g.b, b_row,
                                                  b_stride, g.a, a_row, a_stride, &zero, g.c, n,
                                                  c_stride, static_cast<int>(count)),
                        "cublasSgemmStridedBatched");
}

// How many products lie evenly spaced in both operands, so that one call can take them.
size_t run_length(const wf_walk &batch) {
    return batch.rank > 0 ? batch.dims[0] : 1;
}

bool suits_blas(const wf_gemm &g, const wf_walk &batch) {
    constexpr double WORTH_A_CALL = 1 << 22; // multiply-adds
    size_t run = run_length(batch);
    if (g.k <= 1 || WF_MAX(WF_MAX(g.m, g.n), WF_MAX(g.k, run)) > INT32_MAX)
        return false;
    return batch.rank <= 1 ||
           static_cast<double>(run * g.m * g.n) * static_cast<double>(g.k) >= WORTH_A_CALL;
}

void multiply_with_blas(wf_queue *queue, const wf_gemm &first, const wf_walk &batch, size_t count) {
    for (size_t done = 0; done < count; done += run_length(batch)) {
        Places from = places_of(batch, done);
        wf_gemm g = first;
        g.a += from.a * g.m * g.k;
        g.b += from.b * g.k * g.n;
        g.c += done * g.m * g.n;
        call_blas(queue, g, run_length(batch), {batch.strides[0][0], batch.strides[0][1]});
    }
    if (first.bias || first.activation != WF_IDENTITY)
        map(queue, EndColumns{ending_of(first), first.n, 0}, first.c, first.saved, first.c,
            count * first.m * first.n);
}

} // namespace

void wf_cuda_tensor_matmul(wf_queue *queue, const wf_gemm *first, const wf_shape *a_batch,
                           const wf_shape *b_batch, const wf_shape *batch) {
    size_t count = wf_shape_count(batch);
    size_t total = count * first->m * first->n;
    if (total == 0)
        return;
    wf_walk walk = wf_walk_broadcast(a_batch, b_batch, batch);
    bool are_paired = wf_shape_count(a_batch) == count && wf_shape_count(b_batch) == count;
    if (first->k > 1 && (first->n == 1 || first->m == 1) && are_paired)
        multiply_by_vectors(queue, *first, count);
    else if (suits_blas(*first, walk))
        multiply_with_blas(queue, *first, walk, count);
    else
        launch(queue, multiply_each, total, *first, walk, total);
}
