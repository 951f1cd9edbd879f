#include "tests/fuzz/mutate.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "tests/fuzz/target.h"

// clang-format off
static const char *const numbers[] = {
    "0", "0", "1", "1", "2", "2", "3", "4", "5", "7", "-1", "-1", "-2", "-3", "17", "33", "255", "256",
    "65536", "2147483647", "2147483648", "-2147483648", "4294967296", "1099511627776",
    "4611686018427387904", "9223372036854775807", "-9223372036854775808", "18446744073709551615",
    "0.5", "-0.0", "1e-45", "3e38", "-3e38"};
static const char *const other_values[] = {
    "true", "false", "null", "\"\"", "\"a\"", "\"*\"", "\"forever\"", "[]", "[[]]", "[[], []]", "{}",
    "[0]", "[1]", "[-1]", "[2, 0]", "[0, 2]", "[1, 0]", "[-1, 2]", "[2, 3]", "[2, 1, 2]",
    "[[1, 2], [3, 4]]", "[\"a\", \"\"]", "{\"type\": \"orthogonal\"}", "{\"type\": \"he_normal\"}"};
// clang-format on

typedef struct {
    char *text;
    size_t size, room;
    uint64_t seed, draws;
} mutation;

typedef struct {
    size_t begin, end;
} span;

static size_t below(mutation *m, size_t limit) {
    return (size_t)(wf_random(m->seed, m->draws++) % limit);
}

#define ANY_OF(m, array) (array)[below(m, WF_COUNT(array))]

// One of the items of a list of pointers that ends with NULL, or NULL if there are none.
static const void *any_listed(mutation *m, const void *list) {
    const void *const *items = list;
    size_t count = 0;
    while (items && items[count])
        count++;
    return count ? items[below(m, count)] : NULL;
}

static const weft_op_info *const *get_ops(void) {
    static const weft_op_info *const *ops;
    if (!ops)
        wf_error_free(fuzz_must(weft_ops_list(NULL, &ops), "list the ops"));
    return ops;
}

// ---- Finding and replacing

static size_t replace(mutation *m, span old, const char *with) {
    size_t length = strlen(with);
    size_t size = m->size - (old.end - old.begin) + length;
    if (old.end == 0 || size > m->room)
        return 0;
    memmove(m->text + old.begin + length, m->text + old.end, m->size - old.end);
    memcpy(m->text + old.begin, with, length); // NOLINT(bugprone-not-null-terminated-result)
    return size;
}

// The text between the quotes of some string that follows `lead`. It is {0, 0} if there is none.
static span any_string_after(mutation *m, const char *lead) {
    span chosen = {0};
    const char *end = m->text + m->size;
    size_t seen = 0;
    for (const char *at = m->text; (at = memmem(at, (size_t)(end - at), lead, strlen(lead)));) {
        at += strlen(lead);
        const char *quote = memchr(at, '"', (size_t)(end - at));
        if (quote && below(m, ++seen) == 0)
            chosen = (span){(size_t)(at - m->text), (size_t)(quote - m->text)};
    }
    return chosen;
}

static wf_phrase text_of(const mutation *m, span s) {
    wf_phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%.*s", (int)(s.end - s.begin),
                   m->text + s.begin);
    return phrase;
}

static wf_phrase any_name(mutation *m) {
    return text_of(m, any_string_after(m, "\"name\": \""));
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

// Whole numbers are mostly sizes, axes and ids, and so are chosen more often.
static span any_number(mutation *m) {
    span chosen = {0};
    size_t total = 0;
    for (size_t at = 1; at < m->size; at++) {
        if (!is_one_of(m->text[at], "-0123456789") || !is_one_of(m->text[at - 1], " [,"))
            continue;
        span s = {at, at};
        while (s.end < m->size && is_one_of(m->text[s.end], "-+.eE0123456789"))
            s.end++;
        size_t weight = memchr(m->text + at, '.', s.end - at) ? 1 : 10;
        total += weight;
        chosen = below(m, total) < weight ? s : chosen;
    }
    return chosen;
}

// ---- The changes

static size_t change_number(mutation *m) {
    return replace(m, any_number(m), below(m, 8) ? ANY_OF(m, numbers) : ANY_OF(m, other_values));
}

static size_t change_input(mutation *m) {
    return replace(m, any_string_after(m, below(m, 3) ? "\"inputs\": [\"" : "\", \""),
                   any_name(m).text);
}

static size_t change_dtype(mutation *m) {
    return replace(m, any_string_after(m, "type\": \""),
                   weft_dtype_name((weft_dtype)below(m, WEFT_ID128 + 1)));
}

static size_t change_op(mutation *m) {
    const weft_op_info *op = any_listed(m, get_ops());
    return replace(m, any_string_after(m, "\"op\": \""), op->name);
}

static void append(wf_phrase *phrase, const char *before, const char *text, const char *after) {
    size_t used = strlen(phrase->text);
    (void)snprintf(phrase->text + used, sizeof phrase->text - used, "%s%s%s", before, text, after);
}

static void append_attribute(mutation *m, const weft_attribute_info *attribute, wf_phrase *out) {
    append(out, ", \"", attribute->name, "\": ");
    if (attribute->choices)
        append(out, "\"", any_listed(m, attribute->choices), "\"");
    else if (strcmp(attribute->kind, "true or false") == 0)
        append(out, "", other_values[below(m, 2)], "");
    else if (strstr(attribute->kind, "number") && below(m, 8))
        append(out, "", ANY_OF(m, numbers), "");
    else
        append(out, "", below(m, 3) ? ANY_OF(m, other_values) : ANY_OF(m, numbers), "");
}

static size_t add_attribute(mutation *m) {
    span name = any_string_after(m, "\"op\": \"");
    const weft_op_info *const *op = get_ops();
    while (*op && strcmp((*op)->name, text_of(m, name).text) != 0)
        op++;
    const weft_attribute_info *attribute = *op ? any_listed(m, (*op)->attributes) : NULL;
    if (!attribute)
        return 0;
    wf_phrase added = {"\""};
    append_attribute(m, attribute, &added);
    return replace(m, (span){name.end, name.end + 1}, added.text);
}

static size_t add_node(mutation *m) {
    static const char lead[] = "\"nodes\": [";
    const char *list = memmem(m->text, m->size, lead, strlen(lead));
    if (!list)
        return 0;
    const weft_op_info *op = any_listed(m, get_ops());
    wf_phrase node;
    (void)snprintf(node.text, sizeof node.text,
                   "{\"name\": \"n%zu\", \"op\": \"%s\", \"inputs\": [", below(m, 1000), op->name);
    for (size_t i = 0; op->inputs[i] && (!op->inputs[i]->optional || below(m, 2)); i++)
        append(&node, i ? ", \"" : "\"", any_name(m).text, "\"");
    append(&node, "", "]", "");
    for (size_t i = 0; op->attributes[i]; i++)
        if (op->attributes[i]->required || below(m, 8) == 0)
            append_attribute(m, op->attributes[i], &node);
    append(&node, "", "}, ", "");
    size_t at = (size_t)(list - m->text) + strlen(lead);
    return replace(m, (span){at, at}, node.text);
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is changed through the struct
size_t mutate_graph(char *text, size_t size, size_t room, uint64_t seed) {
    static size_t (*const changes[])(mutation *) = {
        change_number, change_number, change_number, change_input, change_dtype,
        change_op,     add_attribute, add_attribute, add_node,     add_node};
    mutation m = {text, size, room, seed, 0};
    return ANY_OF(&m, changes)(&m);
}
