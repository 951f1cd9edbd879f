// The text of a file, a pipe or standard input ("-"): put through the user's command if there is
// one, decompressed, and decoded to UTF-8 without a byte-order mark.
#ifndef WF_IO_INPUT_H
#define WF_IO_INPUT_H

#include "base/encoding.h"
#include "base/text.h"
#include "io/decompress.h"

// What these point to outlives the input. Each may be left zero.
typedef struct {
    const wf_interrupt *interrupt;
    const char *pipe_command;
    wf_encoding encoding;
} wf_input_options;

// A zeroed struct is closed. One input can open file after file, and keeps its memory.
typedef struct {
    wf_raw_input raw;
    wf_decompressor decompressor;
    wf_decoder decoder;
    wf_buffer held;
    wf_encoded undecoded; // in `held`
    int64_t text_size;    // bytes given out
    bool undecodable;     // a read failed for the next character, whose line the caller must name
} wf_input;

// Does not wait for a pipe's writer. `path` outlives the input.
wf_error *wf_input_open(wf_input *input, const char *path, const wf_input_options *options);
// Waits only for the first character, and `room` must hold any one. `*size` is 0 at the end.
wf_error *wf_input_read(wf_input *input, char *bytes, size_t room, size_t *size);

// Drops what has been read of a regular file that is neither compressed nor UTF-16, and goes on
// with its bytes from `begin` to `end`, which are starts of characters.
wf_error *wf_input_narrow(wf_input *input, int64_t begin, int64_t end);

// How many of the file's own bytes lie before the last `unused` bytes of the text read so far: an
// estimate, unless the two are the same.
int64_t wf_input_position(const wf_input *input, size_t unused);

// Appends a line, and returns true, if the text so far has been taken for Latin-1 by a guess.
bool wf_input_tell_guess(const wf_input *input, wf_text *notices);

void wf_input_close(wf_input *input);
// Closes it too.
void wf_input_free(wf_input *input);

// Reads all the text of a file that decompresses to at most `most_bytes`. It is terminated, and is
// for wf_free.
wf_error *wf_input_read_whole(const char *path, size_t most_bytes, char **text, size_t *size);

#endif
