// The bytes of a file, a pipe or standard input ("-").
#ifndef WF_IO_INPUT_H
#define WF_IO_INPUT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

// Lets one thread end another's reads, even one that is blocked.
typedef struct {
    atomic_bool raised;
    int pipe[2];
} wf_interrupt;

wf_error *wf_interrupt_create(wf_interrupt *interrupt);
void wf_interrupt_raise(wf_interrupt *interrupt);
// Only after wf_interrupt_create succeeded.
void wf_interrupt_destroy(wf_interrupt *interrupt);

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
    int descriptor;
    wf_interrupt *interrupt;
    wf_input_facts facts;
    int64_t position; // bytes read
} wf_input;

// Does not wait for a pipe's writer. `path` and `interrupt` outlive the input.
wf_error *wf_input_open(wf_input *input, const char *path, wf_interrupt *interrupt);
// Waits only for the first byte. `*size` is 0 at the end.
wf_error *wf_input_read(wf_input *input, char *bytes, size_t room, size_t *size);
void wf_input_close(wf_input *input);

// Fails, naming what they are, if a file's first bytes show that it is not UTF-8 text.
wf_error *wf_input_check_text(const char *bytes, size_t size);

#endif
