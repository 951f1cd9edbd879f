#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"

wf_error *wf_interrupt_create(wf_interrupt *interrupt) {
    atomic_init(&interrupt->raised, false);
    return pipe2(interrupt->pipe, O_CLOEXEC) ? wf_fail_errno(errno, "cannot make a pipe") : NULL;
}

void wf_interrupt_raise(wf_interrupt *interrupt) {
    // With its writing end closed, the pipe wakes every poll from now on.
    if (!atomic_exchange(&interrupt->raised, true))
        close(interrupt->pipe[1]);
}

void wf_interrupt_destroy(wf_interrupt *interrupt) {
    wf_interrupt_raise(interrupt);
    close(interrupt->pipe[0]);
}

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

wf_error *wf_input_open(wf_input *input, const char *path, wf_interrupt *interrupt) {
    wf_input_facts facts = {0};
    WF_TRY(wf_input_probe(path, &facts));
    int descriptor = is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                             : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return wf_fail_errno(errno, "cannot open %s", wf_input_name(path));
    *input = (wf_input){path, descriptor, interrupt, facts, 0};
    return NULL;
}

// Whether a read would now return at once. If not, errno says why.
static bool wait_for_bytes(const wf_input *input) {
    struct pollfd watched[] = {{.fd = input->descriptor, .events = POLLIN},
                               {.fd = input->interrupt->pipe[0], .events = POLLIN}};
    if (poll(watched, WF_COUNT(watched), -1) < 0)
        return false;
    errno = EINTR;
    return watched[0].revents != 0;
}

wf_error *wf_input_read(wf_input *input, char *bytes, size_t room, size_t *size) {
    while (!atomic_load(&input->interrupt->raised)) {
        bool ready = !input->facts.streams || wait_for_bytes(input);
        ssize_t got = ready ? read(input->descriptor, bytes, room) : -1;
        if (got >= 0) {
            input->position += got;
            *size = (size_t)got;
            return NULL;
        }
        if (errno != EINTR && errno != EAGAIN)
            return wf_fail_errno(errno, "cannot read %s", wf_input_name(input->path));
    }
    return wf_fail(WF_IO_FAILED, "reading %s was interrupted", wf_input_name(input->path));
}

void wf_input_close(wf_input *input) {
    if (input->path)
        close(input->descriptor);
    *input = (wf_input){0};
}

wf_error *wf_input_check_text(const char *bytes, size_t size) {
    static const struct {
        const char *start, *cause;
    } known[] = {
        {"\xFF\xFE", "is UTF-16 or UTF-32 text; save it as UTF-8"},
        {"\xFE\xFF", "is UTF-16 text; save it as UTF-8"},
        {"\x1F\x8B", "is compressed with gzip; unpack it, or pipe it through zcat"},
        {"\x28\xB5\x2F\xFD", "is compressed with zstd; unpack it, or pipe it through zstdcat"},
        {"\xFD\x37zXZ", "is compressed with xz; unpack it, or pipe it through xzcat"},
        {"PK\x03\x04", "is a zip archive or a workbook; unpack it, or export it as CSV"},
        {"PAR1\x15", "is in Parquet format; export it as CSV"},
    };
    for (size_t i = 0; i < WF_COUNT(known); i++) {
        size_t length = strlen(known[i].start);
        if (size >= length && memcmp(bytes, known[i].start, length) == 0)
            return wf_fail(WF_BAD_DATA, "the file %s", known[i].cause);
    }
    if (size && memchr(bytes, '\0', size))
        return wf_fail(WF_BAD_DATA, "the file has NUL bytes: it is binary, or UTF-16 text that "
                                    "must be saved as UTF-8");
    return NULL;
}
