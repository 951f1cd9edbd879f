// A fault that passes is an I/O error in any call. One that lasts is a full disk, on which files
// can still be read and removed.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/faults/inject.h"

static bool stammers, was_interrupted;

static char *journal, *journal_end;

void faults_keep_journal(char *letters, size_t size) {
    journal = letters;
    journal_end = letters ? letters + size - 1 : NULL;
}

static int note_if_done(int result, char letter) {
    if (result == 0 && journal != journal_end)
        *journal++ = letter;
    return result;
}

static bool fails(bool needs_room) {
    if (!fault_strikes(FILE_FAULT) || (fault_lasts() && !needs_room))
        return false;
    errno = fault_lasts() ? ENOSPC : EIO;
    return true;
}

static bool is_folder(int file) {
    struct stat status;
    return fstat(file, &status) == 0 && S_ISDIR(status.st_mode);
}

void faults_stammer(bool on) {
    stammers = on;
}

int64_t faults_count_descriptors(void) {
    enum { MOST_IN_USE = 32 };
    int64_t count = 0;
    for (int descriptor = 0; descriptor < MOST_IN_USE; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

WRAPPED(int, openat, (int folder, const char *name, int flags, mode_t mode)) {
    return fails(flags & O_CREAT) ? -1 : real_openat(folder, name, flags, mode);
}

WRAPPED(int, open, (const char *path, int flags, mode_t mode)) {
    return fails(flags & O_CREAT) ? -1 : real_open(path, flags, mode);
}

WRAPPED(DIR *, opendir, (const char *path)) {
    return fails(false) ? NULL : real_opendir(path);
}

WRAPPED(int, access, (const char *path, int mode)) {
    return fails(false) ? -1 : real_access(path, mode);
}

WRAPPED(int, mkdir, (const char *path, mode_t mode)) {
    return fails(true) ? -1 : real_mkdir(path, mode);
}

WRAPPED(int, linkat, (int from, const char *old_name, int to, const char *name, int flags)) {
    return fails(true) ? -1 : real_linkat(from, old_name, to, name, flags);
}

WRAPPED(int, renameat, (int from, const char *old_name, int to, const char *name)) {
    char letter = strcmp(name, "manifest.json") == 0 ? 'M' : 'r';
    return fails(true) ? -1 : note_if_done(real_renameat(from, old_name, to, name), letter);
}

WRAPPED(int, unlinkat, (int folder, const char *name, int flags)) {
    return fails(false) ? -1 : note_if_done(real_unlinkat(folder, name, flags), 'u');
}

WRAPPED(ssize_t, write, (int file, const void *bytes, size_t size)) {
    if (stammers) {
        was_interrupted = !was_interrupted;
        errno = EINTR;
        return was_interrupted ? -1 : real_write(file, bytes, size - size / 2);
    }
    if (!fails(true))
        return real_write(file, bytes, size);
    int cause = errno;
    (void)real_write(file, bytes, size / 2);
    errno = cause;
    return -1;
}

// No test here cuts the power, so none need wait for the disk.
WRAPPED(int, fsync, (int file)) {
    return fails(!is_folder(file)) ? -1 : note_if_done(0, is_folder(file) ? 'F' : 's');
}

// Linux frees the descriptor even if it then reports a failed write.
WRAPPED(int, close, (int file)) {
    bool is_failing = fails(!is_folder(file));
    return real_close(file) != 0 || is_failing ? -1 : 0;
}
