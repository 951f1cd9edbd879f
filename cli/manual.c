#include "cli/manual.h"

#include <string.h>

// Keeps roff from taking any of the text as a command, and from changing what is to be typed.
static void write_escaped(output *out, const char *text, size_t size) {
    static const char *const escapes[] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti"};
    if (size > 0 && text[0] == '.')
        output_text(out, "\\&");
    for (size_t i = 0; i < size; i++) {
        unsigned char c = (unsigned char)text[i];
        if (c < sizeof escapes / sizeof *escapes && escapes[c])
            output_text(out, escapes[c]);
        else
            output_bytes(out, text + i, 1);
    }
}

static void write_text(output *out, const char *text) {
    write_escaped(out, text, strlen(text));
}

// A line of prose, in which what stands between backquotes is bold.
static void write_prose(output *out, const char *text, size_t size) {
    bool bold = false;
    for (const char *mark = NULL; (mark = memchr(text, '`', size)); text = mark + 1) {
        write_escaped(out, text, (size_t)(mark - text));
        size -= (size_t)(mark - text) + 1;
        bold = !bold;
        output_text(out, bold ? "\\fB" : "\\fR");
    }
    write_escaped(out, text, size);
    output_text(out, "\n");
}

static void write_verbatim(output *out, const char *text, size_t size) {
    write_escaped(out, text, size);
    output_text(out, "\n");
}

static void write_lines(output *out, const char *text,
                        void (*write_line)(output *, const char *, size_t)) {
    while (*text) {
        size_t size = strcspn(text, "\n");
        write_line(out, text, size);
        text += size + (text[size] == '\n');
    }
}

static void write_examples(output *out, const char *examples) {
    output_text(out, ".EX\n");
    write_lines(out, examples, write_verbatim);
    output_text(out, ".EE\n");
}

// A bold term and what follows it, on a line of their own.
static void write_term(output *out, const char *prefix, const char *term, const char *rest) {
    output_format(out, "\\fB%s", prefix);
    write_text(out, term);
    output_text(out, rest[0] ? "\\fR " : "\\fR");
    write_text(out, rest);
    output_text(out, "\n");
}

static void write_flag(output *out, const char *name, const char *value, const char *doc) {
    output_text(out, ".TP\n");
    write_term(out, "", name, value);
    write_lines(out, doc, write_prose);
}

static void write_verb(output *out, const verb *each) {
    output_text(out, ".SS ");
    write_lines(out, each->syntax.name, write_verbatim);
    write_term(out, "weft ", each->syntax.name, each->usage);
    output_text(out, ".PP\n");
    write_lines(out, each->details, write_prose);
    options_each(each->syntax.flags, write_flag, out);
    output_text(out, ".PP\nExamples:\n.PP\n");
    write_examples(out, each->examples);
}

static const char introduction[] =
    ".SH NAME\n"
    "weft \\- train and serve sparse, embedding\\-heavy models from JSON graphs\n"
    ".SH SYNOPSIS\n"
    "\\fBweft\\fR VERB [ARGUMENTS] [FLAGS]\n"
    ".br\n"
    "\\fBweft\\fR [VERB] \\fB\\-\\-help\\fR\n"
    ".br\n"
    "\\fBweft \\-\\-version\\fR | \\fB\\-\\-man\\fR\n"
    ".SH DESCRIPTION\n"
    "A GRAPH is a JSON file that lists a model's nodes,\n"
    "and a MODEL is a folder that holds a graph and what it has learned.\n"
    "Results go to standard output; progress and errors go to standard error.\n";

static const char about_flags[] =
    ".SH OPTIONS\n"
    "A value follows its flag after a space or an equals sign, and \\fB\\-\\-\\fR ends the flags.\n"
    "Defaults are in brackets.\n"
    "Every verb takes these:\n";

static const char exit_statuses[] = ".SH EXIT STATUS\n"
                                    "0 when done, 1 on failure and 2 on wrong usage.\n";

void manual_write(const verb *const *verbs, const char *examples, output *out) {
    // Neither hyphenated nor stretched, so that flags and names read as they are typed.
    output_format(out, ".TH WEFT 1 \"\" \"weft %s\" \"User Commands\"\n.nr HY 0\n.nh\n.ad l\n",
                  weft_version());
    output_text(out, introduction);
    for (const verb *const *each = verbs; *each; each++)
        write_flag(out, (*each)->syntax.name, "", (*each)->summary);
    output_text(out, about_flags);
    options_each(FLAG_COMMON, write_flag, out);
    output_text(out, ".SH VERBS\n");
    for (const verb *const *each = verbs; *each; each++)
        write_verb(out, *each);
    output_text(out, exit_statuses);
    output_text(out, ".SH EXAMPLES\n");
    write_examples(out, examples);
}
