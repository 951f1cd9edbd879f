#include "io/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

typedef struct {
    wf_arena *arena;
    const char **items;
    size_t count, capacity;
} path_list;

static wf_error *add(path_list *list, const char *path) {
    WF_TRY(WF_GROW(&list->items, &list->capacity, list->count + 1));
    list->items[list->count++] = path;
    return NULL;
}

static bool exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

// Here and below, the working folder is "".
static const char *spell(const char *folder) {
    return folder[0] ? folder : ".";
}

static bool is_folder(const char *path) {
    struct stat status;
    return stat(spell(path), &status) == 0 && S_ISDIR(status.st_mode);
}

// ---- Listing one folder

// What Hadoop, Spark, Windows and Office leave beside data. "_day=1" is a partition, not a marker.
static bool is_hidden(const char *name) {
    return name[0] == '.' || (name[0] == '_' && !strchr(name, '=')) ||
           strncmp(name, "~$", 2) == 0 || strstr(name, "_$folder$") ||
           strcmp(name, "Thumbs.db") == 0 || strcmp(name, "desktop.ini") == 0;
}

// In the caller's locale, ranges would follow its alphabet. glibc allocates nothing for this one.
static bool fits_pattern(const char *pattern, const char *name) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t callers = uselocale(plain);
    bool fits = fnmatch(pattern, name, 0) == 0;
    uselocale(callers);
    if (plain)
        freelocale(plain);
    return fits;
}

// A pattern reaches a hidden name only by spelling out its first character.
static bool matches(const char *pattern, const char *name) {
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return false;
    return (!is_hidden(name) || pattern[0] == name[0]) && fits_pattern(pattern, name);
}

static wf_error *read_entries(DIR *stream, const char *folder, const char *pattern,
                              path_list *found) {
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry)
            return errno ? wf_fail_errno(errno, "cannot list %s", spell(folder)) : NULL;
        if (!matches(pattern, entry->d_name))
            continue;
        const char *path = NULL;
        WF_TRY(wf_path_join(found->arena, folder, entry->d_name, &path));
        WF_TRY(add(found, strcmp(path, "-") == 0 ? "./-" : path));
    }
}

static wf_error *list_folder(const char *folder, const char *pattern, path_list *found) {
    DIR *stream = opendir(spell(folder));
    if (!stream)
        return wf_fail_errno(errno, "cannot list %s", spell(folder));
    wf_error *error = read_entries(stream, folder, pattern, found);
    closedir(stream);
    return error;
}

// ---- Walking down from one

typedef struct ancestor {
    const struct ancestor *parent;
    struct stat status;
} ancestor;

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_own_ancestor(const ancestor *folder) {
    for (const ancestor *above = folder->parent; above; above = above->parent)
        if (is_same_file(&above->status, &folder->status))
            return true;
    return false;
}

// Adds what has the file type `wanted`, from `path` down. Links are followed, but not in circles.
static wf_error *walk(const char *path, const ancestor *parent, mode_t wanted, path_list *found) {
    ancestor here = {.parent = parent};
    if (stat(spell(path), &here.status))
        return wanted == S_IFREG ? wf_fail_errno(errno, "cannot open %s", path) : NULL;
    if (is_own_ancestor(&here))
        return NULL;
    if ((here.status.st_mode & S_IFMT) == wanted)
        WF_TRY(add(found, path));
    if (!S_ISDIR(here.status.st_mode))
        return NULL;
    path_list entries = {.arena = found->arena};
    wf_error *error = list_folder(path, "*", &entries);
    for (size_t i = 0; !error && i < entries.count; i++)
        error = walk(entries.items[i], &here, wanted, found);
    wf_free(entries.items);
    return error;
}

// ---- Globs

// A name that exists is no pattern, so the folders above a glob may have any characters.
static wf_error *match_part(const char *folder, const char *part, path_list *found) {
    const char *literal = NULL;
    if (!is_folder(folder))
        return NULL;
    WF_TRY(wf_path_join(found->arena, folder, part, &literal));
    if (exists(literal))
        return add(found, literal);
    if (strcmp(part, "**") == 0)
        return walk(folder, NULL, S_IFDIR, found);
    return strpbrk(part, "*?[") ? list_folder(folder, part, found) : NULL;
}

