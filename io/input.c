#include "io/input.h"

#include <string.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/utf8.h"

wf_error *wf_input_open(wf_input *input, const char *path, const wf_input_options *options) {
    wf_input_close(input);
    input->decoder = (wf_decoder){
        .stated = options->encoding,
        .remedy = "save all of it as UTF-8, or set \"encoding\" to \"utf-8\" or \"latin-1\""};
    return wf_raw_input_open(&input->raw, path, options->pipe_command, options->interrupt);
}

// Reads straight into the caller's memory, and holds back only what has to be converted.
static wf_error *read_in_place(wf_input *input, char *bytes, size_t room, size_t *size) {
    size_t got = 0;
    WF_TRY(wf_decompressor_read(&input->decompressor, &input->raw, bytes, room, &got));
    *size = wf_decoder_pass(&input->decoder, bytes, got);
    WF_TRY(wf_buffer_reserve(&input->held, room + WF_MOST_CHARACTER_BYTES, 1));
    memcpy(input->held.data, bytes + *size, got - *size);
    input->undecoded = (wf_encoded){input->held.data, got - *size, got == 0};
    return NULL;
}

// Reads on after the few bytes that are held, which could not be decoded by themselves.
static wf_error *hold_more(wf_input *input) {
    char *held = input->held.data;
    size_t kept = input->undecoded.size;
    size_t got = 0;
    input->undecoded.bytes = memmove(held, input->undecoded.bytes, kept);
    WF_TRY(wf_decompressor_read(&input->decompressor, &input->raw, held + kept,
                                input->held.capacity - kept, &got));
    input->undecoded = (wf_encoded){held, kept + got, got == 0};
    return NULL;
}

static wf_error *convert_held(wf_input *input, char *bytes, size_t room, size_t *size) {
    wf_error *error = wf_decoder_convert(&input->decoder, &input->undecoded, bytes, room, size);
    input->undecodable = error != NULL;
    if (error || *size || input->undecoded.last)
        return error;
    return hold_more(input);
}

wf_error *wf_input_read(wf_input *input, char *bytes, size_t room, size_t *size) {
    *size = 0;
    while (*size == 0 && (input->undecoded.size || !input->undecoded.last))
        WF_TRY((input->undecoded.size ? convert_held : read_in_place)(input, bytes, room, size));
    input->text_size += (int64_t)*size;
    return NULL;
}

// Starts the decoder afresh, with any byte-order mark, which overrules the stated encoding.
static wf_error *restart_decoder(wf_input *input) {
    char start[2 * WF_MOST_CHARACTER_BYTES];
    char decoded[sizeof start];
    size_t size = 0;
    WF_TRY(wf_raw_input_narrow(&input->raw, 0, sizeof start));
    WF_TRY(wf_raw_input_read(&input->raw, start, sizeof start, &size));
    wf_encoded mark = {start, wf_utf8_bom(start, size), true};
    return wf_decoder_convert(&input->decoder, &mark, decoded, sizeof decoded, &size);
}

wf_error *wf_input_narrow(wf_input *input, int64_t begin, int64_t end) {
    input->decoder = (wf_decoder){.stated = input->decoder.stated, .remedy = input->decoder.remedy};
    if (begin > 0)
        WF_TRY(restart_decoder(input));
    wf_decompressor_reset(&input->decompressor);
    input->decompressor.compression = WF_UNCOMPRESSED;
    input->undecoded = (wf_encoded){0};
    input->text_size = 0;
    return wf_raw_input_narrow(&input->raw, begin, end);
}

int64_t wf_input_position(const wf_input *input, size_t unused) {
    size_t held = input->decompressor.end - input->decompressor.begin;
    int64_t used = input->raw.position - (input->raw.command_text ? 0 : (int64_t)held);
    int64_t made = input->text_size + (int64_t)input->undecoded.size;
    double ahead = (double)(unused + input->undecoded.size);
    return made ? used - (int64_t)(ahead * ((double)used / (double)made)) : used;
}

bool wf_input_tell_guess(const wf_input *input, wf_text *notices) {
    if (input->decoder.evidence)
        wf_text_format(notices,
                       "%s: the byte 0x%02X is not UTF-8, so the file is read as Latin-1 "
                       "(Windows-1252); set \"encoding\" to settle it\n",
                       wf_input_name(input->raw.path), input->decoder.evidence);
    return input->decoder.evidence != 0;
}

void wf_input_close(wf_input *input) {
    wf_raw_input_close(&input->raw);
    wf_decompressor_reset(&input->decompressor);
    *input = (wf_input){.decompressor = input->decompressor, .held = input->held};
}

void wf_input_free(wf_input *input) {
    wf_input_close(input);
    wf_decompressor_free(&input->decompressor);
    wf_buffer_free(&input->held);
}

// The length of the line that a piece of text leaves open, or more than the limit if it ends one
// that was. Pieces are far shorter than the limit.
static size_t extend_line(size_t length, const char *piece, size_t size) {
    size_t first = 0, last = size;
    while (first < size && piece[first] != '\n' && piece[first] != '\r')
        first++;
    if (first == size || length + first > WF_MOST_RECORD_BYTES)
        return length + first;
    while (piece[last - 1] != '\n' && piece[last - 1] != '\r')
        last--;
    return size - last;
}

static wf_error *decompress_all(wf_input *input, size_t most_bytes, wf_text *all) {
    const char *name = wf_input_name(input->raw.path);
    char piece[16 << 10];
    for (size_t size = 1, line = 0; size && !all->error;) {
        WF_TRY(wf_decompressor_read(&input->decompressor, &input->raw, piece, sizeof piece, &size));
        if (size > most_bytes - all->size)
            return wf_file_too_large(name, most_bytes);
        line = extend_line(line, piece, size);
        if (line > WF_MOST_RECORD_BYTES)
            return wf_fail(WF_BAD_DATA, "%s:%zu: the line is longer than the limit of %d MiB", name,
                           wf_count_line_breaks(all->bytes, all->size) + 1, WF_MOST_RECORD_MIB);
        wf_text_append_bytes(all, piece, size);
    }
    return NULL;
}

static wf_error *read_undecoded(const char *path, size_t most_bytes, char **bytes, size_t *size) {
    wf_input input = {0};
    wf_text all = {0};
    WF_TRY(wf_input_open(&input, path, &(wf_input_options){0}));
    wf_error *error = decompress_all(&input, most_bytes, &all);
    wf_input_free(&input);
    *size = all.size;
    if (!error)
        return wf_error_wrap(wf_text_finish(&all, bytes), "%s", wf_input_name(path));
    wf_text_free(&all);
    return error;
}

wf_error *wf_input_read_whole(const char *path, size_t most_bytes, char **text, size_t *size) {
    WF_TRY(read_undecoded(path, most_bytes, text, size));
    wf_error *error = wf_decode_file_text(wf_input_name(path), text, size);
    const char *nul = error ? NULL : memchr(*text, '\0', *size);
    if (nul)
        error =
            wf_fail(WF_BAD_DATA, "%s:%zu: there is a NUL byte; save the file as UTF-8 text",
                    wf_input_name(path), wf_count_line_breaks(*text, (size_t)(nul - *text)) + 1);
    if (error) {
        wf_free(*text);
        *text = NULL;
    }
    return error;
}
