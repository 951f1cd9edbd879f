// NumPy's .npy files.
#ifndef WF_IO_NPY_H
#define WF_IO_NPY_H

#include "base/text.h"
#include "base/value.h"

// Reads an array of numbers as a dense tensor of `dtype`. Floats of any width round to float32;
// integers convert to any dtype that holds their values. An id128 is a last axis of 2.
wf_error *wf_npy_read(const char *path, wf_dtype dtype, wf_value *value, wf_storage *storage);

// Starts a file for a dense tensor of float32, id or id128, whose bytes then follow as they are.
void wf_npy_write_header(wf_text *out, const wf_type *type);

#endif
