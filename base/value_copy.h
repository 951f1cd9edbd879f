// Deep copies of values.
#ifndef WF_BASE_VALUE_COPY_H
#define WF_BASE_VALUE_COPY_H

#include "base/value.h"

// Makes `to` a copy in `storage` of a dense or sparse value, and of the bytes of its strings.
wf_error *wf_value_copy(const wf_value *from, wf_value *to, wf_storage *storage);

// Points the strings at copies of their bytes, in `buffer`.
wf_error *wf_copy_string_bytes(wf_string *strings, size_t count, wf_buffer *buffer);

#endif
