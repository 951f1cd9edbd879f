// The rows that `weft inspect MODEL TABLE` shows.
#ifndef CLI_INSPECT_ROWS_H
#define CLI_INSPECT_ROWS_H

#include "cli/job.h"

// Those of --id and --token, or else the table's first.
status inspect_rows(const job *self, const char *table);

#endif
