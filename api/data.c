// Questions about data files that need no graph.
#include "api/internal.h"
#include "io/paths.h"
#include "io/raw_input.h"

weft_error *weft_data_check_files(const char *const *files, size_t count) {
    wf_strings given;
    WF_TRY(wf_read_strings(files, count, "files", &given));
    wf_arena arena = {0};
    wf_strings paths;
    wf_error *error = wf_paths_expand(given, &arena, &paths);
    for (size_t i = 0; !error && i < paths.count; i++)
        error = wf_input_probe(paths.items[i], &(wf_input_facts){0});
    wf_arena_free(&arena);
    return error;
}

weft_error *weft_data_includes(const char *data, const char *path, bool *includes) {
    WF_REQUIRE(data);
    WF_REQUIRE(path);
    WF_REQUIRE(includes);
    return wf_paths_include(data, path, includes);
}
