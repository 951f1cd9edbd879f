#include "io/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

// Like posix_spawn, the three functions below return an error number.

// The library's threads block every signal, and its host may ignore some. A session of its own lets
// a whole pipeline be killed, and makes a prompt on the terminal fail where it would hang.
static int set_attributes(posix_spawnattr_t *attributes) {
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    int failure = posix_spawnattr_setsigmask(attributes, &none);
    if (!failure)
        failure = posix_spawnattr_setsigdefault(attributes, &all);
    short flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID;
    return failure ? failure : posix_spawnattr_setflags(attributes, flags);
}

static int spawn_with(pid_t *process, const char *const *arguments,
                      const posix_spawn_file_actions_t *actions) {
    posix_spawnattr_t attributes;
    int failure = posix_spawnattr_init(&attributes);
    if (failure)
        return failure;
    failure = set_attributes(&attributes);
    if (!failure)
        failure = posix_spawn(process, "/bin/sh", actions, &attributes, (char *const *)arguments,
                              environ);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static int spawn(pid_t *process, const char *const *arguments, int input, int output) {
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure)
        return failure;
    failure = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (!failure)
        failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
#if __GLIBC__ == 2 && __GLIBC_MINOR__ >= 34
    // Otherwise the command would hold the host's sockets and pipes open for as long as it runs.
    if (!failure)
        failure = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif
    if (!failure)
        failure = spawn_with(process, arguments, &actions);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static wf_error *start_shell(wf_command *command, const char *const *arguments, int file) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return wf_fail_errno(errno, "cannot make a pipe for the command");
    pid_t process = 0;
    int failure = spawn(&process, arguments, file, ends[1]);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        return wf_fail_errno(failure, "cannot start the command");
    }
    *command = (wf_command){true, process, ends[0]};
    return NULL;
}

wf_error *wf_command_start(wf_command *command, const char *text, int file, const char *path) {
    wf_text spelling = {0};
    char *operand = NULL;
    // No program takes "./-name" for an option.
    wf_text_format(&spelling, "%s%s", path[0] == '-' && path[1] ? "./" : "", path);
    WF_TRY(wf_text_finish(&spelling, &operand));
    const char *const arguments[] = {"sh", "-c", "--", text, "sh", operand, NULL};
    wf_error *error = start_shell(command, arguments, file);
    wf_free(operand);
    return error;
}

wf_error *wf_command_reap(wf_command *command) {
    int status = 0;
    pid_t reaped = command->process ? waitpid(command->process, &status, WNOHANG) : 0;
    if (reaped == 0)
        return NULL;
    command->process = 0;
    if (reaped < 0)
        return wf_fail_errno(errno, "cannot learn how the command ended (is SIGCHLD ignored?)");
    if (WIFSIGNALED(status))
        return wf_fail(WF_IO_FAILED, "the command was killed by signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status))
        return wf_fail(WF_IO_FAILED, "the command failed with status %d", WEXITSTATUS(status));
    return NULL;
}

void wf_command_close(wf_command *command) {
    if (command->process) {
        kill(-command->process, SIGKILL);
        while (waitpid(command->process, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    if (command->started)
        close(command->output);
    *command = (wf_command){0};
}
