// Showing a profile's JSON, as --json and --html ask.
#ifndef CLI_PROFILE_SHOW_H
#define CLI_PROFILE_SHOW_H

#include "cli/options.h"

status profile_show(const options *given, const char *json, output *out);
// --show and --compare, whose operands are saved profiles.
status profile_show_saved(const options *given, output *out);

#endif
