// What `weft inspect MODEL` lists: the state with its sizes, and the feeds.
#ifndef CLI_INSPECT_SUMMARY_H
#define CLI_INSPECT_SUMMARY_H

#include "cli/job.h"

status inspect_summary(job *self);

#endif
