// Turning text into UTF-8, piece by piece. The result does not depend on where the pieces are cut.
#ifndef WF_BASE_ENCODING_H
#define WF_BASE_ENCODING_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

// Latin-1 is read as Windows-1252, which has printable characters in place of its unused controls.
typedef enum {
    WF_ENCODING_AUTO,
    WF_ENCODING_UTF8, // not checked
    WF_ENCODING_UTF16,
    WF_ENCODING_UTF16_LE,
    WF_ENCODING_UTF16_BE,
    WF_ENCODING_LATIN1,
    WF_ENCODING_WINDOWS_1252,
} wf_encoding;

// In the enum's order, ending with NULL.
extern const char *const wf_encoding_names[];

// The most bytes that a character takes, in any of the encodings.
enum { WF_MOST_CHARACTER_BYTES = 4 };

// Start with {.stated, .remedy}. A byte-order mark overrules `stated`, and is dropped.
typedef struct {
    wf_encoding stated;
    const char *remedy;     // ends the message about a text that mixes encodings
    bool started;           // the first bytes have been looked at
    wf_encoding found;      // WF_ENCODING_AUTO while all has been ASCII
    unsigned char evidence; // the byte for which Latin-1 was guessed, or 0
} wf_decoder;

// Bytes yet to be decoded.
typedef struct {
    const char *bytes;
    size_t size;
    bool last; // nothing follows them
} wf_encoded;

// Decodes as much as `room`, at least WF_MOST_CHARACTER_BYTES, allows. `*size` is 0 if more input
// is needed, or at the end. Fails only once everything before the fault has been given out.
wf_error *wf_decoder_convert(wf_decoder *decoder, wf_encoded *input, char *out, size_t room,
                             size_t *size);

// How many of the next bytes are their own decoding, and so need not go through a conversion.
size_t wf_decoder_pass(wf_decoder *decoder, const char *bytes, size_t size);

// Replaces a file's terminated text, which is for wf_free even after a failure, by its decoding.
wf_error *wf_decode_file_text(const char *name, char **text, size_t *size);

// How many lines end in `text`, whether with LF, CRLF or CR.
size_t wf_count_line_breaks(const char *text, size_t size);

#endif
