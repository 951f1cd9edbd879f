#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/guess.h"

typedef enum {
    SWITCH,      // bool
    TEXT,        // const char *
    NUMBER,      // uint64_t
    ASSIGNMENTS, // word_list: one NAME=VALUE each time the flag is given
    TEXTS,       // word_list: one word each time the flag is given
    WORDS        // word_list: every word up to the next flag
} flag_kind;

typedef struct {
    const char *name, *value;
    flag_set set;
    flag_kind kind;
    size_t offset; // in options
    const char *doc;
    uint64_t least, most;
} flag;

enum { MOST_THREADS = 1024, MOST_SHOWN_ROWS = 1 << 20, MOST_RANKS = 1 << 16 };

#define AT(member) offsetof(options, member)

static const flag flags[] = {
    {"--data", "FILE...", FLAG_DATA, WORDS, AT(data),
     .doc = "files, folders or globs; - is standard input"},
    {"--label", "COLUMN", FLAG_DRAFT, TEXT, AT(label),
     .doc = "what to predict: a name, or a position from 1"},
    {"--model", "KIND", FLAG_DRAFT, TEXT, AT(model),
     .doc = "lr, fm, deepfm, wide-deep or mlp [deepfm]"},
    {"--skip", "COLUMN...", FLAG_DRAFT, WORDS, AT(skipped), .doc = "columns to leave out"},
    {"--id", "N...", FLAG_INSPECT, WORDS, AT(ids), .doc = "shows these ids' rows"},
    {"--token", "FIELD=TEXT...", FLAG_INSPECT, WORDS, AT(tokens),
     .doc = "shows these tokens' rows"},
    {"--export", "FILE", FLAG_INSPECT, TEXT, AT(export_path),
     .doc = "writes all rows as .npy or .tsv"},
    {"--import", "FILE", FLAG_INSPECT, TEXT, AT(import_path),
     .doc = "sets the rows that such a file holds"},
    {"--field", "NAME", FLAG_INSPECT, TEXT, AT(field),
     .doc = "the imported lines start with this field's tokens"},
    {"--verify", "", FLAG_INSPECT, SWITCH, AT(verify),
     .doc = "checks all of the model, and those kept in it"},
    {"--pipe", "COMMAND", FLAG_PIPE, TEXT, AT(pipe),
     .doc = "reads each file through this shell command"},
    {"--max-bad-rows", "N", FLAG_BAD_ROWS, NUMBER, AT(max_bad_rows),
     "skips up to N unreadable rows in a pass [0]", 0, INT64_MAX},
    {"--rows", "N", FLAG_ROWS, NUMBER, AT(rows), "how many rows to show [5]", 1, MOST_SHOWN_ROWS},
    {"--valid", "FILE...", FLAG_VALID, WORDS, AT(valid),
     .doc = "evaluates on these files after each epoch"},
    {"--early-stop", "METRIC", FLAG_VALID, TEXT, AT(early_stop),
     .doc = "keeps the epoch that is best on --valid"},
    {"--patience", "N", FLAG_VALID, NUMBER, AT(patience),
     "stops after N epochs that are no better [2]", 1, INT64_MAX},
    {"--metrics", "FILE", FLAG_VALID, TEXT, AT(metrics),
     .doc = "logs metrics as JSON lines; - is standard output"},
    {"--out", "MODEL", FLAG_OUT, TEXT, AT(out), .doc = "saves the model as this folder"},
    {"--precision", "FORMAT", FLAG_EXPORT, TEXT, AT(precision),
     .doc = "stores tables' rows as fp32, fp16 or int8 [fp32]"},
    {"--delta", "", FLAG_EXPORT, SWITCH, AT(delta), .doc = "adds only what has changed to --out"},
    {"--keep", "N", FLAG_EXPORT, NUMBER, AT(keep), "keeps N earlier exports, as MODEL/step-S [0]",
     0, INT64_MAX},
    {"--warm-start", "MODEL", FLAG_WARM_START, TEXT, AT(warm_start),
     .doc = "starts from this model's state, where it fits"},
    {"--no-save", "", FLAG_NO_SAVE, SWITCH, AT(no_save), .doc = "trains, and keeps nothing"},
    {"--epochs", "N", FLAG_EPOCHS, NUMBER, AT(epochs), "passes over the data [1]", 1, INT64_MAX},
    {"--steps", "N", FLAG_STEPS, NUMBER, AT(steps), "stops after N batches", 1, INT64_MAX},
    {"--checkpoint-every", "STEPS", FLAG_CHECKPOINTS, NUMBER, AT(checkpoint_every),
     "also saves to --out this often", 1, INT64_MAX},
    {"--checkpoint-seconds", "N", FLAG_CHECKPOINTS, NUMBER, AT(checkpoint_seconds),
     "also saves N seconds after each save", 1, INT64_MAX},
    {"--keep-checkpoints", "N", FLAG_CHECKPOINTS, NUMBER, AT(keep_checkpoints),
     "keeps N earlier saves, as MODEL/step-S [0]", 0, INT64_MAX},
    {"--delta-checkpoints", "", FLAG_CHECKPOINTS, SWITCH, AT(delta_checkpoints),
     .doc = "saves only what has changed since the last save"},
    {"--resume", "", FLAG_CHECKPOINTS, SWITCH, AT(resume),
     .doc = "finishes the run that --out holds, or starts it"},
    {"--feed", "NAME=VALUE", FLAG_FEED, ASSIGNMENTS, AT(feeds),
     .doc = "replaces an output with JSON or FILE.npy; repeatable"},
    {"--repeat", "N", FLAG_REPEAT, NUMBER, AT(repeat), "does all the runs N times [1]", 1,
     INT64_MAX},
    {"--warm-up", "N", FLAG_PROFILE, NUMBER, AT(warm_up), "first runs N batches unrecorded [0]", 0,
     INT64_MAX},
    {"--html", "FILE", FLAG_PROFILE, TEXT, AT(html),
     .doc = "also writes the profile as a web page"},
    {"--show", "", FLAG_PROFILE, SWITCH, AT(show), .doc = "shows a profile that --json wrote"},
    {"--compare", "", FLAG_PROFILE, SWITCH, AT(compare), .doc = "compares two such profiles"},
    {"--plan", "", FLAG_PLAN, SWITCH, AT(plan), .doc = "shows where each node runs, and why"},
    {"--assume-gpu", "DESCRIPTION", FLAG_PLAN, TEXT, AT(gpu),
     .doc = "with --plan, plans for such a GPU"},
    {"--ranks", "N", FLAG_PLAN, NUMBER, AT(ranks), "with --plan, plans for one of N ranks [1]", 1,
     MOST_RANKS},
    {"--distributed", "", FLAG_DISTRIBUTED, SWITCH, AT(distributed),
     .doc = "works as one rank of a job that mpirun starts"},
    {"--markdown", "", FLAG_OP_FORMS, SWITCH, AT(markdown), .doc = "prints a reference page"},
    {"--schema", "", FLAG_OP_FORMS, SWITCH, AT(schema),
     .doc = "prints the JSON Schema of graph files"},
    {"--threads", "N", FLAG_COMMON, NUMBER, AT(threads), "threads to work on [one a core]", 1,
     MOST_THREADS},
    {"--seed", "N", FLAG_COMMON, NUMBER, AT(seed), "decides a new model's random values [0]", 0,
     UINT64_MAX},
    {"--device", "DEVICE", FLAG_COMMON, TEXT, AT(device), .doc = "overrides every node's device"},
    {"--tf32", "", FLAG_COMMON, SWITCH, AT(tf32), .doc = "lets a GPU multiply matrices in TF32"},
    {"--topology", "MACHINE", FLAG_COMMON, TEXT, AT(topology),
     .doc = "plans for an hwloc description or XML file"},
    {"--set", "NODE.ATTRIBUTE=JSON", FLAG_COMMON, ASSIGNMENTS, AT(settings),
     .doc = "changes an attribute of the graph; repeatable"},
    {"--plugin", "LIB.so", FLAG_COMMON, TEXTS, AT(plugins),
     .doc = "loads your own functions and ops; repeatable"},
    {"--trace", "FILE", FLAG_COMMON, TEXT, AT(trace), .doc = "writes the runs as a Chrome trace"},
    {"--trace-skip", "N", FLAG_COMMON, NUMBER, AT(trace_skip),
     "leaves the first N runs out of the trace [0]", 0, INT64_MAX},
    {"--trace-steps", "N", FLAG_COMMON, NUMBER, AT(trace_steps), "traces at most N runs [100]", 1,
     INT64_MAX},
    {"--json", "", FLAG_COMMON, SWITCH, AT(json), .doc = "prints results as JSON"},
    {"--help", "", FLAG_COMMON, SWITCH, AT(help), .doc = "shows this help"},
};

