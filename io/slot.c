// Paddle's slot format: pairs of "slot:value", or "value:slot", in any order.
#include "io/lines.h"
#include "io/row.h"
#include "io/schema.h"

static wf_error *split(wf_row *row, wf_string line) {
    bool value_first = row->schema->value_first;
    wf_row_forget_names(row);
    for (wf_string word; (word = wf_take_word(&line)).size;) {
        // A value may hold colons, and a slot's name may not.
        const char *colon =
            value_first ? memrchr(word.bytes, ':', word.size) : memchr(word.bytes, ':', word.size);
        if (!colon)
            return wf_fail(WF_BAD_DATA, "expected %s, got %s",
                           value_first ? "value:slot" : "slot:value", wf_quote_text(word).text);
        wf_string left = wf_span(word.bytes, colon);
        wf_string right = wf_span(colon + 1, word.bytes + word.size);
        size_t field = 0;
        wf_mention mention = wf_row_mention(row, value_first ? right : left, &field);
        if (mention == WF_MENTION_FIRST)
            row->lists[field] = (wf_entry_list){0};
        if (mention != WF_MENTION_IGNORED && row->needs[field])
            WF_TRY(wf_row_add(row, field, value_first ? left : right, 1));
    }
    return NULL;
}

// Read the wrong way round, pairs name no slot, and every bag would be empty.
static wf_error *inspect(const wf_schema *schema, const wf_sample *sample, wf_layout *layout) {
    size_t known[2] = {0}; // the names of slots before and after the colons
    for (size_t i = 0; i < sample->count; i++) {
        wf_string line = sample->lines[i];
        for (wf_string word; (word = wf_take_word(&line)).size;) {
            known[0] += wf_columns_find(&schema->columns, wf_take_until(&word, ':')) != NULL;
            known[1] += wf_columns_find(&schema->columns, word) != NULL;
        }
    }
    if (sample->loose || known[schema->value_first] || !known[!schema->value_first])
        return NULL;
    return wf_fail(WF_BAD_DATA,
                   "%s: the slots' names come %s the colons; set \"value_first\" to %s",
                   layout->name, schema->value_first ? "before" : "after",
                   schema->value_first ? "false" : "true");
}

const wf_format wf_slot_format = {
    .rules = {.lists = true},
    .detect = wf_lines_detect,
    .detect_loose = wf_lines_detect_loose,
    .inspect = inspect,
    .split = split,
    .list_raw = wf_row_add_words,
};
