// A node's state in a saved model, as tensors called NODE:part.
#ifndef WF_OPS_SAVED_H
#define WF_OPS_SAVED_H

#include "backends/cpu/element_list.h"
#include "runtime/state.h"

// `floats` and `list` must stay as they are until the file is written.
wf_error *wf_save_floats(wf_tensor_writer *writer, const wf_node *node, const char *part,
                         const wf_shape *shape, const float *floats);
// Strings are saved as their bytes, with their ends in NODE:part:ends.
wf_error *wf_save_elements(wf_tensor_writer *writer, const wf_node *node, const char *part,
                           const wf_element_list *list);
// For a node that has not been fitted: a checkpoint can do without its state, and an export cannot.
wf_error *wf_save_unfitted(wf_tensor_writer *writer);

// Gives NULL if the part was not saved.
wf_error *wf_saved_floats(const wf_tensor_file *saved, const wf_node *node, const char *part,
                          const wf_shape *shape, const float **floats);
// Gives a vector, whose data is NULL if the part was not saved. It views `saved` and `storage`.
wf_error *wf_saved_elements(const wf_tensor_file *saved, const wf_node *node, const char *part,
                            wf_dtype dtype, wf_value *vector, wf_storage *storage);

#endif
