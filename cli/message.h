// Messages on standard error, and the exit statuses that go with them.
#ifndef CLI_MESSAGE_H
#define CLI_MESSAGE_H

#include <stddef.h>

#include "weft.h"

#define CLI_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

typedef enum { STATUS_DONE, STATUS_FAILED, STATUS_USAGE } status;

// Returns from the caller unless `call` is done.
#define TRY(call)                                                                                  \
    do {                                                                                           \
        status outcome_ = (call);                                                                  \
        if (outcome_ != STATUS_DONE)                                                               \
            return outcome_;                                                                       \
    } while (0)

// Prints "weft: " and one line, in which control characters cannot reach the terminal.
void message_print(const char *format, ...) CLI_PRINTF(1);
// The same for why the command fails.
void message_fail(const char *format, ...) CLI_PRINTF(1);
// Prints a line or part of one, as safely, for what every rank would say alike. Only the first
// does.
void message_tell(const char *format, ...) CLI_PRINTF(1);
// Likewise replaces the terminal's last line.
void message_redraw(const char *line);

// From now on later ranks' messages name them, and the first failure is held instead of printed.
void message_speak_for_rank(size_t rank);
const char *message_held_failure(void);

#define FAILURE(...) (message_fail(__VA_ARGS__), STATUS_FAILED)
#define MISUSE(...) (message_fail(__VA_ARGS__), STATUS_USAGE)
#define OUT_OF_MEMORY() FAILURE("out of memory")

// Prints and frees the library's error, if there is one.
static inline status checked(weft_error *error) {
    if (!error)
        return STATUS_DONE;
    message_fail("%s", weft_error_message(error));
    weft_error_free(error);
    return STATUS_FAILED;
}

#endif
