#include "io/lines.h"

#include "io/row.h"

static wf_error *inspect(const wf_schema *schema, const wf_sample *sample, wf_layout *layout) {
    return schema->format->inspect ? schema->format->inspect(schema, sample, layout) : NULL;
}

wf_error *wf_lines_detect(const wf_schema *schema, const wf_head *head, wf_arena *arena,
                          wf_text *notices, const wf_layout **layout) {
    (void)notices;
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
