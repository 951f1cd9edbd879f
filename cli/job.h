// What the verbs that load a graph have in common: a session, a context and a progress line.
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "cli/options.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "weft.h"

typedef struct {
    const options *given;
    output *out;
    progress progress;
    weft_session *session;
    const weft_graph *graph;
    weft_context *context; // over --data
    size_t notices;        // how many the library has sent
    bool is_read_only;
    bool quiet; // drops notices
} job;

// Opens the graph or model that the first operand names, does `work`, and frees it all.
// Under --resume, the state is that of --out.
// `reading` says how to pass over the data; its files and its handling of notices are filled in.
status job_perform(const options *given, output *out, weft_context_options reading,
                   status (*work)(job *self));
// The same for a model that does not change. It is checked in full, but not copied into memory.
status job_perform_read_only(const options *given, output *out, status (*work)(job *self));
// The same for an export. A checkpoint is loaded, with all that its training needs.
status job_perform_looking(const options *given, output *out, status (*work)(job *self));
// As job_perform, but an export is read in place, and starts at once.
status job_perform_in_place(const options *given, output *out, weft_context_options reading,
                            status (*work)(job *self));
// The same for one pass over the data, in order.
status job_perform_scoring(const options *given, output *out, status (*work)(job *self));

// Loads only the graph of the first operand.
status job_load_graph(const options *given, weft_graph **graph);

// Completes `reading` for a context over `files`.
weft_context_options job_reading(job *self, const word_list *files, weft_context_options reading);
// Makes such a context, which the caller frees.
weft_error *job_create_context(job *self, const word_list *files, weft_context_options reading,
                               weft_context **context);

bool job_has_collection(const job *self, const char *name);
// Says so if a graph that is meant to be trained was given in a model's place.
void job_tell_if_untrained(const job *self);

// Whether none of `files` is a pipe.
bool job_can_read_again(const word_list *files);

// Ends a training or evaluating loop over `files`: fails on its error, or if it found no rows.
status job_end_loop(job *self, weft_error *error, const word_list *files,
                    const weft_report *report);

// Says how many rows of the last pass over `data` were skipped, if any were.
void job_count_bad_rows(int64_t count, const char *data);

#endif
