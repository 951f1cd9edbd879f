#include "backends/cpu/norm.h"

#include <math.h>
#include <string.h>

// ---- Columns

// For each column, the means of a and of a b. Each tile of rows has its own sums.
typedef struct {
    const wf_cpu_kernels *kernels;
    wf_extent extent;
    const float *a;
    const float *b; // If NULL, both are a less its first row, so that squares do not cancel.
    size_t grain;
    double *sums; // [tiles, 2, columns]; in the end the means are in the first tile's place
} column_means;

static void sum_tile(void *context, size_t begin, size_t end) {
    const column_means *job = context;
    size_t columns = job->extent.columns, first = begin * columns;
    job->kernels->sum_column_products(job->a + first, job->b ? job->b + first : NULL,
                                      job->b ? NULL : job->a, end - begin, columns,
                                      job->sums + begin / job->grain * 2 * columns);
}

static wf_error *take_means(wf_cpu cpu, column_means *job, wf_buffer *scratch) {
    enum { LEAST_ROWS = 32 }; // which keeps the sums much smaller than the matrix
    size_t rows = job->extent.rows;
    size_t width = 2 * job->extent.columns;
    job->grain = WF_MAX(wf_grain(job->extent.columns), LEAST_ROWS);
    size_t tiles = (rows + job->grain - 1) / job->grain;
    WF_TRY(wf_buffer_reserve(scratch, tiles * width, sizeof(double)));
    job->sums = scratch->data;
    job->kernels = cpu.kernels;
    wf_parallel_for(cpu.workers, rows, job->grain, sum_tile, job);
    for (size_t tile = 1; tile < tiles; tile++)
        for (size_t i = 0; i < width; i++)
            job->sums[i] += job->sums[tile * width + i];
    for (size_t i = 0; i < width; i++)
        job->sums[i] /= (double)rows;
    return NULL;
}

wf_error *wf_tensor_moments(wf_cpu cpu, wf_extent extent, const float *x, float *mean,
                            float *variance, wf_buffer *scratch) {
    column_means job = {.extent = extent, .a = x};
    WF_TRY(take_means(cpu, &job, scratch));
    for (size_t c = 0; c < extent.columns; c++) {
        double spread = job.sums[extent.columns + c] - job.sums[c] * job.sums[c];
        mean[c] = (float)(x[c] + job.sums[c]);
        variance[c] = spread < 0 ? 0 : (float)spread;
    }
    return NULL;
}

typedef struct {
    const wf_cpu_kernels *kernels;
    size_t columns;
    const float *x, *mean, *scale;
    float *y;
} standardize_job;

static void standardize_rows(void *context, size_t begin, size_t end) {
    const standardize_job job = *(const standardize_job *)context;
    size_t first = begin * job.columns, rows = end - begin;
    float *y = job.y + first;
    job.kernels->binary_rows(WF_SUB, (wf_strided){job.x + first, job.columns, 1},
                             (wf_strided){job.mean, 0, 1}, y, rows, job.columns);
    job.kernels->binary_rows(WF_MUL, (wf_strided){y, job.columns, 1}, (wf_strided){job.scale, 0, 1},
                             y, rows, job.columns);
}

void wf_tensor_standardize(wf_cpu cpu, wf_extent extent, const float *x, const float *mean,
                           const float *variance, float epsilon, float *y, float *scale) {
    for (size_t c = 0; c < extent.columns; c++)
        scale[c] = 1 / sqrtf(variance[c] + epsilon);
    standardize_job job = {cpu.kernels, extent.columns, x, mean, scale, y};
    wf_parallel_for(cpu.workers, extent.rows, wf_grain(extent.columns), standardize_rows, &job);
}

// Takes from dy what would only shift or stretch x, since normalizing undoes both.
static inline float project(float dy, float y, double shift, double stretch, float scale) {
    return (dy - (float)shift - y * (float)stretch) * scale;
}

typedef struct {
    column_means means; // of dy and dy y
    const float *scale;
    float *dx;
} project_job;

static void project_rows(void *context, size_t begin, size_t end) {
    const project_job job = *(const project_job *)context;
    size_t columns = job.means.extent.columns, first = begin * columns;
    job.means.kernels->project_columns(job.means.a + first, job.means.b + first, job.means.sums,
                                       job.scale, end - begin, columns, job.dx + first);
}

wf_error *wf_tensor_standardize_gradient(wf_cpu cpu, wf_extent extent, const float *y,
                                         const float *scale, const float *dy, float *dx,
                                         wf_buffer *scratch) {
    project_job job = {{.extent = extent, .a = dy, .b = y}, scale, dx};
    WF_TRY(take_means(cpu, &job.means, scratch));
    wf_parallel_for(cpu.workers, extent.rows, wf_grain(extent.columns), project_rows, &job);
    return NULL;
}

void wf_tensor_move_average(wf_cpu cpu, double kept, const float *x, float *average, size_t n) {
    (void)cpu;
    for (size_t i = 0; i < n; i++)
        average[i] = (float)(kept * average[i] + (1 - kept) * x[i]);
}

