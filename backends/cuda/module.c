// What weft-cuda.so exports.
#include "backends/module.h"

#include "backends/cuda/queue_parts.h"
#include "backends/cuda/row_pointers.h"
#include "backends/cuda/sparse.h"
#include "backends/cuda/tensor.h"

static const wf_accelerator accelerator = {
    .describe = wf_cuda_describe,
    .queue_create = wf_queue_create,
    .queue_free = wf_queue_free,
    .pooled = wf_queue_pooled,
    .lasting = wf_cuda_lasting,
    .pinned = wf_cuda_pinned,
    .begin_turn = wf_queue_begin_turn,
    .end_turn = wf_queue_end_turn,
    .copy = wf_queue_copy,
    .zero = wf_queue_zero,
    .point_at_rows = wf_cuda_point_at_rows,
    .follow = wf_queue_follow,
    .start_timer = wf_queue_start_timer,
    .stop_timer = wf_queue_stop_timer,
    .sparse = &wf_cuda_sparse_kernels,
    .tensor = &wf_cuda_tensor_kernels,
    .finish = wf_queue_finish,
    .notify = wf_queue_notify,
    .read_timer = wf_queue_read_timer,
};

__attribute__((visibility("default")))
const wf_module wf_this_module = {wf_module_stamp, &accelerator};
