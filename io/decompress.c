#include "io/decompress.h"

#include <limits.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/limits.h"

enum { HELD_BYTES = 64 << 10, SIGNATURE_BYTES = 10 };
enum { MOST_WINDOW_MIB = 1 << (WF_MOST_ZSTD_WINDOW_LOG - 20) };

WF_FAILS static wf_error *lack_memory(const wf_raw_input *raw) {
    return wf_fail(WF_NO_MEMORY, "out of memory to decompress %s", wf_input_name(raw->path));
}

// The only large request. zstd's stable interface does not tell a frame's window.
WF_FAILS static wf_error *lack_window(const wf_raw_input *raw) {
    return wf_fail(WF_NO_MEMORY, "%s: out of memory: cannot allocate a zstd window of up to %d MiB",
                   wf_input_name(raw->path), MOST_WINDOW_MIB);
}

static wf_error *hold_more(wf_decompressor *d, wf_raw_input *raw, size_t room) {
    size_t got = 0;
    WF_TRY(wf_raw_input_read(raw, (char *)d->held.data + d->end, room, &got));
    d->end += got;
    d->raw_ended = got == 0;
    return NULL;
}

// ---- gzip

static void *allocate_for_zlib(void *unused, unsigned count, unsigned size) {
    (void)unused;
    void *memory = NULL;
    wf_error_free(wf_alloc(&memory, count, size));
    return memory;
}

static void free_for_zlib(void *unused, void *memory) {
    (void)unused;
    wf_free(memory);
}

static wf_error *start_gzip(wf_decompressor *d, const wf_raw_input *raw) {
    enum { GZIP_WRAPPER = 16 };
    if (d->gzip)
        return NULL;
    z_stream *stream = NULL;
    WF_TRY(WF_NEW(&stream, 1));
    *stream = (z_stream){.zalloc = allocate_for_zlib, .zfree = free_for_zlib};
    if (inflateInit2(stream, GZIP_WRAPPER + MAX_WBITS) != Z_OK) {
        wf_free(stream);
        return lack_memory(raw);
    }
    d->gzip = stream;
    return NULL;
}

static wf_error *step_gzip(wf_decompressor *d, const wf_raw_input *raw, char *bytes, size_t room,
                           size_t *size) {
    Bytef *held = d->held.data;
    z_stream *stream = d->gzip;
    if (!d->in_frame) {
        while (d->begin < d->end && held[d->begin] == 0) // block devices pad with zeros
            d->begin++;
        if (d->begin == d->end)
            return NULL;
        inflateReset(stream);
    }
    stream->next_in = held + d->begin;
    stream->avail_in = (uInt)(d->end - d->begin);
    stream->next_out = (Bytef *)bytes;
    stream->avail_out = (uInt)WF_MIN(room, UINT_MAX);
    int status = inflate(stream, Z_NO_FLUSH);
    d->begin = d->end - stream->avail_in;
    *size = (size_t)((char *)stream->next_out - bytes);
    d->in_frame = status != Z_STREAM_END;
    if (status == Z_MEM_ERROR)
        return lack_memory(raw);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        d->fault = stream->msg ? stream->msg : zError(status);
    return NULL;
}

// ---- zstd

static wf_error *start_zstd(wf_decompressor *d, const wf_raw_input *raw) {
    if (!d->zstd)
        d->zstd = ZSTD_createDCtx();
    if (!d->zstd)
        return lack_memory(raw);
    ZSTD_DCtx_reset(d->zstd, ZSTD_reset_session_only);
    ZSTD_DCtx_setParameter(d->zstd, ZSTD_d_windowLogMax, WF_MOST_ZSTD_WINDOW_LOG);
    return NULL;
}

static void note_progress(wf_decompressor *d, size_t used, size_t made) {
    wf_zstd_frame *frame = &d->frame;
    size_t kept = WF_MIN(used, sizeof frame->start - frame->start_size);
    memcpy(frame->start + frame->start_size, (char *)d->held.data + d->begin, kept);
    frame->start_size += kept;
    frame->text_size += made;
    d->begin += used;
}

// libzstd 1.5.4 leaves this check out when it streams a frame whose last block is empty.
static void end_frame(wf_decompressor *d) {
    unsigned long long stated = ZSTD_getFrameContentSize(d->frame.start, d->frame.start_size);
    if (stated < ZSTD_CONTENTSIZE_ERROR && stated != d->frame.text_size)
        d->fault = "a frame is not as long as its header says";
    d->frame = (wf_zstd_frame){0};
}

static wf_error *step_zstd(wf_decompressor *d, const wf_raw_input *raw, char *bytes, size_t room,
                           size_t *size) {
    if (!d->in_frame && d->begin == d->end)
        return NULL;
    ZSTD_inBuffer in = {d->held.data, d->end, d->begin};
    ZSTD_outBuffer out = {bytes, room, 0};
    size_t status = ZSTD_decompressStream(d->zstd, &out, &in);
    note_progress(d, in.pos - d->begin, out.pos);
    *size = out.pos;
    d->in_frame = status != 0;
    if (!d->in_frame)
        end_frame(d);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        return lack_window(raw);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        return wf_fail(WF_BAD_DATA,
                       "%s: the zstd data needs a window above the limit of %d MiB; compress it "
                       "with --long=%d or less, or pipe it through zstd -d --long=31",
                       wf_input_name(raw->path), MOST_WINDOW_MIB, WF_MOST_ZSTD_WINDOW_LOG);
    if (ZSTD_isError(status))
        d->fault = ZSTD_getErrorName(status);
    return NULL;
}

