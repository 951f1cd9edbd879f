// SIGINT and SIGTERM as a request to stop in good order. A second one ends the process at once.
#ifndef CLI_STOP_H
#define CLI_STOP_H

#include "weft.h"

// From now on the first signal cancels `context`. Pass NULL before freeing that.
void stop_watch(weft_context *context);

// The number of the one that has come, or 0.
int stop_signal(void);
// Has the functions here go by this number, on which the ranks agree, whatever comes to this one.
void stop_adopt(int number);

// "SIGINT" or "SIGTERM" once one has come, and NULL until then.
const char *stop_signal_name(void);

// If one has come, ends the process by it, so that a shell stops its script too.
void stop_pass_on(void);

#endif
