// The linker sends the library's calls here (see --wrap in sources.am).
#include "tests/fuzz/guard.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "io/paths.h"
#include "io/raw_input.h"
#include "tests/fuzz/target.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the last argument brings its own
#define GUARDED(type, name, parameters)                                                            \
    type *real_##name parameters __asm__("__real_" #name);                                         \
    type *guarded_##name parameters __asm__("__wrap_" #name);                                      \
    type *guarded_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

// ---- Memory

// Mapped pages cost nothing until they are touched, and every table maps some.
enum { MOST_FROM_HEAP = 10 << 20, MOST_MAPPED = 64 << 20, MOST_IN_ALL = 1 << 30 };

static atomic_bool counting, refused;
static atomic_size_t asked;

static bool grants(size_t bytes, size_t most) {
    if (!counting || (bytes <= most && atomic_fetch_add(&asked, bytes) <= MOST_IN_ALL))
        return true;
    refused = true;
    errno = ENOMEM;
    return false;
}

bool guard_has_refused(void) {
    return refused;
}

GUARDED(void, malloc, (size_t bytes)) {
    return grants(bytes, MOST_FROM_HEAP) ? real_malloc(bytes) : NULL;
}

GUARDED(void, calloc, (size_t items, size_t size)) {
    return grants(items * size, MOST_FROM_HEAP) ? real_calloc(items, size) : NULL;
}

GUARDED(void, realloc, (void *memory, size_t bytes)) {
    return grants(bytes, MOST_FROM_HEAP) ? real_realloc(memory, bytes) : NULL;
}

GUARDED(void, aligned_alloc, (size_t alignment, size_t bytes)) {
    return grants(bytes, MOST_FROM_HEAP) ? real_aligned_alloc(alignment, bytes) : NULL;
}

GUARDED(void, mmap, (void *at, size_t bytes, int access, int flags, int file, off_t offset)) {
    return grants(bytes, MOST_MAPPED) ? real_mmap(at, bytes, access, flags, file, offset)
                                      : MAP_FAILED;
}

// ---- Files, commands and modules

// The scratch folder is the working folder, and holds no links.
static wf_error *check_path(const char *path) {
    bool leaves = path[0] == '/' || strstr(path, "..") || strcmp(path, "-") == 0;
    return leaves ? wf_fail(WF_IO_FAILED, "fuzz targets stay in their scratch folder") : NULL;
}

GUARDED(wf_error, wf_paths_expand, (wf_strings given, wf_arena *arena, wf_strings *files)) {
    for (size_t i = 0; i < given.count; i++)
        WF_TRY(check_path(given.items[i]));
    return real_wf_paths_expand(given, arena, files);
}

GUARDED(wf_error, wf_raw_input_open,
        (wf_raw_input * raw, const char *path, const char *command,
         const wf_interrupt *interrupt)) {
    if (command)
        fuzz_fail("an input has named a command");
    WF_TRY(check_path(path));
    return real_wf_raw_input_open(raw, path, NULL, interrupt);
}

GUARDED(wf_error, wf_module_load, (const char *name, const void **table)) {
    *table = NULL;
    return wf_fail(WF_UNAVAILABLE, "fuzz targets do not load the %s module", name);
}

// ---- Time

// Of the processor's, so that a busy machine cancels no more runs than an idle one.
static const clock_t most_time = CLOCKS_PER_SEC;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static weft_context *watched;
static _Atomic(clock_t) deadline;

static void *keep_watch(void *unused) {
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = 100L * 1000 * 1000}, NULL);
        pthread_mutex_lock(&lock);
        if (watched && clock() > deadline)
            weft_context_cancel(watched);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void guard_watch(weft_context *context) {
    pthread_mutex_lock(&lock);
    watched = context;
    pthread_mutex_unlock(&lock);
}

void guard_start(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, keep_watch, NULL) != 0 || pthread_detach(thread) != 0)
        fuzz_fail("cannot start the watching thread");
}

void guard_begin_input(void) {
    deadline = clock() + most_time;
    asked = 0;
    refused = false;
    counting = true;
}

void guard_end_input(void) {
    counting = false;
}
