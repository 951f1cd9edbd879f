// Normalizing a matrix's columns, or a tensor's lines. Sums are taken in double precision.
#include <float.h>

#include "backends/cuda/lines.cuh"

namespace {

// The sums of a and of a b.
struct Sums {
    double sum, product;

    static __device__ Sums none() {
        return {0, 0};
    }
    static __device__ Sums of(double a, double b) {
        return {a, a * b};
    }
    __device__ Sums with(Sums other) const {
        return {sum + other.sum, product + other.product};
    }
    __device__ Sums exchanged(int mask) const {
        return {__shfl_xor_sync(ALL_LANES, sum, mask), __shfl_xor_sync(ALL_LANES, product, mask)};
    }
};

// Takes from dy what would only shift or stretch x, since normalizing undoes both.
__device__ float project(float dy, float y, float shift, float stretch, float scale) {
    return (dy - shift - y * stretch) * scale;
}

// ---- Columns

// Each column's means of a and of a b. Without b, they are a's mean and variance.
struct ColumnMeans {
    using Total = Sums;
    static constexpr size_t TOGETHER = 4;
    const float *a, *b;
    float *first, *second;
    double origin; // taken from a, so that squares do not cancel

    __device__ void start(const Line &line) {
        origin = b ? 0 : a[line.first];
    }
    __device__ Total term(const Line &line, size_t place) const {
        size_t at = line.at(place);
        return Sums::of(a[at] - origin, (b ? b : a)[at] - origin);
    }
    __device__ void finish(const Line &line, Total total) const {
        double mean = total.sum / static_cast<double>(line.length);
        double products = total.product / static_cast<double>(line.length);
        double spread = products - mean * mean;
        first[line.index] = static_cast<float>(origin + mean);
        second[line.index] = static_cast<float>(b ? products : spread < 0 ? 0 : spread);
    }
};

// There is a thread for each column even without rows.
__global__ void standardize(wf_extent extent, const float *x, const float *mean,
                            const float *variance, float epsilon, float *y, float *scales) {
    size_t at = thread_number();
    size_t column = at % extent.columns;
    float scale = 1 / sqrtf(variance[column] + epsilon);
    if (at < extent.columns)
        scales[at] = scale;
    if (at < extent.rows * extent.columns)
        y[at] = (x[at] - mean[column]) * scale;
}

__global__ void project_columns(wf_extent extent, const float *y, const float *scale,
                                const float *dy, const float *means, float *dx) {
    size_t at = thread_number();
    size_t column = at % extent.columns;
    if (at < extent.rows * extent.columns)
        dx[at] =
            project(dy[at], y[at], means[column], means[extent.columns + column], scale[column]);
}

struct MoveAverage : Anywhere {
    double kept;

