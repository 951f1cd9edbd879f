// The internal ops that carry a value between the host and a GPU.
#ifndef WF_RUNTIME_GPU_TRANSFER_H
#define WF_RUNTIME_GPU_TRANSFER_H

#include "runtime/run.h"

// Rows that a value points to are gathered, so that only they cross.
extern const wf_op wf_upload_op;
extern const wf_op wf_download_op;

static inline bool wf_is_transfer(const wf_node *node) {
    return node->op == &wf_upload_op || node->op == &wf_download_op;
}

// During a turn: queues a copy of `value` into `storage`, and makes `copy` a view of that.
wf_error *wf_queue_download(const wf_accelerator *accelerator, wf_queue *queue,
                            const wf_value *value, wf_storage *storage, wf_value *copy);

#endif
