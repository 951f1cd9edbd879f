// One rank's share of data that is divided into pieces, in batches that never cross an epoch.
//
// A piece's order in an epoch is its own affair, also when it is shuffled, and ranks shuffle
// further only by mixing the rows of several pieces. So what has been taken from a piece is always
// its first so many rows, and any rank can go on from there.
#ifndef WF_IO_SHARE_H
#define WF_IO_SHARE_H

#include "io/pieces.h"
#include "io/position.h"

typedef struct wf_share wf_share;

// `options` are those of all ranks together, and have no shard. Does not block.
wf_error *wf_share_open(const wf_pieces *pieces, const wf_dataset_options *options, size_t rank,
                        size_t ranks, wf_share **share);
void wf_share_close(wf_share *share);

// These are as for a wf_dataset. The marks may be from any number of ranks.
wf_error *wf_share_seek(wf_share *share, const wf_source_position *position);
wf_error *wf_share_next(wf_share *share, wf_record_list *batch, int64_t *epoch, wf_text *notices);
// Gives the marks of this rank's pieces.
wf_error *wf_share_tell(const wf_share *share, wf_piece_marks *marks);
double wf_share_progress(const wf_share *share);

#endif
