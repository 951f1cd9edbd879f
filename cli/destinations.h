// Keeps the files that flags write apart from a run's inputs, from models, and from each other.
#ifndef CLI_DESTINATIONS_H
#define CLI_DESTINATIONS_H

#include "cli/options.h"

// Checks them against all that the command line names.
status destinations_check(const options *given);
// Checks them against the files that the graph names.
status destinations_check_graph(const options *given, const weft_graph *graph);

#endif
