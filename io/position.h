// How far a source has been read, in a form that models hold.
#ifndef WF_IO_POSITION_H
#define WF_IO_POSITION_H

#include "io/dataset.h"

// How much of one piece (io/pieces.h) has been taken. Models hold it as four words, in this order.
typedef struct {
    uint64_t piece, epoch;
    uint64_t records;  // the first ones, in the order that the piece has in that epoch
    uint64_t checksum; // of those
} wf_piece_mark;

// Marks of several ranks, or from several times, may be mixed: only the furthest count. A piece
// without one in the latest epoch has not been begun. A zeroed struct is for undivided data.
typedef struct {
    bool is_divided;
    wf_buffer items;
    size_t count;
} wf_piece_marks;

// With divided data, only `batches` and `fingerprint` of the whole count. The first is the steps
// that the ranks have taken together.
typedef struct {
    wf_dataset_position whole;
    wf_piece_marks marks;
} wf_source_position;

// Makes `marks` those of `items` that count.
wf_error *wf_piece_marks_set(wf_piece_marks *marks, const wf_piece_mark *items, size_t count);

#endif
