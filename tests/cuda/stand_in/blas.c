// cuBLAS. All three products are one loop over matrices with a step for each axis.
#include <cublas_v2.h>
#include <stdlib.h>
#include <string.h>

#include "tests/cuda/stand_in/internal.h"

struct cublasContext {
    int gpu;
    cudaStream_t stream;
    bool tf32;
};

typedef struct {
    const float *first;
    size_t down, across, next; // floats to the next row, column and matrix
} matrices;

// c = alpha a b + beta c, where a is m by k, and b is k by n.
typedef struct {
    matrices a, b, c;
    size_t m, n, k, batches;
    float alpha, beta;
    bool tf32;
} product;

const char *cublasGetStatusString(cublasStatus_t status) {
    return status == CUBLAS_STATUS_INVALID_VALUE ? "an argument is out of range"
           : status                              ? "the device did not take the work"
                                                 : "no error";
}

// cuBLAS has a runtime of its own, so its errors are not the thread's last.
static cublasStatus_t end_blas_call(cudaError_t status) {
    end_call(cudaSuccess);
    return status == cudaErrorMemoryAllocation ? CUBLAS_STATUS_ALLOC_FAILED
           : status == cudaErrorInvalidValue   ? CUBLAS_STATUS_INVALID_VALUE
           : status                            ? CUBLAS_STATUS_EXECUTION_FAILED
                                               : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    cudaError_t status = begin_call(ALLOCATION);
    if (!status) {
        *handle = new_object(sizeof **handle);
        (*handle)->gpu = current_gpu;
    }
    return end_blas_call(status);
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    begin_call(RELEASE);
    free_object(handle);
    return end_blas_call(device_failure);
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    cudaError_t status = begin_call(PLAIN_CALL);
    if (!status)
        handle->stream = stream;
    return end_blas_call(status);
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    cudaError_t status = begin_call(PLAIN_CALL);
    if (!status)
        handle->tf32 = mode == CUBLAS_TF32_TENSOR_OP_MATH;
    return end_blas_call(status);
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes) {
    cudaError_t status = begin_call(PLAIN_CALL);
    bool is_valid = handle && (uintptr_t)workspace % 256 == 0 && (workspace || !bytes);
    return end_blas_call(status ? status : is_valid ? cudaSuccess : cudaErrorInvalidValue);
}

// ---- Products

static float operand(float x, bool tf32) {
    uint32_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    bits &= tf32 ? 0xFFFFE000 : 0xFFFFFFFF;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static bool may_use(matrices x, size_t rows, size_t columns, size_t batches) {
    if (rows == 0 || columns == 0)
        return true;
    size_t last = (rows - 1) * x.down + (columns - 1) * x.across + (batches - 1) * x.next;
    return stand_in_may_touch(x.first, (last + 1) * sizeof(float), "cuBLAS");
}

// `room` holds a column of sums, and then a's columns.
static void multiply_one(const product *p, size_t batch, float *room) {
    const float *a = p->a.first + batch * p->a.next;
    const float *b = p->b.first + batch * p->b.next;
    float *c = (float *)p->c.first + batch * p->c.next;
    size_t m = p->m;
    float *restrict sums = room;
    float *restrict packed = room + m;
    for (size_t l = 0; l < p->k; l++)
        for (size_t i = 0; i < m; i++)
            packed[l * m + i] = operand(a[i * p->a.down + l * p->a.across], p->tf32);
    for (size_t j = 0; j < p->n; j++) {
        memset(sums, 0, m * sizeof *sums);
        for (size_t l = 0; l < p->k; l++) {
            float factor = operand(b[l * p->b.down + j * p->b.across], p->tf32);
            for (size_t i = 0; i < m; i++)
                sums[i] += packed[l * m + i] * factor;
        }
        for (size_t i = 0; i < m; i++) {
            float *out = &c[i * p->c.down + j * p->c.across];
            *out = p->alpha * sums[i] + (p->beta == 0 ? 0 : p->beta * *out);
        }
    }
}

static void multiply(const void *arguments) {
    const product *p = arguments;
    if (!may_use(p->a, p->m, p->k, p->batches) || !may_use(p->b, p->k, p->n, p->batches) ||
        !may_use(p->c, p->m, p->n, p->batches))
        return;
    float *room = must_allocate(p->m * (p->k + 1) * sizeof *room);
    for (size_t batch = 0; batch < p->batches; batch++)
        multiply_one(p, batch, room);
    free(room);
}

static cublasStatus_t add_product(cublasHandle_t handle, bool is_valid, product p) {
    cudaError_t status = begin_call(PLAIN_CALL);
    if (!status)
        status = !is_valid                    ? cudaErrorInvalidValue
                 : handle->gpu != current_gpu ? cudaErrorInvalidDevice
                                              : check_stream(handle->stream);
    if (!status && p.m && p.n && p.batches)
        enqueue(handle->stream, multiply, &p, sizeof p);
    return end_blas_call(status);
}

static matrices view(const float *first, cublasOperation_t op, int leading, long long next) {
    return op == CUBLAS_OP_N ? (matrices){first, 1, leading, next}
                             : (matrices){first, leading, 1, next};
}

static bool holds(int leading, int rows) {
    return rows >= 0 && leading >= WF_MAX(rows, 1);
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a,
                                         cublasOperation_t op_b, int m, int n, int k,
                                         const float *alpha, const float *a, int lda,
                                         long long stride_a, const float *b, int ldb,
                                         long long stride_b, const float *beta, float *c, int ldc,
                                         long long stride_c, int batches) {
    bool is_valid = n >= 0 && k >= 0 && batches >= 0 && holds(lda, op_a == CUBLAS_OP_N ? m : k) &&
                    holds(ldb, op_b == CUBLAS_OP_N ? k : n) && holds(ldc, m) &&
                    (stride_c || batches <= 1 || !m || !n);
    return add_product(handle, is_valid,
                       (product){view(a, op_a, lda, stride_a), view(b, op_b, ldb, stride_b),
                                 view(c, CUBLAS_OP_N, ldc, stride_c), m, n, k, batches, *alpha,
                                 *beta, handle->tf32});
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                           int m, int n, int k, const float *alpha, const float *a, int lda,
                           const float *b, int ldb, const float *beta, float *c, int ldc) {
    return cublasSgemmStridedBatched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta,
                                     c, ldc, 0, 1);
}

// As in any BLAS, an empty matrix leaves y as it is, whatever beta says.
cublasStatus_t cublasSgemv(cublasHandle_t handle, cublasOperation_t op, int m, int n,
                           const float *alpha, const float *a, int lda, const float *x, int step_x,
                           const float *beta, float *y, int step_y) {
    bool is_valid = n >= 0 && holds(lda, m) && step_x > 0 && step_y > 0;
    bool is_plain = op == CUBLAS_OP_N;
    return add_product(handle, is_valid,
                       (product){view(a, op, lda, 0), view(x, CUBLAS_OP_T, step_x, 0),
                                 view(y, CUBLAS_OP_T, step_y, 0), is_plain ? m : n, 1,
                                 is_plain ? n : m, m && n, *alpha, *beta, false});
}