// ---- Telling them apart

typedef struct {
    const char *start; // "?" stands for any byte
    wf_compression compression;
    const char *refusal;
} signature;

static const signature signatures[] = {
    {"\x1F\x8B", WF_GZIP, NULL},
    {"\x28\xB5\x2F\xFD", WF_ZSTD, NULL},
    {"?\x2A\x4D\x18", WF_ZSTD, NULL}, // a skippable frame
    {"\xFD\x37zXZ", .refusal = "is compressed with xz; unpack it, or pipe it through xzcat"},
    {"BZh?1AY&SY", .refusal = "is compressed with bzip2; unpack it, or pipe it through bzcat"},
    {"\x04\x22\x4D\x18", .refusal = "is compressed with lz4; unpack it, or pipe it through lz4cat"},
    {"PK\x03\x04", .refusal = "is a zip archive or a workbook; unpack it, or export it as CSV"},
    {"\xD0\xCF\x11\xE0", .refusal = "is an Excel workbook or the like; export it as CSV"},
    {"PAR1\x15", .refusal = "is in Parquet format; export it as CSV"},
};

// The first signature that the held bytes have, or might have once more of them arrive.
static const signature *find_signature(const wf_decompressor *d) {
    const char *held = d->held.data;
    for (size_t i = 0; i < WF_COUNT(signatures); i++) {
        const char *start = signatures[i].start;
        size_t at = 0;
        while (start[at] && at < d->end && (start[at] == '?' || start[at] == held[at]))
            at++;
        if (!start[at] || (at == d->end && !d->raw_ended))
            return &signatures[i];
    }
    return NULL;
}

static wf_error *find_compression(wf_decompressor *d, wf_raw_input *raw) {
    WF_TRY(wf_buffer_reserve(&d->held, HELD_BYTES, 1));
    const signature *found = NULL;
    while ((found = find_signature(d)) && d->end < strlen(found->start))
        WF_TRY(hold_more(d, raw, SIGNATURE_BYTES - d->end));
    if (found && found->refusal)
        return wf_fail(WF_BAD_DATA, "%s: the file %s", wf_input_name(raw->path), found->refusal);
    if (found)
        WF_TRY(found->compression == WF_GZIP ? start_gzip(d, raw) : start_zstd(d, raw));
    d->compression = found ? found->compression : WF_UNCOMPRESSED;
    return NULL;
}

// ---- Reading

static wf_error *read_uncompressed(wf_decompressor *d, wf_raw_input *raw, char *bytes, size_t room,
                                   size_t *size) {
    if (d->begin == d->end && !d->raw_ended)
        return wf_raw_input_read(raw, bytes, room, size);
    *size = WF_MIN(room, d->end - d->begin);
    memcpy(bytes, (char *)d->held.data + d->begin, *size);
    d->begin += *size;
    return NULL;
}

static wf_error *read_compressed(wf_decompressor *d, wf_raw_input *raw, char *bytes, size_t room,
                                 size_t *size) {
    const char *name = wf_input_name(raw->path);
    const char *kind = d->compression == WF_GZIP ? "gzip" : "zstd";
    while (!d->fault) {
        WF_TRY((d->compression == WF_GZIP ? step_gzip : step_zstd)(d, raw, bytes, room, size));
        if (*size)
            return NULL;
        if (d->fault || d->begin < d->end)
            continue;
        if (d->raw_ended && d->in_frame)
            return wf_fail(WF_BAD_DATA, "%s: the %s data ends too soon: the file is truncated",
                           name, kind);
        if (d->raw_ended)
            return NULL;
        d->begin = d->end = 0;
        WF_TRY(hold_more(d, raw, HELD_BYTES));
    }
    return wf_fail(WF_BAD_DATA, "%s: the %s data is corrupt (%s)", name, kind, d->fault);
}

wf_error *wf_decompressor_read(wf_decompressor *decompressor, wf_raw_input *raw, char *bytes,
                               size_t room, size_t *size) {
    *size = 0;
    if (decompressor->compression == WF_COMPRESSION_UNKNOWN)
        WF_TRY(find_compression(decompressor, raw));
    if (decompressor->compression == WF_UNCOMPRESSED)
        return read_uncompressed(decompressor, raw, bytes, room, size);
    return read_compressed(decompressor, raw, bytes, room, size);
}

void wf_decompressor_reset(wf_decompressor *decompressor) {
    *decompressor = (wf_decompressor){
        .held = decompressor->held, .gzip = decompressor->gzip, .zstd = decompressor->zstd};
}

void wf_decompressor_free(wf_decompressor *decompressor) {
    if (decompressor->gzip)
        inflateEnd(decompressor->gzip);
    wf_free(decompressor->gzip);
    ZSTD_freeDCtx(decompressor->zstd);
    wf_buffer_free(&decompressor->held);
    *decompressor = (wf_decompressor){0};
}
