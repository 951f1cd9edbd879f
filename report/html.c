// A profile as one web page: its JSON, and the script in report/page that draws it.
#include "report/render.h"
#include "report/say.h"

// report/page/embed makes these.
extern const char wf_page_style[], wf_page_script[];

// Appends `inner` and frees it. `escape` gives what stands for a character, or NULL to keep it.
static void append_escaped(wf_text *out, wf_text *inner, const char *(*escape)(char)) {
    for (size_t i = 0; i < inner->size; i++) {
        const char *replacement = escape(inner->bytes[i]);
        if (replacement)
            wf_text_append(out, replacement);
        else
            wf_text_append_bytes(out, &inner->bytes[i], 1);
    }
    wf_text_inherit_error(out, inner);
    wf_text_free(inner);
}

static const char *as_html(char c) {
    return c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : NULL;
}

// JSON has this character only in strings, and without it nothing can end the script element.
static const char *as_json_in_script(char c) {
    return c == '<' ? "\\u003c" : NULL;
}

static void write_head(const wf_report *report, wf_text *out) {
    wf_text title = {0};
    wf_text_append(out, "<head>\n<meta charset=\"utf-8\">\n"
                        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none';"
                        " style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
                        "<title>Weft profile: ");
    wf_append_harmless(&title, report->graph);
    append_escaped(out, &title, as_html);
    wf_text_format(out, "</title>\n<style>\n%s</style>\n</head>\n", wf_page_style);
}

static void write_body(const wf_report *report, const wf_json *json, wf_text *out) {
    wf_text text = {0}, data = {0};
    wf_text_append(out, "<body>\n<noscript><pre>");
    wf_report_write_text(report, &text);
    append_escaped(out, &text, as_html);
    wf_text_append(out, "</pre></noscript>\n<script id=\"profile\" type=\"application/json\">");
    wf_json_write(&data, json);
    append_escaped(out, &data, as_json_in_script);
    wf_text_format(out, "</script>\n<script>\n\"use strict\";\n%s</script>\n</body>\n",
                   wf_page_script);
}

void wf_report_write_html(const wf_report *report, const wf_json *json, wf_text *out) {
    wf_text_append(out, "<!DOCTYPE html>\n<html lang=\"en\">\n");
    write_head(report, out);
    write_body(report, json, out);
    wf_text_append(out, "</html>\n");
}
