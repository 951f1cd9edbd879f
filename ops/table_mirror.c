#include "ops/table_mirror.h"

#include <string.h>

#include "ops/click_table.h"

enum { CHUNK_BYTES = 8 << 20 };

// Rows cross a chunk at a time, through pinned memory that is laid out as the GPU's is.
typedef struct {
    const wf_mirroring *job;
    wf_rows *host;
    wf_gpu_table *table;
    wf_buffer floats, ids;
    size_t chunk_rows;
    float **found;
} crossing;

static size_t held_floats(const wf_rows *rows) {
    return rows->is_in_place ? rows->dim : rows->stride;
}

static wf_error *begin_crossing(crossing *c, const wf_mirroring *job, wf_rows *host,
                                wf_gpu_table *table, size_t rows) {
    wf_allocator *pinned = job->accelerator->pinned(job->gpu);
    *c = (crossing){.job = job,
                    .host = host,
                    .table = table,
                    .floats.allocator = pinned,
                    .ids.allocator = pinned};
    size_t row_bytes = c->table->stride * sizeof(float);
    c->chunk_rows = WF_MAX(WF_MIN(rows, CHUNK_BYTES / row_bytes), 2); // 2 for the blank and zeros
    WF_TRY(wf_buffer_reserve(&c->floats, c->chunk_rows, row_bytes));
    memset(c->floats.data, 0, c->floats.capacity);
    return NULL;
}

static wf_error *end_crossing(crossing *c, wf_error *error) {
    wf_buffer_free(&c->floats);
    wf_buffer_free(&c->ids);
    wf_free(c->found);
    return error;
}

static wf_error *end_turn_and_finish(const wf_mirroring *job) {
    wf_error *error = job->accelerator->end_turn(job->queue);
    return wf_error_first(error, job->accelerator->finish(job->queue));
}

static float *staged_row(const crossing *c, size_t row) {
    return (float *)c->floats.data + row * c->table->stride;
}

// ---- To the GPU

static wf_error *send(const crossing *c, void *to, const void *from, size_t bytes) {
    c->job->accelerator->begin_turn(c->job->queue);
    c->job->accelerator->copy(c->job->queue, WF_TO_GPU, to, from, bytes);
    return end_turn_and_finish(c->job);
}

static wf_error *send_rows(const crossing *c, float *to, size_t count) {
    return send(c, to, c->floats.data, count * c->table->stride * sizeof(float));
}

static wf_error *upload_rows(const crossing *c, const wf_gpu_rows *rows) {
    for (size_t first = 0; first < rows->count; first += c->chunk_rows) {
        size_t count = WF_MIN(rows->count - first, c->chunk_rows);
        for (size_t r = 0; r < count; r++)
            memmove(staged_row(c, r), wf_rows_weights(c->host, first + r, staged_row(c, r)),
                    held_floats(c->host) * sizeof(float));
        WF_TRY(send_rows(c, rows->first + first * rows->stride, count));
    }
    return NULL;
}

static wf_error *upload_index(crossing *c, const wf_gpu_rows *rows) {
    const wf_accelerator *accelerator = c->job->accelerator;
    WF_TRY(wf_buffer_reserve(&c->ids, rows->count, sizeof *rows->ids));
    wf_rows_list_ids(c->host, c->ids.data);
    WF_TRY(send(c, rows->ids, c->ids.data, rows->count * sizeof *rows->ids));
    accelerator->begin_turn(c->job->queue);
    accelerator->sparse->rows->enter(c->job->queue, c->table->index, rows);
    return end_turn_and_finish(c->job);
}

static wf_error *upload_all(crossing *c) {
    const wf_mirroring *job = c->job;
    size_t size = c->host->table.size;
    memcpy(staged_row(c, 0), c->host->blank, held_floats(c->host) * sizeof(float));
    WF_TRY(send_rows(c, c->table->blank, 2));
    job->accelerator->begin_turn(job->queue);
    wf_error *error = wf_gpu_table_reserve(c->table, job->queue, size);
    WF_TRY(wf_error_first(error, end_turn_and_finish(job)));
    wf_gpu_rows rows = wf_gpu_table_append(c->table, size);
    WF_TRY(upload_rows(c, &rows));
    return c->table->indexed || size == 0 ? NULL : upload_index(c, &rows);
}

static wf_error *upload_table(const wf_mirroring *job, wf_rows *host, wf_gpu_table *table) {
    WF_TRY(wf_gpu_table_init(table, job->accelerator, job->gpu, host->table.indexed, host->dim,
                             held_floats(host)));
    crossing c;
    wf_error *error = begin_crossing(&c, job, host, table, host->table.size);
    return end_crossing(&c, error ? error : upload_all(&c));
}