// Replaces each of `paths` by its matches for the first `size` bytes of `glob`.
static wf_error *descend(path_list *paths, const char *glob, size_t size) {
    const char *part = NULL;
    WF_TRY(wf_arena_format(paths->arena, &part, "%.*s", (int)size, glob));
    path_list next = {.arena = paths->arena};
    wf_error *error = NULL;
    for (size_t i = 0; !error && i < paths->count; i++)
        error = match_part(paths->items[i], part, &next);
    wf_free(paths->items);
    *paths = next;
    return error;
}

static wf_error *match_glob(const char *glob, path_list *paths) {
    WF_TRY(add(paths, glob[0] == '/' ? "/" : ""));
    for (const char *rest = glob + strspn(glob, "/"); *rest; rest += strspn(rest, "/")) {
        size_t size = strcspn(rest, "/");
        WF_TRY(descend(paths, rest, size));
        rest += size;
    }
    return NULL;
}

static wf_error *add_glob(const char *glob, path_list *files) {
    bool only_folders = glob[strlen(glob) - 1] == '/';
    path_list paths = {.arena = files->arena};
    wf_error *error = match_glob(glob, &paths);
    for (size_t i = 0; !error && i < paths.count; i++) {
        if (is_folder(paths.items[i]))
            error = walk(paths.items[i], NULL, S_IFREG, files);
        else if (!only_folders)
            error = add(files, paths.items[i]);
    }
    wf_free(paths.items);
    return error;
}

// ---- The whole list

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// "**" can reach a file both by itself and through its folder.
static void sort_and_drop_repeats(path_list *files, size_t first) {
    qsort(files->items + first, files->count - first, sizeof *files->items, compare_paths);
    size_t kept = first + 1;
    for (size_t i = kept; i < files->count; i++)
        if (strcmp(files->items[i], files->items[kept - 1]) != 0)
            files->items[kept++] = files->items[i];
    files->count = kept;
}

static wf_error *add_files(const char *path, path_list *files) {
    if (path[0] && strcmp(path, "-") != 0 && is_folder(path))
        return walk(path, NULL, S_IFREG, files);
    return strpbrk(path, "*?[") && !exists(path) ? add_glob(path, files) : add(files, path);
}

static wf_error *expand(const char *path, path_list *files) {
    size_t first = files->count;
    WF_TRY(add_files(path, files));
    if (files->count == first)
        return is_folder(path) ? wf_fail(WF_IO_FAILED, "the folder %s has no data files", path)
                               : wf_fail(WF_IO_FAILED, "no files match %s", path);
    sort_and_drop_repeats(files, first);
    return NULL;
}

wf_error *wf_paths_expand(wf_strings given, wf_arena *arena, wf_strings *files) {
    path_list found = {.arena = arena};
    const char **items = NULL;
    wf_error *error = NULL;
    for (size_t i = 0; !error && i < given.count; i++)
        error = expand(given.items[i], &found);
    if (!error)
        error = WF_ARENA_NEW(arena, &items, found.count);
    for (size_t i = 0; !error && i < found.count; i++)
        items[i] = found.items[i];
    wf_free(found.items);
    if (!error)
        *files = (wf_strings){items, found.count};
    return error;
}

static bool names_file(const char *path, const struct stat *file) {
    struct stat named;
    int failure = strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &named) : stat(path, &named);
    return !failure && is_same_file(&named, file);
}

wf_error *wf_paths_include(const char *given, const char *path, bool *includes) {
    struct stat file;
    wf_arena arena = {0};
    path_list found = {.arena = &arena};
    wf_error *error = stat(path, &file) == 0 ? add_files(given, &found) : NULL;
    *includes = false;
    for (size_t i = 0; !error && !*includes && i < found.count; i++)
        *includes = names_file(found.items[i], &file);
    wf_free(found.items);
    wf_arena_free(&arena);
    return error;
}
