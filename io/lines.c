#include "io/lines.h"

#include "io/names.h"
#include "io/row.h"

// ---- Misspelled names

// What can stand next to a name in jsonl, slot or xdl.
static const char name_bounds[] = "\"|;@: \t";

enum { FIELD_SET_BYTES = 2 * WF_MOST_FIELDS / 8 }; // with room for a format's own fields

static void mark_mentions(const wf_columns *columns, wf_string line, uint8_t *mentioned) {
    for (size_t begin = 0, end = 0; begin < line.size; begin = ++end) {
        while (end < line.size && !strchr(name_bounds, line.bytes[end]))
            end++;
        const wf_data_field *field =
            wf_columns_find(columns, wf_span(line.bytes + begin, line.bytes + end));
        for (; field; field = field->namesake) {
            size_t index = (size_t)(field - columns->fields);
            mentioned[index / 8] |= (uint8_t)(1 << index % 8);
        }
    }
}

static bool may_be_mentioned(const wf_columns *columns, const wf_column *column,
                             const uint8_t *mentioned) {
    for (size_t i = 0; i < column->field_count; i++) {
        size_t index = column->fields[i];
        const char *name = columns->fields[index].name;
        if (mentioned[index / 8] >> index % 8 & 1 || name[0] == '$' || strpbrk(name, name_bounds))
            return true;
    }
    return false;
}

// Where fields go by name and may be absent, a misspelled one would read as empty without a word.
static void report_unmentioned(const wf_schema *schema, const wf_sample *sample, const char *file,
                               wf_text *notices) {
    const wf_columns *columns = &schema->columns;
    if (schema->format->by_position || sample->count == 0)
        return;
    uint8_t mentioned[FIELD_SET_BYTES] = {0};
    for (size_t i = 0; i < sample->count; i++)
        mark_mentions(columns, sample->lines[i], mentioned);
    for (const wf_column *column = columns->items; column < columns->items + columns->count;
         column++)
        if ((column->sparse || column->has_default) &&
            !may_be_mentioned(columns, column, mentioned))
            wf_text_format(notices, "%s: the first rows have no field of column %s, such as %s\n",
                           file, wf_quote(column->name).text,
                           wf_quote(columns->fields[column->fields[0]].name).text);
}

// ---- Layouts

static wf_error *inspect(const wf_schema *schema, const wf_sample *sample, wf_layout *layout) {
    return schema->format->inspect ? schema->format->inspect(schema, sample, layout) : NULL;
}

wf_error *wf_lines_detect(const wf_schema *schema, const wf_head *head, wf_arena *arena,
                          wf_text *notices, const wf_layout **layout) {
    const wf_syntax syntax = {.newline = head->newline, .comment = schema->format->comment};
    wf_sample sample = {0};
    wf_string rest = {head->text, head->size};
    for (int64_t number = 1; rest.size && sample.count < WF_SAMPLE_ROWS; number++) {
        wf_string line = wf_take_until(&rest, head->newline);
        line.size = wf_cut_trim(syntax, line.bytes, line.size);
        if (line.size && (rest.bytes || head->whole)) {
            sample.numbers[sample.count] = number;
            sample.lines[sample.count++] = line;
        }
    }
    if (schema->format->inspect && sample.count < head->least_rows)
        return NULL;
    wf_layout *made = NULL;
    WF_TRY(WF_ARENA_NEW(arena, &made, 1));
    *made = (wf_layout){.name = head->name, .syntax = syntax, .data_line = 1};
    WF_TRY(inspect(schema, &sample, made));
    report_unmentioned(schema, &sample, head->name, notices);
    *layout = made;
    return NULL;
}

wf_error *wf_lines_detect_loose(const wf_schema *schema, const wf_records *records,
                                wf_layout *layout) {
    wf_sample sample = {.count = WF_MIN(records->count, WF_SAMPLE_ROWS), .loose = true};
    for (size_t i = 0; i < sample.count; i++) {
        const wf_record *record = &records->items[i];
        sample.lines[i] = (wf_string){records->text + record->offset, record->size};
        sample.numbers[i] = record->line;
    }
    layout->syntax = (wf_syntax){.newline = '\n'};
    return inspect(schema, &sample, layout);
}
