// Deltas: the rows in which a state's tensors differ from those of an earlier one.
//
// A delta is a safetensors file that names every tensor of the new state. NAME is whole, unless
// there is also a list, NAME@rows: then NAME holds only the rows with the list's numbers, and the
// list ends with the tensor's new length.
//
// It is found by comparing the two states, so training tracks nothing, every op's state is covered,
// and the result is exact whatever happened in between.
#ifndef WF_IO_TENSOR_DELTA_H
#define WF_IO_TENSOR_DELTA_H

#include <string.h>

#include "io/safetensors.h"

#define WF_DELTA_LIST_SUFFIX "@rows"

static inline bool wf_is_delta_list(const char *name) {
    const char *suffix = strrchr(name, '@');
    return suffix && strcmp(suffix, WF_DELTA_LIST_SUFFIX) == 0;
}

// A zeroed struct is safe to free.
typedef struct {
    wf_tensor_writer *writer; // declares the delta's tensors
    const wf_tensor_writer *state;
    const wf_tensor_file *earlier;
    wf_arena arena;
    struct wf_tensor_change *changes;
} wf_tensor_delta;

// `state` must stay as it is until the delta has been written.
wf_error *wf_tensor_delta_find(wf_tensor_delta *delta, const wf_tensor_writer *state,
                               const wf_tensor_file *earlier);
void wf_tensor_delta_free(wf_tensor_delta *delta);

#endif
