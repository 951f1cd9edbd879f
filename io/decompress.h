// Undoing gzip or zstd, which are told by a file's first bytes. Other files pass through.
#ifndef WF_IO_DECOMPRESS_H
#define WF_IO_DECOMPRESS_H

#include "base/memory.h"
#include "io/raw_input.h"

typedef enum { WF_COMPRESSION_UNKNOWN, WF_UNCOMPRESSED, WF_GZIP, WF_ZSTD } wf_compression;

enum { WF_MOST_ZSTD_HEADER_BYTES = 18 };

// What has been seen of the current zstd frame.
typedef struct {
    char start[WF_MOST_ZSTD_HEADER_BYTES];
    size_t start_size;
    uint64_t text_size;
} wf_zstd_frame;

// A zeroed struct is ready for a file.
typedef struct {
    wf_compression compression;
    wf_buffer held; // raw bytes, of which those from `begin` to `end` are still to be used
    size_t begin, end;
    bool raw_ended;
    bool in_frame;     // in a gzip member or a zstd frame, where the file must not end
    const char *fault; // what is wrong with the bytes after those that were given out
    wf_zstd_frame frame;
    struct z_stream_s *gzip;
    struct ZSTD_DCtx_s *zstd;
} wf_decompressor;

// Waits only for the first byte. `*size` is 0 at the end, which a damaged file never reaches.
wf_error *wf_decompressor_read(wf_decompressor *decompressor, wf_raw_input *raw, char *bytes,
                               size_t room, size_t *size);

// Makes it ready for another file, and keeps its memory.
void wf_decompressor_reset(wf_decompressor *decompressor);
void wf_decompressor_free(wf_decompressor *decompressor);

#endif