static void destroy(void *context) {
    wf_table_mirror *mirror = context;
    wf_gpu_table_free(&mirror->table);
    wf_gpu_table_free(&mirror->vectors);
    wf_buffer_free(&mirror->added);
}

static wf_error *upload(const wf_mirroring *job) {
    wf_table_mirror *mirror = job->mirror;
    wf_embedding_table *host = job->state;
    destroy(mirror);
    mirror->host = host;
    WF_TRY(upload_table(job, &host->rows, &mirror->table));
    if (!host->clicks)
        return NULL;
    mirror->steps = host->policy.clock.steps;
    mirror->added.allocator = job->accelerator->pinned(job->gpu);
    WF_TRY(wf_buffer_reserve(&mirror->added, 2, sizeof(int32_t)));
    return upload_table(job, &host->clicks->vectors, &mirror->vectors);
}

// ---- From it. The host has the first of its rows already, since it has not changed meanwhile.

static wf_error *receive(const crossing *c, const wf_gpu_rows *slab, size_t first, size_t count) {
    const wf_accelerator *accelerator = c->job->accelerator;
    accelerator->begin_turn(c->job->queue);
    accelerator->copy(c->job->queue, WF_FROM_GPU, c->floats.data,
                      slab->first + first * slab->stride, count * slab->stride * sizeof(float));
    if (slab->ids)
        accelerator->copy(c->job->queue, WF_FROM_GPU, c->ids.data, slab->ids + first,
                          count * sizeof *slab->ids);
    return end_turn_and_finish(c->job);
}

// The staged rows are those numbered from `number` on.
static wf_error *store(const crossing *c, size_t number, size_t count) {
    wf_rows *host = c->host;
    size_t known = WF_MIN(host->table.size - number, count);
    const uint64_t *ids = c->ids.data;
    if (known < count)
        WF_TRY(wf_rows_reserve_missing(host, ids + known, count - known, c->found, NULL));
    for (size_t r = 0; r < count; r++) {
        float *row = r < known ? wf_rows_at(host, number + r)
                               : wf_table_insert(&host->table, ids[r], number + r);
        memcpy(row, staged_row(c, r), host->stride * sizeof *row);
    }
    host->table.size += count - known;
    return NULL;
}

static wf_error *download_all(crossing *c) {
    WF_TRY(wf_buffer_reserve(&c->ids, c->chunk_rows, sizeof(uint64_t)));
    WF_TRY(WF_NEW(&c->found, c->chunk_rows)); // all NULL, as for ids without rows
    size_t number = 0;
    for (size_t i = 0; i < c->table->slab_count; i++) {
        const wf_gpu_rows *slab = &c->table->slabs[i].rows;
        for (size_t first = 0; first < slab->count; first += c->chunk_rows) {
            size_t count = WF_MIN(slab->count - first, c->chunk_rows);
            WF_TRY(receive(c, slab, first, count));
            WF_TRY(store(c, number, count));
            number += count;
        }
    }
    return NULL;
}

static wf_error *download_table(const wf_mirroring *job, wf_rows *host, wf_gpu_table *table) {
    crossing c;
    wf_error *error = begin_crossing(&c, job, host, table, table->size);
    return end_crossing(&c, error ? error : download_all(&c));
}

static wf_error *download(const wf_mirroring *job) {
    wf_table_mirror *mirror = job->mirror;
    wf_embedding_table *host = job->state;
    WF_TRY(download_table(job, &host->rows, &mirror->table));
    if (!host->clicks)
        return NULL;
    host->policy.clock.steps = mirror->steps;
    return download_table(job, &host->clicks->vectors, &mirror->vectors);
}

// ---- As a whole

wf_error *wf_table_output_mirror(wf_run *run) {
    const wf_table_mirror *mirror = run->mirror;
    run->outputs[0].type.shape =
        WF_SHAPE((int64_t)mirror->table.size, wf_table_dim(wf_node_port(run->node, 0)));
    run->outputs[0].data = run->mirror;
    return NULL;
}

static wf_table_health health(const void *context) {
    const wf_table_mirror *mirror = context;
    return (wf_table_health){.rows = mirror->table.size,
                             .bytes = wf_gpu_table_bytes(&mirror->table) +
                                      wf_gpu_table_bytes(&mirror->vectors),
                             .removed = mirror->host->rows.table.removed};
}

const wf_mirror_def wf_table_mirror_def = {.size = sizeof(wf_table_mirror),
                                           .upload = upload,
                                           .download = download,
                                           .destroy = destroy,
                                           .health = health};
