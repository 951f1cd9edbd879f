// --trace, for every verb.
#ifndef CLI_TRACE_H
#define CLI_TRACE_H

#include "cli/job.h"

// Refuses a file that would spoil an input, a model or another output.
status trace_check_flags(const options *given);

// Does `work` while the job's session is traced. A failure to write is reported after it.
status trace_work(job *self, status (*work)(job *self));

#endif
