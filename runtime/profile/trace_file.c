#include "runtime/profile/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

wf_error *wf_trace_file_open(const char *path, wf_trace_file *file) {
    struct stat facts;
    *file =
        (wf_trace_file){.descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
    if (file->descriptor < 0)
        return wf_fail_errno(errno, "cannot create it");
    file->is_regular = fstat(file->descriptor, &facts) == 0 && S_ISREG(facts.st_mode);
    return NULL;
}

static wf_error *write_over_ending(const wf_trace_file *file, const char *bytes, size_t size) {
    if (lseek(file->descriptor, file->size, SEEK_SET) < 0)
        return wf_fail_errno(errno, "cannot write");
    return wf_file_write(file->descriptor, bytes, size);
}

// The old ending takes no more room than it had, so this works on a full disk too.
static void restore_ending(const wf_trace_file *file) {
    size_t size = strlen(file->ending.text);
    if (ftruncate(file->descriptor, file->size + (off_t)size) == 0)
        wf_error_free(write_over_ending(file, file->ending.text, size));
}

// A signal that ends the process would cut a write short, so signals wait for it.
static wf_error *write_or_restore(const wf_trace_file *file, const wf_text *text) {
    sigset_t all;
    sigset_t callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    wf_error *error = write_over_ending(file, text->bytes, text->size);
    if (error)
        restore_ending(file);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return error;
}

// A reader that has left is an error, where its signal would end the process.
static wf_error *write_to_pipe(const wf_trace_file *file, const char *bytes, size_t size) {
    sigset_t broken;
    sigset_t callers;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken, &callers);
    wf_error *error = wf_file_write(file->descriptor, bytes, size);
    if (error && !sigismember(&callers, SIGPIPE))
        (void)sigtimedwait(&broken, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return error;
}

wf_error *wf_trace_file_append(wf_trace_file *file, wf_text *chunk, wf_phrase ending) {
    size_t size = chunk->size;
    wf_text_append(chunk, file->is_regular ? ending.text : "");
    if (chunk->error)
        return wf_error_copy(chunk->error);
    WF_TRY(file->is_regular ? write_or_restore(file, chunk)
                            : write_to_pipe(file, chunk->bytes, size));
    chunk->size = 0;
    file->size += (off_t)size;
    file->ending = ending;
    return NULL;
}

wf_error *wf_trace_file_close(wf_trace_file *file) {
    const char *ending = file->ending.text;
    wf_error *error = file->is_regular ? NULL : write_to_pipe(file, ending, strlen(ending));
    if (close(file->descriptor) != 0 && !error)
        return wf_fail_errno(errno, "cannot write");
    return error;
}
