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

#define FAILURE(...) (message_print(__VA_ARGS__), STATUS_FAILED)
#define MISUSE(...) (message_print(__VA_ARGS__), STATUS_USAGE)
#define OUT_OF_MEMORY() FAILURE("out of memory")

// Prints and frees the library's error, if there is one.
static inline status checked(weft_error *error) {
    if (!error)
        return STATUS_DONE;
    message_print("%s", weft_error_message(error));
    weft_error_free(error);
    return STATUS_FAILED;
}

// Finds which of the names offered a mistyped word meant. Start with {.typed = word}.
typedef struct {
    const char *typed;
    size_t slip;   // of the best name so far
    char hint[96]; // `; did you mean "name"?`, or empty
} guess;

void guess_offer(guess *self, const char *name);

#endif
