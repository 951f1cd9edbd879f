// A shell command that filters one file.
#ifndef WF_IO_COMMAND_H
#define WF_IO_COMMAND_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

// A zeroed struct has not started.
typedef struct {
    bool started;
    pid_t process; // 0 once it has been reaped
    int output;    // the descriptor that its standard output is read from
} wf_command;

// Runs `text` with the descriptor `file` as its standard input, and `path` as $1.
wf_error *wf_command_start(wf_command *command, const char *text, int file, const char *path);

// Reaps the command if it has exited, and fails if it did. Does not wait.
wf_error *wf_command_reap(wf_command *command);

// Kills and reaps the command, with whatever it started, if it still runs.
void wf_command_close(wf_command *command);

#endif