void wf_tensor_rescale(wf_cpu cpu, wf_extent extent, const wf_moments *moments, bool shift,
                       const float *x, float *y) {
    (void)cpu;
    for (size_t at = 0; at < extent.rows * extent.columns; at += extent.columns)
        for (size_t c = 0; c < extent.columns; c++)
            y[at + c] = (x[at + c] - (shift ? moments[c].mean : 0)) / moments[c].deviation;
}

// ---- Lines

typedef struct {
    wf_norm_lines lines;
    const float *x;
    float *y, *scale;
} normalize_job;

static size_t line_start(const wf_norm_lines *lines, size_t line) {
    return line / lines->inner * lines->length * lines->inner + line % lines->inner;
}

// With a = x - origin and b = y - origin along a line: the sums of a and of a b.
typedef struct {
    double sum, product;
} line_sums;

// Several partial sums hide each addition's latency.
static inline line_sums sum_line(const float *x, const float *y, size_t length, size_t step,
                                 double origin) {
    enum { WAYS = 4 };
    double sums[WAYS] = {0};
    double products[WAYS] = {0};
    size_t i = 0;
    for (; i + WAYS <= length; i += WAYS) {
#pragma GCC unroll 4
        for (size_t way = 0; way < WAYS; way++) {
            double a = x[(i + way) * step] - origin;
            sums[way] += a;
            products[way] += a * (y[(i + way) * step] - origin);
        }
    }
    line_sums total = {(sums[0] + sums[1]) + (sums[2] + sums[3]),
                       (products[0] + products[1]) + (products[2] + products[3])};
    for (; i < length; i++) {
        total.sum += x[i * step] - origin;
        total.product += (x[i * step] - origin) * (y[i * step] - origin);
    }
    return total;
}

// The mean, if the norm takes it out.
static double line_mean(const wf_norm_lines *lines, line_sums sums) {
    return lines->norm == WF_UNIT_VARIANCE ? sums.sum / (double)lines->length : 0;
}

static double line_scale(const wf_norm_lines *lines, double squares) {
    if (lines->norm == WF_UNIT_VARIANCE)
        return 1 / sqrt(squares / (double)lines->length + lines->epsilon);
    double length = sqrt(squares);
    return 1 / (length < lines->epsilon ? lines->epsilon : length);
}

static void normalize_lines(void *context, size_t begin, size_t end) {
    const normalize_job job = *(const normalize_job *)context;
    const wf_norm_lines *lines = &job.lines;
    for (size_t line = begin; line < end; line++) {
        size_t start = line_start(lines, line);
        const float *x = job.x + start;
        double origin = lines->norm == WF_UNIT_VARIANCE ? x[0] : 0; // so that squares do not cancel
        line_sums sums = sum_line(x, x, lines->length, lines->inner, origin);
        double mean = line_mean(lines, sums);
        double center = origin + mean;
        double scale = line_scale(lines, sums.product - mean * sums.sum);
        job.scale[line] = (float)scale;
        for (size_t i = 0; i < lines->length; i++)
            job.y[start + i * lines->inner] = (float)((x[i * lines->inner] - center) * scale);
    }
}

static void for_each_line(wf_cpu cpu, const wf_norm_lines *lines, wf_tile_fn *tile, void *job) {
    if (lines->length)
        wf_parallel_for(cpu.workers, lines->outer * lines->inner, wf_grain(lines->length), tile,
                        job);
}

void wf_tensor_normalize_lines(wf_cpu cpu, const wf_norm_lines *lines, const float *x, float *y,
                               float *scale) {
    for_each_line(cpu, lines, normalize_lines, &(normalize_job){*lines, x, y, scale});
}

typedef struct {
    wf_norm_lines lines;
    const float *y, *scale, *dy;
    float *dx;
} line_gradient_job;

static double line_stretch(const wf_norm_lines *lines, double product, float scale) {
    if (lines->norm == WF_UNIT_VARIANCE)
        return product / (double)lines->length;
    bool divided_by_epsilon = scale >= (float)line_scale(lines, 0);
    return divided_by_epsilon ? 0 : product;
}

static void project_lines(void *context, size_t begin, size_t end) {
    const line_gradient_job job = *(const line_gradient_job *)context;
    const wf_norm_lines *lines = &job.lines;
    for (size_t line = begin; line < end; line++) {
        size_t start = line_start(lines, line);
        float scale = job.scale[line];
        line_sums sums = sum_line(job.dy + start, job.y + start, lines->length, lines->inner, 0);
        double shift = line_mean(lines, sums);
        double stretch = line_stretch(lines, sums.product, scale);
        for (size_t i = 0, at = start; i < lines->length; i++, at += lines->inner)
            job.dx[at] = project(job.dy[at], job.y[at], shift, stretch, scale);
    }
}

void wf_tensor_normalize_lines_gradient(wf_cpu cpu, const wf_norm_lines *lines, const float *y,
                                        const float *scale, const float *dy, float *dx) {
    for_each_line(cpu, lines, project_lines, &(line_gradient_job){*lines, y, scale, dy, dx});
}
