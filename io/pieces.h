// Cutting files into pieces, in a way that owes nothing to the number of ranks, and dealing those.
#ifndef WF_IO_PIECES_H
#define WF_IO_PIECES_H

#include "io/file_records.h"

// In the data's order. They live as long as their set.
typedef struct {
    wf_file_set *set;
    wf_file_span *items;
    size_t count;
    uint64_t fingerprint;
} wf_pieces;

// Files that can be are cut into ranges of at most `range_bytes`, unless that is 0. There are never
// more than a few thousand pieces: ranges grow, and files are bundled, instead.
wf_error *wf_pieces_cut(wf_file_set *set, int64_t range_bytes, wf_pieces *pieces);

typedef struct {
    size_t rank, ranks;
    bool random_owners, random_order;
    uint64_t key; // the same on all ranks
} wf_deal;

// Lists a rank's pieces in the order for reading them. `hand` has room for all. Only ranks below
// the number of pieces ever get any, and standard input goes to rank 0, where launchers put it.
wf_error *wf_pieces_deal(const wf_pieces *pieces, const wf_deal *deal, size_t *hand, size_t *count);

#endif
