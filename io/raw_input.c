#include "io/raw_input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"

static bool is_standard_input(const char *path) {
    return strcmp(path, "-") == 0;
}

const char *wf_input_name(const char *path) {
    return is_standard_input(path) ? "standard input" : path;
}

wf_error *wf_input_probe(const char *path, wf_input_facts *facts) {
    struct stat status;
    bool standard = is_standard_input(path);
    if (standard ? fstat(STDIN_FILENO, &status) : stat(path, &status) || access(path, R_OK))
        return wf_fail_errno(errno, "cannot open %s", wf_input_name(path));
    if (S_ISDIR(status.st_mode))
        return wf_fail(WF_IO_FAILED, "%s is a folder; name the files in it", wf_input_name(path));
    const int64_t marks[] = {(int64_t)status.st_ino, status.st_size, status.st_mtim.tv_sec,
                             status.st_mtim.tv_nsec};
    *facts = (wf_input_facts){.streams = standard || !S_ISREG(status.st_mode),
                              .size = status.st_size,
                              .version = wf_hash_bytes(marks, sizeof marks, 0)};
    return NULL;
}

wf_error *wf_raw_input_open(wf_raw_input *raw, const char *path, const char *command,
                            const wf_interrupt *interrupt) {
    wf_input_facts facts = {0};
    WF_TRY(wf_input_probe(path, &facts));
    int descriptor = is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                             : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return wf_fail_errno(errno, "cannot open %s", wf_input_name(path));
    *raw = (wf_raw_input){path, command, interrupt, facts, descriptor, {0}, 0, INT64_MAX};
    return NULL;
}

static wf_error *check_interrupt(const wf_raw_input *raw) {
    if (!wf_interrupt_is_raised(raw->interrupt))
        return NULL;
    return wf_fail(WF_IO_FAILED, "reading %s was interrupted", wf_input_name(raw->path));
}

// After a call that failed: whether it is worth another try.
static wf_error *check_errno(const wf_raw_input *raw) {
    if (errno == EINTR || errno == EAGAIN)
        return check_interrupt(raw);
    return wf_fail_errno(errno, "cannot read %s", wf_input_name(raw->path));
}

static wf_error *read_some(const wf_raw_input *raw, int descriptor, char *bytes, size_t room,
                           size_t *size) {
    bool may_block = raw->facts.streams || raw->command.started;
    WF_TRY(check_interrupt(raw));
    for (;;) {
        bool ready = !may_block || wf_interrupt_wait(raw->interrupt, descriptor, -1);
        ssize_t got = ready ? read(descriptor, bytes, room) : -1;
        if (got >= 0) {
            *size = (size_t)got;
            return NULL;
        }
        WF_TRY(check_errno(raw));
    }
}

static wf_error *start_command(wf_raw_input *raw) {
    // To the command, a named pipe that has no writer yet would look empty.
    while (raw->facts.streams && !wf_interrupt_wait(raw->interrupt, raw->descriptor, -1))
        WF_TRY(check_errno(raw));
    if (!is_standard_input(raw->path) && fcntl(raw->descriptor, F_SETFL, 0))
        return wf_fail_errno(errno, "cannot read %s", raw->path);
    wf_error *error =
        wf_command_start(&raw->command, raw->command_text, raw->descriptor, raw->path);
    return wf_error_wrap(error, "%s", wf_input_name(raw->path));
}

// A command may run on after it closes its output, and a blocking wait could not be interrupted.
static wf_error *await_command(wf_raw_input *raw) {
    enum { LONGEST_PAUSE = 64 };
    for (int pause = 1;; pause = WF_MIN(2 * pause, LONGEST_PAUSE)) {
        WF_TRY(wf_error_wrap(wf_command_reap(&raw->command), "%s", wf_input_name(raw->path)));
        if (!raw->command.process)
            return NULL;
        wf_interrupt_wait(raw->interrupt, -1, pause);
        WF_TRY(check_interrupt(raw));
    }
}

static wf_error *read_command(wf_raw_input *raw, char *bytes, size_t room, size_t *size) {
    if (!raw->command.started)
        WF_TRY(start_command(raw));
    WF_TRY(read_some(raw, raw->command.output, bytes, room, size));
    // The command shares this descriptor's offset.
    if (!raw->facts.streams)
        raw->position = *size ? lseek(raw->descriptor, 0, SEEK_CUR) : raw->facts.size;
    return *size ? NULL : await_command(raw);
}

wf_error *wf_raw_input_read(wf_raw_input *raw, char *bytes, size_t room, size_t *size) {
    if (raw->command_text)
        return read_command(raw, bytes, room, size);
    room = WF_MIN(room, (size_t)(raw->limit - raw->position));
    WF_TRY(read_some(raw, raw->descriptor, bytes, room, size));
    raw->position += (int64_t)*size;
    return NULL;
}

wf_error *wf_raw_input_narrow(wf_raw_input *raw, int64_t begin, int64_t end) {
    if (lseek(raw->descriptor, begin, SEEK_SET) < 0)
        return wf_fail_errno(errno, "cannot read %s", raw->path);
    raw->position = 0;
    raw->limit = end - begin;
    return NULL;
}

void wf_raw_input_close(wf_raw_input *raw) {
    wf_command_close(&raw->command);
    if (raw->path)
        close(raw->descriptor);
    *raw = (wf_raw_input){0};
}
