#include "io/row.h"

#include "io/digits.h"

wf_error *wf_row_add_weighted(wf_row *row, size_t list, wf_string pair) {
    wf_string number = pair;
    wf_string text = wf_take_part(&number, ':');
    float weight = 1;
    if (number.bytes && text.size == 0)
        return wf_fail(WF_BAD_DATA, "nothing comes before the colon in %s",
                       wf_quote_text(pair).text);
    bool plain = !number.bytes || (number.size == 1 && number.bytes[0] == '1');
    plain = plain || (number.size && wf_digits_float(number, &weight));
    if (!plain && !wf_parse_float(number.bytes, number.size, &weight))
        return wf_fail(WF_BAD_DATA, "expected a number after the colon, in %s",
                       wf_quote_text(pair).text);
    return wf_row_add(row, list, text, weight);
}

wf_error *wf_row_add_each(wf_row *row, size_t list, wf_string text) {
    while (text.bytes)
        WF_TRY(wf_row_add_weighted(row, list, wf_trim_spaces(wf_take_part(&text, ','))));
    return NULL;
}

wf_error *wf_row_add_words(wf_row *row, size_t list, wf_string text) {
    for (wf_string word; (word = wf_take_word(&text)).size;)
        WF_TRY(wf_row_add(row, list, word, 1));
    return NULL;
}

// Records mostly name their fields in one order, so a guess spares most of the hashing.
static int32_t find_exactly(wf_row *row, wf_string name) {
    const wf_columns *columns = &row->schema->columns;
    const wf_data_field *field = &columns->fields[row->successors[row->last_field]];
    if (!wf_same_text((wf_string){field->name, field->name_size}, name))
        field = wf_columns_find_exactly(columns, name);
    if (!field)
        return WF_FIELD_ABSENT;
    uint32_t index = (uint32_t)(field - columns->fields);
    row->successors[row->last_field] = index;
    row->last_field = index;
    return (int32_t)index;
}

wf_mention wf_row_mention(wf_row *row, wf_string name, size_t *field) {
    const wf_columns *columns = &row->schema->columns;
    int32_t index = find_exactly(row, name);
    int32_t naming = WF_NAMED_EXACTLY;
    if (index == WF_FIELD_ABSENT) {
        const wf_data_field *namesake = wf_columns_find(columns, name);
        if (!namesake)
            return WF_MENTION_IGNORED;
        index = (int32_t)(namesake - columns->fields);
        naming = WF_NAMED_RECASED;
    }
    *field = (size_t)index;
    if (row->cell_of[index] >= naming)
        return row->cell_of[index] == naming ? WF_MENTION_REPEATED : WF_MENTION_IGNORED;
    row->cell_of[index] = naming;
    return WF_MENTION_FIRST;
}

wf_error *wf_row_blame_field(const wf_row *row, size_t field, wf_error *error) {
    return wf_error_wrap(error, "field %s", wf_quote(row->schema->columns.fields[field].name).text);
}
