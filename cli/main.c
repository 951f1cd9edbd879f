// The weft command: finds the verb, parses its flags and performs it.
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/destinations.h"
#include "cli/guess.h"
#include "cli/manual.h"
#include "cli/ranks.h"
#include "cli/stop.h"
#include "cli/trace.h"
#include "cli/verbs.h"

static const verb *const verbs[] = {
    &init_verb, &train_verb, &eval_verb, &predict_verb, &export_verb, &peek_verb, &inspect_verb,
    &run_verb,  &check_verb, &draw_verb, &profile_verb, &ops_verb,    NULL};

static const char examples[] = "  weft init clicks.csv --label clicked > graph.json\n"
                               "  weft train graph.json --out model\n"
                               "  weft eval model --data held-out.csv\n"
                               "  weft predict model --data new.csv > scores.csv\n";

static void print_general_help(output *out) {
    output_text(out, "Weft trains and serves sparse, embedding-heavy models from JSON graphs.\n\n"
                     "usage: weft VERB [ARGUMENTS] [FLAGS]\n\nverbs:\n");
    for (const verb *const *each = verbs; *each; each++)
        output_format(out, "  %-8s %s\n", (*each)->syntax.name, (*each)->summary);
    output_format(out,
                  "\nexamples:\n%s\n"
                  "`weft VERB --help` describes a verb, and `weft --version` gives the version.\n"
                  "Exit status: 0 done, 1 failed, 2 wrong usage.\n",
                  examples);
}

static void print_help(const verb *chosen, output *out) {
    output_format(out, "usage: weft %s %s\n\n%s\nflags:\n", chosen->syntax.name, chosen->usage,
                  chosen->details);
    options_describe(&chosen->syntax, out);
    output_format(out, "\nexamples:\n%s", chosen->examples);
}

static status find_verb(const char *name, const verb **found) {
    guess nearest = {.typed = name};
    for (const verb *const *each = verbs; *each; each++) {
        if (strcmp((*each)->syntax.name, name) == 0) {
            *found = *each;
            return STATUS_DONE;
        }
        guess_offer(&nearest, (*each)->syntax.name);
    }
    guess_offer(&nearest, "--help");
    guess_offer(&nearest, "--version");
    const char *advice = name[0] == '-' ? "; the verb comes first, and then its flags"
                                        : "; `weft --help` lists them";
    return MISUSE("\"%s\" is not a verb%s", name, nearest.hint[0] ? nearest.hint : advice);
}

static status parse_and_perform(const verb *chosen, char **words, options *given, output *out) {
    if (options_ask_for_ranks(&chosen->syntax, words))
        TRY(ranks_join(out));
    TRY(options_parse(&chosen->syntax, words, given));
    if (given->help) {
        print_help(chosen, out);
        return STATUS_DONE;
    }
    if (ranks_is_first())
        TRY(trace_check_flags(given));
    else
        given->trace = given->html = NULL;
    TRY(destinations_check(given));
    TRY(options_load_plugins(given));
    return chosen->perform(given, out);
}

static status perform(const verb *chosen, char **words, output *out) {
    options given = {0};
    status outcome = ranks_conclude(parse_and_perform(chosen, words, &given, out), out);
    if (outcome == STATUS_USAGE) {
        message_tell("usage: weft %s %s\n", chosen->syntax.name, chosen->usage);
        message_tell("`weft %s --help` says more.\n", chosen->syntax.name);
    }
    options_free(&given);
    ranks_leave();
    return outcome;
}

// Moves the verb in front of any --plugin flags that come before it.
static status put_verb_first(char **words) {
    static const char joined[] = "--plugin=";
    size_t at = 0;
    for (; words[at]; at++) {
        if (strcmp(words[at], "--plugin") == 0)
            at += words[at + 1] != NULL;
        else if (strncmp(words[at], joined, strlen(joined)) != 0)
            break;
    }
    char *name = words[at];
    if (!name)
        return MISUSE("a verb is needed, such as init, train or predict; `weft --help` says more");
    memmove((void *)(words + 1), (void *)words, at * sizeof *words);
    words[0] = name;
    return STATUS_DONE;
}

static status dispatch(char **words, output *out) {
    TRY(put_verb_first(words));
    const char *first = words[0];
    bool help = !strcmp(first, "--help") || !strcmp(first, "-h") || !strcmp(first, "help");
    const verb *chosen = NULL;
    if (strcmp(first, "--version") == 0) {
        output_format(out, "weft %s\n", weft_version());
    } else if (strcmp(first, "--man") == 0) {
        manual_write(verbs, examples, out);
    } else if (help && !words[1]) {
        print_general_help(out);
    } else if (help) {
        TRY(find_verb(words[1], &chosen));
        print_help(chosen, out);
    } else {
        TRY(find_verb(first, &chosen));
        return perform(chosen, words + 1, out);
    }
    return STATUS_DONE;
}

int main(int argc, char **argv) {
    // As errors rather than signals, these can neither lose a trained model nor go unexplained.
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    // A plugin may call setlocale, which must not put commas in the numbers that are printed.
    (void)uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    output out = {.is_terminal = isatty(STDOUT_FILENO)};
    status outcome = dispatch(argv + (argc > 0), &out);
    status written = output_finish(&out);
    if (outcome == STATUS_DONE)
        stop_pass_on();
    return (int)(outcome == STATUS_DONE ? written : outcome);
}
