#include "cli/destinations.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/ranks.h"

enum { MOST_DESTINATIONS = 5 };

// One that is absent is made for the time of the check. Only then can the file system say which
// links, folders and globs lead to it.
typedef struct {
    const char *flag, *path;
    char real_path[PATH_MAX];
    struct stat facts;
    bool is_made;
} destination;

typedef struct {
    destination items[MOST_DESTINATIONS];
    size_t count;
    char ids_path[PATH_MAX];
} destinations;

// A hash table's FILE.npy goes with FILE.ids.npy. NULL for any other name.
static const char *name_ids_file(const char *path, char ids_path[PATH_MAX]) {
    const char *ending = path ? strrchr(path, '.') : NULL;
    bool has_ids =
        ending && strcmp(ending, ".npy") == 0 &&
        snprintf(ids_path, PATH_MAX, "%.*s.ids.npy", (int)(ending - path), path) < PATH_MAX;
    return has_ids ? ids_path : NULL;
}

// A device or a pipe has nothing to lose, and a file that cannot be made fails when it is written.
static void add(destinations *all, const char *flag, const char *path) {
    if (!path)
        return;
    destination *added = &all->items[all->count];
    *added = (destination){.flag = flag, .path = path};
    int file = access(path, F_OK) == 0 ? -1 : open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    added->is_made = file >= 0;
    if (added->is_made)
        close(file);
    if (stat(path, &added->facts) != 0 || !S_ISREG(added->facts.st_mode))
        return;
    if (!realpath(path, added->real_path))
        (void)snprintf(added->real_path, PATH_MAX, "%s", path);
    all->count++;
}

static void gather(const options *given, destinations *all) {
    all->count = 0;
    add(all, "--trace", given->trace);
    add(all, "--html", given->html);
    add(all, "--metrics",
        given->metrics && strcmp(given->metrics, "-") != 0 ? given->metrics : NULL);
    add(all, "--export", given->export_path);
    add(all, "--export", name_ids_file(given->export_path, all->ids_path));
}

static void remove_made(const destinations *all) {
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].is_made)
            unlink(all->items[i].real_path);
}

static bool is_same_file(const char *path, const struct stat *file) {
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}

// ---- Models, and each other

static status check_folder(const options *given, const destination *own) {
    char copy[PATH_MAX];
    memcpy(copy, own->real_path, sizeof copy);
    const char *folder = dirname(copy);
    struct stat facts;
    if (weft_model_exists(folder) ||
        (stat(folder, &facts) == 0 && is_same_file(given->out, &facts)))
        return MISUSE("%s cannot write %s, since a model's folder holds nothing else", own->flag,
                      own->path);
    return STATUS_DONE;
}

static status check_apart(const options *given, const destinations *all) {
    for (const destination *own = all->items; own < all->items + all->count; own++) {
        const char *rival = is_same_file(given->out, &own->facts) ? "--out" : NULL;
        for (const destination *other = all->items; other < own; other++)
            rival = is_same_file(other->path, &own->facts) ? other->flag : rival;
        if (rival)
            return MISUSE("%s and %s would both write %s", rival, own->flag, own->path);
        TRY(check_folder(given, own));
    }
    // One may also lie where a folder above the model is to be made.
    return given->out && all->count ? checked(weft_model_check_destination(given->out))
                                    : STATUS_DONE;
}

// ---- Inputs

// `input` is NULL, or as for --data.
static status check_input(const destinations *all, const char *input) {
    for (const destination *own = all->items; input && own < all->items + all->count; own++) {
        bool is_read = false;
        TRY(checked(weft_data_includes(input, own->path, &is_read)));
        if (is_read && own->is_made)
            return MISUSE("%s cannot write %s, which would be read as an input through %s",
                          own->flag, own->path, input);
        if (is_read)
            return MISUSE("%s would overwrite %s, which is an input", own->flag, own->path);
    }
    return STATUS_DONE;
}

static status check_inputs(const destinations *all, const char *const *inputs, size_t count) {
    for (size_t i = 0; i < count; i++)
        TRY(check_input(all, inputs[i]));
    return STATUS_DONE;
}

// Operands after the first are fetches and names, unless they are saved profiles.
static status check_operands(const options *given, const destinations *all) {
    for (size_t i = 0; i < given->operands.count && (i == 0 || given->compare); i++)
        if (!weft_model_exists(given->operands.items[i]))
            TRY(check_input(all, given->operands.items[i]));
    return STATUS_DONE;
}

static status check_feeds(const options *given, const destinations *all) {
    for (size_t i = 0; i < given->feeds.count; i++)
        TRY(check_input(all, options_feed_file(given->feeds.items[i])));
    return STATUS_DONE;
}

static status check_command_line(const options *given, const destinations *all) {
    char ids_path[PATH_MAX];
    const char *singles[] = {given->topology, given->import_path,
                             name_ids_file(given->import_path, ids_path)};
    TRY(check_apart(given, all));
    TRY(check_operands(given, all));
    TRY(check_feeds(given, all));
    TRY(check_inputs(all, singles, sizeof singles / sizeof *singles));
    TRY(check_inputs(all, given->plugins.items, given->plugins.count));
    TRY(check_inputs(all, given->data.items, given->data.count));
    return check_inputs(all, given->valid.items, given->valid.count);
}

// Files that --data replaces count too, since they are still the user's data.
static status check_graph(const weft_graph *graph, const destinations *all) {
    const char *path = NULL;
    for (size_t node = 0; node < weft_graph_node_count(graph); node++)
        for (size_t i = 0; (path = weft_graph_node_path(graph, node, i)); i++)
            TRY(check_input(all, path));
    return STATUS_DONE;
}

static status check(const options *given, const weft_graph *graph) {
    if (!ranks_is_first())
        return STATUS_DONE;
    destinations all;
    gather(given, &all);
    status outcome = graph ? check_graph(graph, &all) : check_command_line(given, &all);
    remove_made(&all);
    return outcome;
}

static status check_not_standard_output(const char *flag, const char *path) {
    if (path && strcmp(path, "-") == 0)
        return MISUSE("%s needs a file's name, since standard output has the results", flag);
    return STATUS_DONE;
}

status destinations_check(const options *given) {
    TRY(check_not_standard_output("--trace", given->trace));
    TRY(check_not_standard_output("--html", given->html));
    return check(given, NULL);
}

status destinations_check_graph(const options *given, const weft_graph *graph) {
    return check(given, graph);
}