enum { FLAG_COUNT = sizeof flags / sizeof *flags };

static bool accepts(const syntax *verb, const flag *row) {
    return (verb->flags | FLAG_COMMON) & row->set;
}

static bool is_flag(const char *word) {
    return word[0] == '-' && word[1];
}

// A negative number is a value: a right one for --id, and elsewhere better reported as a wrong one
// than as a missing one.
static bool is_value(const char *word) {
    return word && (!is_flag(word) || isdigit((unsigned char)word[1]));
}

status word_list_append(word_list *list, const char *word) {
    const char **items = reallocarray(list->items, list->count + 1, sizeof *items);
    if (!items)
        return OUT_OF_MEMORY();
    list->items = items;
    list->items[list->count++] = word;
    return STATUS_DONE;
}

static status find_flag(const syntax *verb, const char *word, const flag **found) {
    char name[64];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);
    const char *full_name = strcmp(name, "-h") == 0 ? "--help" : name;
    guess nearest = {.typed = name};
    for (const flag *row = flags; row < flags + FLAG_COUNT; row++) {
        if (!accepts(verb, row))
            continue;
        if (strcmp(row->name, full_name) == 0) {
            *found = row;
            return STATUS_DONE;
        }
        guess_offer(&nearest, row->name);
    }
    const char *advice = strcmp(name, "--out") == 0 ? "; it writes to standard output" : "";
    return MISUSE("%s has no flag \"%s\"%s", verb->name, name,
                  nearest.hint[0] ? nearest.hint : advice);
}

