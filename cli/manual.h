// The man page, written from the same tables as the help.
#ifndef CLI_MANUAL_H
#define CLI_MANUAL_H

#include "cli/verbs.h"

// `verbs` ends with NULL. `examples` are whole lines.
void manual_write(const verb *const *verbs, const char *examples, output *out);

#endif
