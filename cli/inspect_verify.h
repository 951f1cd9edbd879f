// weft inspect --verify
#ifndef CLI_INSPECT_VERIFY_H
#define CLI_INSPECT_VERIFY_H

#include "cli/job.h"

// Checks the model and each that is kept within it, and fails if any is damaged.
status inspect_verify(const options *given, output *out);

#endif
