// Which of a group's ranks holds the row of an id.
#ifndef WF_BASE_OWNERS_H
#define WF_BASE_OWNERS_H

#include "base/hash.h"

typedef enum { WF_OWNED_BY_HASH, WF_OWNED_BY_MOD, WF_OWNED_BY_DIV } wf_ownership_rule;

// It has no padding, so that equal ones have equal bytes.
typedef struct {
    uint64_t rule; // a wf_ownership_rule
    uint64_t ranks;
    uint64_t rows; // of a table that is an array
} wf_ownership;

// By `div`: a rank's first id. The first ranks hold one row more than the others.
static inline uint64_t wf_first_owned(const wf_ownership *owners, uint64_t rank) {
    uint64_t longer = owners->rows % owners->ranks;
    return rank * (owners->rows / owners->ranks) + (rank < longer ? rank : longer);
}

// A 128-bit id goes by its folded form. An id outside an array has an owner too.
static inline size_t wf_owner_of(const wf_ownership *owners, uint64_t id) {
    if (owners->rule == WF_OWNED_BY_HASH) // These bits say nothing of an id's place in the index.
        return (wf_random(0, id) >> 32) * owners->ranks >> 32;
    if (owners->rule == WF_OWNED_BY_MOD || id >= owners->rows)
        return id % owners->ranks;
    uint64_t shorter = owners->rows / owners->ranks;
    uint64_t longer = owners->rows % owners->ranks;
    return id < longer * (shorter + 1) ? id / (shorter + 1) : (id - longer) / shorter;
}

#endif
