// Lists of field names, in which a range such as "I1..I13" stands for all of its names.
#ifndef WF_IO_NAMES_H
#define WF_IO_NAMES_H

#include "base/fields.h"
#include "base/limits.h"

bool wf_names_is_range(const char *name);

// Writes out the ranges among `names`, in `arena`.
wf_error *wf_names_expand(wf_strings names, wf_arena *arena, wf_strings *expanded);

#endif
