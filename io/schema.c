#include "io/schema.h"

#include <string.h>

const char *const wf_format_names[] = {"csv",       "jsonl", "libsvm", "libffm",
                                       "multislot", "slot",  "xdl",    NULL};
static const wf_format *const formats[] = {
    &wf_csv_format,       &wf_jsonl_format, &wf_libsvm_format, &wf_libffm_format,
    &wf_multislot_format, &wf_slot_format,  &wf_xdl_format};

static wf_error *check_format_takes(const wf_format *format, const wf_schema_attrs *attrs) {
    bool csv = format == &wf_csv_format;
    const struct {
        const char *name;
        bool given, taken;
    } rules[] = {
        {"delimiter", attrs->delimiter != NULL, csv},
        {"header", attrs->header != NULL, csv},
        {"decimal", attrs->decimal != NULL, csv},
        {"fields", attrs->fields.count > 0, format->by_position},
        {"value_first", attrs->value_first, format == &wf_slot_format},
        {"group_by", attrs->group_by != NULL, format->groups},
    };
    for (size_t i = 0; i < WF_COUNT(rules); i++)
        if (rules[i].given && !rules[i].taken)
            return wf_fail(WF_BAD_GRAPH, "the format \"%s\" takes no \"%s\"",
                           wf_format_names[attrs->format], rules[i].name);
    return NULL;
}

static wf_error *read_dialect(wf_schema *schema, const wf_schema_attrs *attrs) {
    if (attrs->header) {
        bool present = false;
        WF_TRY(wf_error_wrap(wf_json_bool(attrs->header, &present), "\"header\""));
        schema->header = present ? WF_HEADER_PRESENT : WF_HEADER_ABSENT;
    }
    if (attrs->decimal) {
        bool comma = strcmp(attrs->decimal, ",") == 0;
        if (!comma && strcmp(attrs->decimal, ".") != 0)
            return wf_fail(WF_BAD_GRAPH, "\"decimal\": expected \".\" or \",\", got %s",
                           wf_quote(attrs->decimal).text);
        schema->decimal = comma ? WF_DECIMAL_COMMA_GIVEN : WF_DECIMAL_POINT_GIVEN;
    }
    const char *delimiter = attrs->delimiter;
    if (!delimiter)
        return NULL;
    if (strlen(delimiter) != 1 || strchr("\"\r\n", delimiter[0]))
        return wf_fail(WF_BAD_GRAPH,
                       "\"delimiter\": expected one ASCII character other than a quote or a line "
                       "break, got %s",
                       wf_quote(delimiter).text);
    schema->delimiter = delimiter[0];
    return NULL;
}

wf_error *wf_schema_read(wf_schema *schema, const wf_schema_attrs *attrs, wf_arena *arena) {
    schema->format = formats[attrs->format];
    schema->value_first = attrs->value_first;
    WF_TRY(check_format_takes(schema->format, attrs));
    WF_TRY(read_dialect(schema, attrs));
    const wf_columns_request request = {attrs->columns, attrs->fields, attrs->group_by,
                                        &schema->format->rules};
    return wf_columns_read(&schema->columns, &request, arena);
}
