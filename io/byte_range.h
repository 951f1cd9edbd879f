// Reading a part of a plain file that has one record on each line.
#ifndef WF_IO_BYTE_RANGE_H
#define WF_IO_BYTE_RANGE_H

#include "io/reader.h"

// The lines that start at these offsets. A file's ranges are an array, whose first begins at 0.
struct wf_byte_range {
    int64_t begin, end;
    const wf_layout *whole, *layout; // the file's, and the copy that the range's records have
    _Atomic int64_t lines_before;    // that end before `begin`; -1 until a message needs them
};

// Whether the first rows of a file that has just been started give no reason not to cut it.
wf_error *wf_reader_can_cut(wf_reader *reader, bool *can);

// In place of wf_reader_start: moves to the range's first row, and makes its last end the file.
wf_error *wf_reader_start_range(wf_reader *reader, const wf_layout *whole, wf_byte_range *range,
                                wf_arena *arena);

#endif
