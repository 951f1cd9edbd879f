#include "runtime/gpu/transfer.h"

#include <string.h>

#include "runtime/plan/sizes.h"

enum { ARRAYS = 4 };

// One of a value's arrays. Those that it lacks have no `data`.
typedef struct {
    const void *data;
    size_t bytes;
} array;

static array array_of(const wf_value *value, size_t which) {
    size_t entries = wf_value_entries(value);
    return (const array[ARRAYS]){
        {value->data, entries * wf_dtype_size(value->type.dtype)},
        {value->offsets, (wf_value_count(value) + 1) * sizeof *value->offsets},
        {value->weights, entries * sizeof *value->weights},
        {value->positions, entries * sizeof *value->positions}}[which];
}

static wf_buffer *buffer_of(wf_storage *storage, size_t which) {
    return (wf_buffer *const[ARRAYS]){&storage->data, &storage->offsets, &storage->weights,
                                      &storage->positions}[which];
}

// Makes `copy` a value like `value` in `storage`, contents undefined. It keeps its own device.
static wf_error *alloc_like(const wf_value *value, wf_storage *storage, wf_value *copy) {
    for (size_t i = 0; i < ARRAYS; i++)
        if (i == 0 || array_of(value, i).data)
            WF_TRY(wf_buffer_reserve(buffer_of(storage, i), array_of(value, i).bytes, 1));
    *copy = (wf_value){.type = value->type,
                       .device = copy->device,
                       .data = storage->data.data,
                       .offsets = value->offsets ? storage->offsets.data : NULL,
                       .weights = value->weights ? storage->weights.data : NULL,
                       .positions = value->positions ? storage->positions.data : NULL,
                       .entries = wf_value_entries(value)};
    return NULL;
}

// Its bytes are those that cross.
static wf_work transfer_work(const wf_node_sizes *sizes) {
    wf_port port = sizes->node->inputs[0];
    return (wf_work){.bytes = wf_crossing_bytes(port.node, port.index, sizes->inputs[0])};
}

// ---- To the GPU. Staging frees the input at once, and lets the copy overlap with other work.

static wf_error *upload_arrays(wf_run *run) {
    for (size_t i = 0; i < ARRAYS; i++) {
        array from = array_of(run->inputs[0], i);
        if (!from.data || !from.bytes)
            continue;
        wf_buffer *staged = buffer_of(run->scratch, i);
        WF_TRY(wf_buffer_reserve(staged, from.bytes, 1));
        memcpy(staged->data, from.data, from.bytes);
        wf_run_accelerator(run)->copy(run->queue, WF_TO_GPU, buffer_of(run->storage[0], i)->data,
                                      staged->data, from.bytes);
    }
    return NULL;
}

typedef struct {
    const float *const *rows;
    size_t width;
    float *out;
} gathering;

static void gather_rows(void *context, size_t begin, size_t end) {
    enum { AHEAD = 16 };
    const gathering *g = context;
    for (size_t i = begin; i < end; i++) {
        __builtin_prefetch(g->rows[WF_MIN(i + AHEAD, end - 1)]);
        memcpy(g->out + i * g->width, g->rows[i], g->width * sizeof *g->out);
    }
}

static wf_error *upload_rows(wf_run *run) {
    const wf_node *producer = run->node->inputs[0].node;
    size_t width = producer->op->row_floats(producer);
    size_t count = wf_value_count(run->inputs[0]);
    wf_buffer *staged = &run->scratch->extra;
    wf_buffer *rows = &run->storage[0]->extra;
    WF_TRY(wf_buffer_reserve(staged, count, width * sizeof(float)));
    WF_TRY(wf_buffer_reserve(rows, count, width * sizeof(float)));
    gathering job = {run->inputs[0]->data, width, staged->data};
    wf_parallel_for(run->env->workers, count, wf_grain(width), gather_rows, &job);
    const wf_accelerator *accelerator = wf_run_accelerator(run);
    accelerator->copy(run->queue, WF_TO_GPU, rows->data, staged->data,
                      count * width * sizeof(float));
    accelerator->point_at_rows(run->queue, run->outputs[0].data, rows->data, count, width);
    return NULL;
}

static wf_error *run_upload(wf_run *run) {
    WF_TRY(alloc_like(run->inputs[0], run->storage[0], &run->outputs[0]));
    return run->inputs[0]->type.dtype == WF_POINTER ? upload_rows(run) : upload_arrays(run);
}

const wf_op wf_upload_op = {
    .name = "upload",
    .inputs = WF_INPUTS({"x", WF_TAKES_ANYTHING, WF_ONE}),
    .attrs_size = sizeof(int), // the GPU, which keeps copies to different ones apart
    .infer = wf_infer_same_type,
    .work = transfer_work,
    .run = run_upload,
    .gpu = &(const wf_gpu_def){.host_inputs = WF_BIT(0), .runs_ahead = true, .stages = true},
};

// ---- From it

wf_error *wf_queue_download(const wf_accelerator *accelerator, wf_queue *queue,
                            const wf_value *value, wf_storage *storage, wf_value *copy) {
    copy->device = (wf_device){WF_DEVICE_CPU, WF_ANY_UNIT};
    WF_TRY(alloc_like(value, storage, copy));
    for (size_t i = 0; i < ARRAYS; i++) {
        array from = array_of(value, i);
        if (from.data && from.bytes)
            accelerator->copy(queue, WF_FROM_GPU, buffer_of(storage, i)->data, from.data,
                              from.bytes);
    }
    return NULL;
}

static wf_error *run_download(wf_run *run) {
    return wf_queue_download(wf_run_accelerator(run), run->queue, run->inputs[0], run->storage[0],
                             &run->outputs[0]);
}

static wf_error *arrive(wf_run *run) {
    (void)run;
    return NULL;
}

const wf_op wf_download_op = {
    .name = "download",
    .inputs = WF_INPUTS({"x", WF_TAKES_ANYTHING, WF_ONE}),
    .attrs_size = sizeof(int), // the GPU, which keeps copies to different ones apart
    .infer = wf_infer_same_type,
    .work = transfer_work,
    .run = run_download,
    .gpu = &(const wf_gpu_def){.host_outputs = WF_BIT(0), .resume = arrive},
};
