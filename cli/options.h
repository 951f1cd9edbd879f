// The command line's flags. One table in options.c drives both parsing and help.
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cli/message.h"
#include "cli/output.h"

typedef enum {
    FLAG_DATA = 1 << 0,
    FLAG_VALID = 1 << 1, // and the others that watch a training
    FLAG_OUT = 1 << 2,
    FLAG_NO_SAVE = 1 << 3,
    FLAG_EPOCHS = 1 << 4,
    FLAG_STEPS = 1 << 5,
    FLAG_FEED = 1 << 6,
    FLAG_REPEAT = 1 << 7,
    FLAG_OP_FORMS = 1 << 8,
    FLAG_PIPE = 1 << 9,
    FLAG_BAD_ROWS = 1 << 10,
    FLAG_CHECKPOINTS = 1 << 11,
    FLAG_ROWS = 1 << 12,
    FLAG_DRAFT = 1 << 13,
    FLAG_WARM_START = 1 << 14,
    FLAG_INSPECT = 1 << 15,
    FLAG_EXPORT = 1 << 16,
    FLAG_COMMON = 1 << 17, // the flags that every verb takes
    FLAG_PROFILE = 1 << 18,
    FLAG_PLAN = 1 << 19,
    FLAG_DISTRIBUTED = 1 << 20,
    FLAG_READING = FLAG_DATA | FLAG_PIPE | FLAG_BAD_ROWS
} flag_set;

// Words that belong to someone else, such as argv.
typedef struct {
    const char **items;
    size_t count;
} word_list;

// The caller frees `items`.
status word_list_append(word_list *list, const char *word);

// Whatever was not given is zero.
typedef struct {
    // For every verb.
    word_list operands, settings, plugins;
    const char *device, *topology, *trace;
    uint64_t threads, seed, trace_skip, trace_steps;
    bool tf32, json, help;
    weft_registry *registry; // what the plugins added, once they are loaded

    // For several.
    word_list data;
    const char *pipe, *out;
    uint64_t max_bad_rows, epochs, steps, rows;
    bool distributed;

    // init
    const char *label, *model;
    word_list skipped;

    // train
    word_list valid;
    const char *warm_start, *early_stop, *metrics;
    uint64_t patience, checkpoint_every, checkpoint_seconds, keep_checkpoints;
    bool no_save, delta_checkpoints, resume;

    // export
    const char *precision;
    uint64_t keep;
    bool delta;

    // inspect
    word_list ids, tokens;
    const char *export_path, *import_path, *field;
    bool verify;

    // run
    word_list feeds;
    uint64_t repeat;

    // check
    const char *gpu;
    uint64_t ranks;
    bool plan;

    // profile
    const char *html;
    uint64_t warm_up;
    bool show, compare;

    // ops
    bool markdown, schema;
} options;

// What a verb accepts.
typedef struct {
    const char *name;
    unsigned flags;          // of flag_set
    const char *required[2]; // the names of the operands that must be given
    size_t most_operands;
    // Whether a word that follows a flag's first file is an operand instead. NULL for never.
    bool (*ends_files)(const char *word);
} syntax;

// Parses the words after the verb. Call options_free whatever it returns.
status options_parse(const syntax *verb, char **words, options *given);
void options_free(options *given);

// Whether the words have --distributed, which must be known even if they cannot be parsed.
bool options_ask_for_ranks(const syntax *verb, char **words);

// --rows, or its default.
uint64_t options_shown_rows(const options *given);

// The file that a --feed assignment names, or NULL if its value is JSON.
const char *options_feed_file(const char *assignment);

status options_load_plugins(options *given);

// Goes through the flags that are in any of `sets`, which are of flag_set.
typedef void flag_writer(output *out, const char *name, const char *value, const char *doc);
void options_each(unsigned sets, flag_writer *write, output *out);

// Lists the verb's flags, for its help.
void options_describe(const syntax *verb, output *out);

#endif
