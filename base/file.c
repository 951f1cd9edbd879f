#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

wf_error *wf_file_too_large(const char *name, size_t most_bytes) {
    return wf_fail(WF_BAD_DATA, "%s is larger than the limit of %zu MiB", name, most_bytes >> 20);
}

static wf_error *read_all(int file, const char *path, size_t most_bytes, wf_text *text) {
    struct stat facts;
    if (fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && (size_t)facts.st_size > most_bytes)
        return wf_file_too_large(path, most_bytes);
    char chunk[16 << 10];
    while (!text->error) {
        ssize_t count = read(file, chunk, sizeof chunk);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return wf_fail_errno(errno, "cannot read %s", path);
        if (count > 0)
            wf_text_append_bytes(text, chunk, (size_t)count);
        if (text->size > most_bytes)
            return wf_file_too_large(path, most_bytes);
    }
    return NULL;
}

wf_error *wf_file_read(const char *path, size_t most_bytes, char **bytes, size_t *size) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return wf_fail_errno(errno, "cannot open %s", path);
    wf_text text = {0};
    wf_error *error = read_all(file, path, most_bytes, &text);
    close(file);
    *size = text.size;
    if (!error)
        return wf_error_wrap(wf_text_finish(&text, bytes), "%s", path);
    wf_text_free(&text);
    return error;
}

char *wf_file_read_if_present(const char *path) {
    enum { MOST_BYTES = 1 << 20 };
    char *text = NULL;
    size_t size = 0;
    wf_error_free(wf_file_read(path, MOST_BYTES, &text, &size));
    return text;
}

wf_error *wf_file_write(int file, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(file, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            return wf_fail_errno(errno, "cannot write");
        done += count > 0 ? (size_t)count : 0;
    }
    return NULL;
}

wf_error *wf_path_join(wf_arena *arena, const char *folder, const char *path, const char **joined) {
    if (!folder || !folder[0] || path[0] == '/')
        return wf_arena_format(arena, joined, "%s", path);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    return wf_arena_format(arena, joined, "%s%s%s", folder, slash, path);
}

wf_error *wf_path_folder(wf_arena *arena, const char *path, const char **folder) {
    const char *slash = strrchr(path, '/');
    *folder = NULL;
    return slash ? wf_arena_format(arena, folder, "%.*s", (int)(slash - path) + 1, path) : NULL;
}
