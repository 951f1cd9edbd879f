// Questions about data files that need no graph.
#include "api/internal.h"
#include "io/input.h"

weft_error *weft_data_check_files(const char *const *files, size_t count) {
    wf_strings paths;
    WF_TRY(wf_read_strings(files, count, "files", &paths));
    for (size_t i = 0; i < paths.count; i++) {
        wf_input_facts facts;
        WF_TRY(wf_input_probe(paths.items[i], &facts));
    }
    return NULL;
}
