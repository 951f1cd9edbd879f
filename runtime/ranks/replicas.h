// Making sure that the ranks of a group have the same of what they all hold. These are exchanges,
// but `group` may be NULL.
#ifndef WF_RUNTIME_RANKS_REPLICAS_H
#define WF_RUNTIME_RANKS_REPLICAS_H

#include "runtime/ranks/group.h"

// Replaces every rank's bytes with rank 0's.
wf_error *wf_replicas_copy(wf_group *group, const char *purpose, void *bytes, size_t size);

// Finds the first rank whose `value` is not rank 0's, or 0 if there is none.
wf_error *wf_replicas_compare(wf_group *group, const char *purpose, uint64_t value, size_t *other);

// Fails if there is one, saying that the two "have different `what`".
wf_error *wf_replicas_check(wf_group *group, const char *what, uint64_t value);

#endif
