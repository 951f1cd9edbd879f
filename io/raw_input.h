// The bytes of a file, a pipe or standard input ("-"), as they are or as a command prints them.
#ifndef WF_IO_RAW_INPUT_H
#define WF_IO_RAW_INPUT_H

#include <stdint.h>

#include "io/command.h"
#include "io/interrupt.h"

typedef struct {
    bool streams;     // it can be read only once, and a read may wait for its writer
    int64_t size;     // if it does not stream
    uint64_t version; // changes when the file does
} wf_input_facts;

// Checks that `path` can be read, without opening it: that would disturb a pipe's writer.
wf_error *wf_input_probe(const char *path, wf_input_facts *facts);

// What messages call `path`.
const char *wf_input_name(const char *path);

// A zeroed struct is closed.
typedef struct {
    const char *path; // NULL while closed
    const char *command_text;
    const wf_interrupt *interrupt;
    wf_input_facts facts;
    int descriptor;
    wf_command command;
    int64_t position; // the file's bytes that have been read, here or by the command
    int64_t limit;    // to those
} wf_raw_input;

// Does not wait for a pipe's writer. The arguments outlive the input; the last two may be NULL.
wf_error *wf_raw_input_open(wf_raw_input *raw, const char *path, const char *command,
                            const wf_interrupt *interrupt);
// Waits only for the first byte. `*size` is 0 at the end, which a failed command never reaches.
wf_error *wf_raw_input_read(wf_raw_input *raw, char *bytes, size_t room, size_t *size);
// From now on a regular file is only its bytes from `begin` to `end`, with a position from 0.
wf_error *wf_raw_input_narrow(wf_raw_input *raw, int64_t begin, int64_t end);
void wf_raw_input_close(wf_raw_input *raw);

#endif
