// Compression and encodings. The input's first byte is the stated encoding, and the rest a file.
#include <string.h>

#include "base/utf8.h"
#include "io/input.h"
#include "tests/fuzz/target.h"

enum { MOST_ROOM = 4096, MOST_TEXT = 1 << 17 };

static wf_error *read_text(wf_encoding encoding, size_t room, wf_text *text) {
    char piece[MOST_ROOM];
    char *end_of_piece = piece + MOST_ROOM - room; // so that writing past `room` is seen
    wf_input input = {0};
    wf_error *error = wf_input_open(&input, "data", &(wf_input_options){.encoding = encoding});
    for (size_t size = 1; !error && size;) {
        error = wf_input_read(&input, end_of_piece, room, &size);
        wf_text_append_bytes(text, end_of_piece, error ? 0 : size);
        if (!error && text->size > MOST_TEXT)
            error = wf_fail(WF_NO_MEMORY, "the text is too long to read here");
    }
    wf_input_free(&input);
    return error;
}

// The text may not depend on how much is read at a time.
wf_error *fuzz_bytes(const char *name, weft_string input) {
    (void)name;
    size_t encodings = 0;
    while (wf_encoding_names[encodings])
        encodings++;
    wf_encoding encoding = (wf_encoding)fuzz_choose(&input, encodings);
    fuzz_write_file("data", input);
    wf_text large = {0};
    wf_text small = {0};
    wf_error *error = read_text(encoding, MOST_ROOM, &large);
    bool stopped = fuzz_was_stopped(error);
    wf_error *other =
        stopped ? NULL : read_text(encoding, WF_MOST_CHARACTER_BYTES + input.size % 13, &small);
    bool same = large.size == small.size &&
                (large.size == 0 || memcmp(large.bytes, small.bytes, large.size) == 0);
    if (!stopped && (!error != !other || (!error && !same)))
        fuzz_fail("large reads gave %zu bytes (%s), and small ones %zu other bytes (%s)",
                  large.size, error ? wf_error_message(error) : "no error", small.size,
                  other ? wf_error_message(other) : "no error");
    wf_text_free(&large);
    wf_text_free(&small);
    return wf_error_first(error, other);
}
