// --distributed: this process as one rank of an MPI job. Until ranks_join it is rank 0 of 1.
//
// Rank 0 alone shows results and progress, and looks at files where a decision hangs on them. A
// rank that fails just returns up to ranks_conclude, from where the others learn why.
#ifndef CLI_RANKS_H
#define CLI_RANKS_H

#include "cli/output.h"

// From here on `out` drops what ranks other than the first write.
status ranks_join(output *out);
// Takes this rank's outcome. If any rank has failed all do, and rank 0 prints the cause.
status ranks_conclude(status outcome, output *out);
// Comes after all printing, since mpirun kills the other ranks once one has exited with a failure.
void ranks_leave(void);

// NULL for a process on its own.
weft_group *ranks_group(void);
bool ranks_is_first(void);

// These are for every rank to call.

// Sets `*answer` to what `question` says of `path` on rank 0.
status ranks_ask_first(bool (*question)(const char *path), const char *path, bool *answer);
// Whether `own` is true on any rank.
weft_error *ranks_ask_any(bool own, bool *answer);
// Takes a loop's error. If any rank has had a signal, all act as if they had, and can go on to
// save.
weft_error *ranks_share_signal(weft_error *error);

#endif
