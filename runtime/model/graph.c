#include "runtime/model/graph.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

// What rank 0 sends starts with this. The working folder, the file's name and the settings follow,
// each with its terminator, and then the text.
typedef struct {
    uint64_t in_model, setting_count;
} preamble;

static void append_terminated(wf_text *out, const char *string) {
    wf_text_append_bytes(out, string, strlen(string) + 1);
}

static wf_error *pack(const char *text, size_t size, const wf_graph_source *source, wf_text *out) {
    char folder[PATH_MAX];
    if (!getcwd(folder, sizeof folder))
        return wf_fail_errno(errno, "cannot find the working folder");
    preamble start = {source->in_model, source->settings.count};
    wf_text_append_bytes(out, (const char *)&start, sizeof start);
    append_terminated(out, folder);
    append_terminated(out, source->file);
    for (size_t i = 0; i < source->settings.count; i++)
        append_terminated(out, source->settings.items[i]);
    wf_text_append_bytes(out, text, size);
    return out->error ? wf_error_copy(out->error) : NULL;
}

static const char *take_string(const char **next) {
    const char *string = *next;
    *next += strlen(string) + 1;
    return string;
}

// Each rank parses the text as it was written, so that its messages have the file's lines.
static wf_error *parse_packed(const wf_mail *mail, wf_graph_source source, wf_graph **graph) {
    size_t size = 0;
    const preamble *start = wf_mail_from(mail, 0, &size);
    const char *next = (const char *)(start + 1);
    const char **settings = NULL;
    WF_TRY(WF_NEW(&settings, start->setting_count + 1));
    source.in_model = start->in_model;
    source.working_folder = take_string(&next);
    source.file = take_string(&next);
    for (size_t i = 0; i < start->setting_count; i++)
        settings[i] = take_string(&next);
    source.settings = (wf_strings){settings, start->setting_count};
    wf_error *error =
        wf_graph_parse(next, size - (size_t)(next - (const char *)start), &source, graph);
    wf_free(settings);
    return error;
}

wf_error *wf_model_parse_text(const char *text, size_t size, const wf_graph_source *source,
                              wf_group *group, wf_graph **graph) {
    if (!group)
        return wf_graph_parse(text, size, source, graph);
    wf_text packed = {0};
    wf_mail mail = {0};
    wf_error *error = wf_group_rank(group) == 0 ? pack(text, size, source, &packed) : NULL;
    if (!error)
        error = wf_group_gather(group, "sending the graph", packed.bytes, packed.size, &mail);
    if (!error)
        error = parse_packed(&mail, *source, graph);
    wf_text_free(&packed);
    wf_mail_free(&mail);
    return error;
}

wf_error *wf_model_parse_graph(const wf_model_files *files, const wf_graph_source *source,
                               wf_group *group, wf_graph **graph) {
    wf_arena arena = {0};
    wf_graph_source inside = *source;
    inside.in_model = true;
    const wf_mapped_file *text = files->files[WF_GRAPH_FILE];
    wf_error *error =
        wf_path_join(&arena, source->file,
                     wf_manifest_file_name(&files->manifest, WF_GRAPH_FILE).text, &inside.file);
    if (!error)
        error = wf_model_parse_text(text->bytes, text->size, &inside, group, graph);
    wf_arena_free(&arena);
    return error;
}

bool wf_model_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static wf_error *load_from_folder(const wf_graph_source *source, wf_group *group,
                                  wf_graph **graph) {
    wf_model_files *files = NULL;
    WF_TRY(wf_model_files_open(source->file, WF_GRAPH_ONLY, NULL, &files));
    wf_error *error = wf_model_parse_graph(files, source, group, graph);
    wf_model_files_close(files);
    return error;
}

wf_error *wf_model_load_graph(const wf_graph_source *source, wf_group *group, wf_graph **graph) {
    if (wf_group_rank(group) != 0)
        return wf_model_parse_text("", 0, source, group, graph);
    if (wf_model_is_folder(source->file))
        return load_from_folder(source, group, graph);
    char *text = NULL;
    size_t size = 0;
    wf_error *error = wf_graph_read_file(source->file, &text, &size);
    if (!error)
        error = wf_model_parse_text(text, size, source, group, graph);
    wf_free(text);
    return error;
}
