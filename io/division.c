#include "io/division.h"

const char *const wf_divide_names[] = {"auto", "rows", "files", "bytes", NULL};

// Whether pieces would change the batches too much for what they save.
static bool are_rows_better(const wf_file_set *set, const wf_division *division) {
    enum { FEWEST_RANGES = 16 };
    const wf_dataset_options *dataset = division->dataset;
    bool is_small = set->bytes / FEWEST_RANGES < division->range_bytes;
    if (division->needs_order || dataset->shuffle == WF_SHUFFLE_ALL ||
        dataset->batch_size < division->ranks)
        return true;
    if (set->count == 1)
        return is_small || division->prefers_order;
    return is_small && dataset->shuffle > 1;
}

static bool wants_pieces(const wf_file_set *set, const wf_division *division) {
    if (division->ranks <= 1 || division->dataset->shard_count > 1)
        return false;
    if (division->divide != WF_DIVIDE_AUTO)
        return division->divide != WF_DIVIDE_ROWS;
    return (set->pipe && !division->needs_order) || !are_rows_better(set, division);
}

static int64_t range_bytes(const wf_file_set *set, const wf_division *division) {
    bool cuts = division->divide == WF_DIVIDE_BYTES ||
                (division->divide != WF_DIVIDE_FILES && !set->options.schema->columns.group);
    return cuts ? division->range_bytes : 0;
}

wf_error *wf_divide_files(wf_file_set *set, const wf_division *division, wf_pieces *pieces) {
    const wf_source_position *start = division->start;
    bool resumes = start && start->whole.batches > 0;
    *pieces = (wf_pieces){0};
    if (resumes && start->marks.is_divided && division->dataset->shard_count > 1)
        return wf_cannot_resume("it had no \"shard\"");
    if (resumes ? start->marks.is_divided : wants_pieces(set, division))
        WF_TRY(wf_pieces_cut(set, range_bytes(set, division), pieces));
    if (!resumes && division->divide == WF_DIVIDE_AUTO && pieces->count == 1 && !set->pipe)
        *pieces = (wf_pieces){0};
    if (pieces->set || !set->pipe || division->ranks <= 1)
        return NULL;
    return wf_fail(WF_INVALID_ARGUMENT,
                   "every rank must read all of this data, but %s is a pipe, which only one can "
                   "read; save it to a file",
                   set->pipe);
}