static status parse_number(const flag *row, const char *text, uint64_t *number) {
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    bool whole = isdigit((unsigned char)text[0]) && !*end && !errno;
    if (whole && *number >= row->least && *number <= row->most)
        return STATUS_DONE;
    if (row->most == INT64_MAX && *number <= row->most)
        return MISUSE("%s needs a whole number from %" PRIu64 " up, not \"%s\"", row->name,
                      row->least, text);
    return MISUSE("%s needs a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", row->name,
                  row->least, row->most, text);
}

static status store(const flag *row, const char *value, options *given) {
    void *member = (char *)given + row->offset;
    if (row->kind == SWITCH) {
        *(bool *)member = true;
        return value ? MISUSE("%s takes no value", row->name) : STATUS_DONE;
    }
    if (!value || !value[0])
        return MISUSE("%s needs a value: %s %s", row->name, row->name, row->value);
    if (row->kind == NUMBER)
        return parse_number(row, value, member);
    if (row->kind == TEXT) {
        *(const char **)member = value;
        return STATUS_DONE;
    }
    if (row->kind == ASSIGNMENTS && (value[0] == '=' || !strchr(value, '=')))
        return MISUSE("%s needs %s, not \"%s\"", row->name, row->value, value);
    return word_list_append(member, value);
}

// Reads the flag at `*next` and its values, and moves past them.
static status parse_flag(const syntax *verb, char ***next, options *given) {
    const char *word = *(*next)++;
    const flag *row = NULL;
    TRY(find_flag(verb, word, &row));
    const char *equals = strchr(word, '=');
    if (equals || row->kind == SWITCH)
        return store(row, equals ? equals + 1 : NULL, given);

    TRY(store(row, is_value(**next) ? *(*next)++ : NULL, given));
    while (row->kind == WORDS && is_value(**next) &&
           !(verb->ends_files && verb->ends_files(**next)))
        TRY(store(row, *(*next)++, given));
    return STATUS_DONE;
}

static status check_operands(const syntax *verb, const options *given) {
    size_t count = given->operands.count;
    if (count > verb->most_operands)
        return MISUSE("%s did not expect \"%s\"%s", verb->name,
                      given->operands.items[verb->most_operands],
                      verb->flags & FLAG_DATA ? "; data files go after --data" : "");
    if (count >= sizeof verb->required / sizeof *verb->required || !verb->required[count])
        return STATUS_DONE;
    bool swallowed = given->data.count > 1 || given->valid.count > 1 || given->skipped.count > 1;
    return MISUSE("%s needs %s%s", verb->name, verb->required[count],
                  swallowed ? "; put it first, as a list runs up to the next flag" : "");
}

status options_parse(const syntax *verb, char **words, options *given) {
    *given = (options){0};
    while (*words && strcmp(*words, "--") != 0) {
        TRY(is_flag(*words) ? parse_flag(verb, &words, given)
                            : word_list_append(&given->operands, *words++));
        if (given->help)
            return STATUS_DONE;
    }
    if (*words)
        while (*++words)
            TRY(word_list_append(&given->operands, *words));
    return check_operands(verb, given);
}

bool options_ask_for_ranks(const syntax *verb, char **words) {
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--distributed") == 0)
            return verb->flags & FLAG_DISTRIBUTED;
    return false;
}

uint64_t options_shown_rows(const options *given) {
    enum { USUAL_ROWS = 5 };
    return given->rows ? given->rows : USUAL_ROWS;
}

const char *options_feed_file(const char *assignment) {
    const char *value = strchr(assignment, '=') + 1;
    const char *extension = strrchr(value, '.');
    return extension && strcmp(extension, ".npy") == 0 ? value : NULL;
}

status options_load_plugins(options *given) {
    if (given->plugins.count > 0)
        TRY(checked(weft_registry_create(&given->registry)));
    for (size_t i = 0; i < given->plugins.count; i++)
        TRY(checked(weft_registry_load_plugin(given->registry, given->plugins.items[i])));
    return STATUS_DONE;
}

void options_free(options *given) {
    weft_registry_free(given->registry);
    free(given->operands.items);
    for (const flag *row = flags; row < flags + FLAG_COUNT; row++)
        if (row->kind == WORDS || row->kind == TEXTS || row->kind == ASSIGNMENTS)
            free(((word_list *)((char *)given + row->offset))->items);
}

void options_each(unsigned sets, flag_writer *write, output *out) {
    for (const flag *row = flags; row < flags + FLAG_COUNT; row++)
        if (row->set & sets)
            write(out, row->name, row->value, row->doc);
}

static void describe_flag(output *out, const char *name, const char *value, const char *doc) {
    enum { COLUMN = 25 };
    output_format(out, "  %s %-*s %s\n", name, COLUMN - (int)strlen(name) - 1, value, doc);
}

void options_describe(const syntax *verb, output *out) {
    options_each(verb->flags | FLAG_COMMON, describe_flag, out);
}