    __device__ float operator()(float x, float average) const {
        return static_cast<float>(kept * average + (1 - kept) * x);
    }
};

__global__ void check_finite(const float *x, size_t n, int32_t *fault) {
    size_t at = thread_number();
    if (at < n && !(fabsf(x[at]) <= FLT_MAX))
        *fault = 1;
}

// They go with the launch, and so need no copy on the device.
struct SomeMoments {
    static constexpr size_t MOST = 256;
    size_t first, count;
    wf_moments moments[MOST];
};

__global__ void rescale(wf_extent extent, SomeMoments some, bool shift, const float *x, float *y) {
    size_t row = thread_number() / some.count;
    size_t column = thread_number() % some.count;
    size_t at = row * extent.columns + some.first + column;
    if (row < extent.rows)
        y[at] = (x[at] - (shift ? some.moments[column].mean : 0)) / some.moments[column].deviation;
}

// ---- Lines

__device__ Sums sum_line(const Lines &lines, const Line &line, const float *a, const float *b,
                         double origin) {
    Sums sums = Sums::none();
    for (size_t i = line.member; i < line.length; i += lines.members)
        sums = sums.with(Sums::of(a[line.at(i)] - origin, b[line.at(i)] - origin));
    return merge_team(lines, sums);
}

// The mean, if the norm takes it out.
__device__ double line_mean(const wf_norm_lines &norm, Sums sums) {
    return norm.norm == WF_UNIT_VARIANCE ? sums.sum / static_cast<double>(norm.length) : 0;
}

__device__ double line_scale(const wf_norm_lines &norm, double squares) {
    if (norm.norm == WF_UNIT_VARIANCE)
        return 1 / sqrt(squares / static_cast<double>(norm.length) + norm.epsilon);
    double length = sqrt(squares);
    return 1 / (length < norm.epsilon ? norm.epsilon : length);
}

__global__ void normalize_lines(Lines lines, wf_norm_lines norm, const float *x, float *y,
                                float *scales) {
    Line line = line_of(lines, blockIdx.x);
    double origin = line.length && norm.norm == WF_UNIT_VARIANCE ? x[line.first] : 0;
    Sums sums = sum_line(lines, line, x, x, origin);
    double mean = line_mean(norm, sums);
    double scale = line_scale(norm, sums.product - mean * sums.sum);
    if (line.leads)
        scales[line.index] = static_cast<float>(scale);
    for (size_t i = line.member; i < line.length; i += lines.members)
        y[line.at(i)] = static_cast<float>((x[line.at(i)] - (origin + mean)) * scale);
}

__device__ double line_stretch(const wf_norm_lines &norm, double product, float scale) {
    if (norm.norm == WF_UNIT_VARIANCE)
        return product / static_cast<double>(norm.length);
    bool divided_by_epsilon = scale >= static_cast<float>(line_scale(norm, 0));
    return divided_by_epsilon ? 0 : product;
}

__global__ void project_lines(Lines lines, wf_norm_lines norm, const float *y, const float *scales,
                              const float *dy, float *dx) {
    Line line = line_of(lines, blockIdx.x);
    Sums sums = sum_line(lines, line, dy, y, 0);
    if (line.length == 0)
        return;
    float scale = scales[line.index];
    auto shift = static_cast<float>(line_mean(norm, sums));
    auto stretch = static_cast<float>(line_stretch(norm, sums.product, scale));
    for (size_t i = line.member; i < line.length; i += lines.members)
        dx[line.at(i)] = project(dy[line.at(i)], y[line.at(i)], shift, stretch, scale);
}

// Lines without a length have no scales either.
Lines lines_of(const wf_norm_lines &norm) {
    return plan_lines({norm.length ? norm.outer : 0, norm.length, norm.inner});
}

} // namespace

void wf_cuda_tensor_moments(wf_queue *queue, wf_extent extent, const float *x, float *mean,
                            float *variance) {
    fold(queue, {1, extent.rows, extent.columns}, ColumnMeans{x, nullptr, mean, variance, 0});
}

void wf_cuda_tensor_standardize(wf_queue *queue, wf_extent extent, const float *x,
                                const float *mean, const float *variance, float epsilon, float *y,
                                float *scale) {
    launch(queue, standardize, WF_MAX(extent.rows, 1) * extent.columns, extent, x, mean, variance,
           epsilon, y, scale);
}

void wf_cuda_tensor_standardize_gradient(wf_queue *queue, wf_extent extent, const float *y,
                                         const float *scale, const float *dy, float *dx) {
    float *means = scratch_beside_folds<float>(queue, 2 * extent.columns);
    if (!means)
        return;
    fold(queue, {1, extent.rows, extent.columns},
         ColumnMeans{dy, y, means, means + extent.columns, 0});
    launch(queue, project_columns, extent.rows * extent.columns, extent, y, scale, dy, means, dx);
}

void wf_cuda_tensor_move_average(wf_queue *queue, double kept, const float *x, float *average,
                                 size_t n) {
    map(queue, MoveAverage{{}, kept}, x, average, average, n);
}

void wf_cuda_tensor_check_finite(wf_queue *queue, const float *x, size_t n, int32_t *fault) {
    launch(queue, check_finite, n, x, n, fault);
}

void wf_cuda_tensor_rescale(wf_queue *queue, wf_extent extent, const wf_moments *moments,
                            bool shift, const float *x, float *y) {
    for (SomeMoments some = {}; some.first < extent.columns; some.first += some.count) {
        some.count = WF_MIN(extent.columns - some.first, SomeMoments::MOST);
        memcpy(some.moments, moments + some.first, some.count * sizeof *moments);
        launch(queue, rescale, extent.rows * some.count, extent, some, shift, x, y);
    }
}

void wf_cuda_tensor_normalize_lines(wf_queue *queue, const wf_norm_lines *norm, const float *x,
                                    float *y, float *scale) {
    Lines lines = lines_of(*norm);
    launch_blocks(queue, normalize_lines, lines.blocks, lines, *norm, x, y, scale);
}

void wf_cuda_tensor_normalize_lines_gradient(wf_queue *queue, const wf_norm_lines *norm,
                                             const float *y, const float *scale, const float *dy,
                                             float *dx) {
    Lines lines = lines_of(*norm);
    launch_blocks(queue, project_lines, lines.blocks, lines, *norm, y, scale, dy, dx);
}
