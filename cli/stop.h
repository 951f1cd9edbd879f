// SIGINT and SIGTERM as a request to stop in good order. A second one ends the process at once.
#ifndef CLI_STOP_H
#define CLI_STOP_H

#include "weft.h"

// From now on the first signal cancels `context`. Pass NULL before freeing that.
void stop_watch(weft_context *context);

// "SIGINT" or "SIGTERM" once one has come, and NULL until then.
const char *stop_signal_name(void);

// If one has come, ends the process by it, so that a shell stops its script too.
void stop_pass_on(void);

#endif
