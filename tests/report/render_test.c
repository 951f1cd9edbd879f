// Profiles as text, as a page and side by side.
#include "api/weft.h"
#include "base/memory.h"
#include "report/say.h"
#include "tests/report/profiles.h"

// These free the profiles. Where this one is inlined, GCC 12 takes its result for `&text`.
__attribute__((noinline)) static char *render(wf_json *profile, weft_profile_format format) {
    char *json = test_profile_text(profile), *text = NULL;
    CHECK_OK(weft_profile_render(json, format, &text));
    wf_free(json);
    return text;
}

static char *compare(wf_json *before, wf_json *after, weft_profile_format format) {
    char *first = test_profile_text(before), *second = test_profile_text(after), *text = NULL;
    CHECK_OK(weft_profile_compare(first, second, format, &text));
    wf_free(first);
    wf_free(second);
    return text;
}

static void check_fits_a_terminal(const char *text) {
    size_t column = 0;
    for (const char *at = text; *at; at++) {
        column = *at == '\n' ? 0 : column + ((*at & 0xC0) != 0x80);
        if (column > 100 || (*at != '\n' && (unsigned char)*at < ' '))
            FAIL("a long line or a control at byte %td of:\n%s", at - text, text);
    }
}

TEST(figures_keep_three_digits_across_their_units) {
    CHECK_TEXT(wf_say_seconds(999.4e-9).text, "999 ns");
    CHECK_TEXT(wf_say_seconds(999.6e-6).text, "1.00 ms");
    CHECK_TEXT(wf_say_seconds(-0.01251).text, "-12.5 ms");
    CHECK_TEXT(wf_say_seconds(4000).text, "4000 s");
    CHECK_TEXT(wf_say_bytes(1536).text, "1.50 KiB");
    CHECK_TEXT(wf_say_count(9996).text, "10.0k");
    CHECK_TEXT(wf_say_whole(-123456).text, "-123,456");
    CHECK_TEXT(wf_say_share(0.0996).text, "10%");
    CHECK_TEXT(wf_say_share(0.004).text, "0.4%");
    CHECK_TEXT(wf_say_whole(1e29).text, ">1e15");
}

TEST(the_text_has_each_section_in_order) {
    char *text = render(PROFILE("transfers.numa_bytes=2048000"), WEFT_PROFILE_TEXT);
    const char *const parts[] = {
        "1,000 steps in 1.00 s on 2 threads: 1.00 ms a step, 512,000 rows/s",
        "1. Nothing stands out",
        "  h1     1.00k  600 ms    33%  590 us  1.25 ms  2.00 us     40.0  1.50  1.50 MiB\n  h2 ",
        "dense (2)",
        "Critical path: 900 us of a run's 970 us (93%)",
        "h1    backward  400 us    44%",
        "Workers: 90% in nodes, 1.0% waiting for input, 7.0% idle, 2.0% between runs",
        "batch      10.0 ms   100 ms     300 ms",
        "Transfers: 2.00 KiB a step",
        "e      60.0k  3.81 MiB      400k       25%",
    };
    const char *at = text;
    for (size_t i = 0; i < WF_COUNT(parts); i++) {
        CHECK_HAS(at, parts[i]);
        at = strstr(at, parts[i]);
    }
    check_fits_a_terminal(text);
    weft_text_free(text);
}

TEST(a_long_tail_of_nodes_is_summed) {
    wf_json *profile = PROFILE("threads=2");
    test_profile_add_nodes(profile, 200, 1);
    char *text = render(profile, WEFT_PROFILE_TEXT);
    CHECK_HAS(text, "(200 more)         200 ms    10%");
    CHECK(!strstr(text, "n17"));
    weft_text_free(text);
}

#define LONG_NAME                                                                                  \
    "tower/ééééééééééééééééééééééééééééééé/"                        \
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa/end"

static wf_json *oddly_named(void) {
    const char *long_name = "nodes.2.name='" LONG_NAME "'";
    return PROFILE("graph='a\\u001b[2J\\n\\u009b\\u202e.json'", long_name, "nodes.2.seconds=9",
                   "nodes.3.name='h\\r2'", "ops.0.op='\\u0007'",
                   "critical_path.nodes.0.phase='\\t'", "tables.0.name='\\u001b'");
}

TEST(names_cannot_steer_or_overflow_a_terminal) {
    char *text = render(oddly_named(), WEFT_PROFILE_TEXT);
    check_fits_a_terminal(text);
    CHECK_HAS(text, "Profile of a\\x1b[2J\\x0a\\x9b\\u202e.json\n");
    CHECK_HAS(text, "aaa/end  1.00k");
    weft_text_free(text);
    text = compare(PROFILE("threads=2"), oddly_named(), WEFT_PROFILE_TEXT);
    check_fits_a_terminal(text);
    CHECK_HAS(text, "h\\x0d2");
    weft_text_free(text);
}

static size_t count_of(const char *text, const char *part) {
    size_t count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}

#define MARKUP "</script></title></pre><!--<img src=x>&"

TEST(the_page_holds_the_profile_and_names_stay_text) {
    const char *const changes[] = {"graph='" MARKUP "'", "nodes.2.name='" MARKUP "'",
                                   "nodes.2.seconds=9", NULL};
    const char *opening = "<script id=\"profile\" type=\"application/json\">";
    wf_json *profile = test_profile(changes), *held = NULL;
    char *page = render(test_profile(changes), WEFT_PROFILE_HTML);
    CHECK(count_of(page, "</script>") == 2 && count_of(page, "</title>") == 1);
    CHECK(count_of(page, "</pre>") == 1 && !strstr(page, "<img") && !strstr(page, "<!--"));
    CHECK_HAS(page, "<title>Weft profile: &lt;/script&gt;&lt;/title&gt;");
    CHECK_HAS(page, opening);
    const char *data = strstr(page, opening) + strlen(opening);
    CHECK_OK(wf_json_parse(data, (size_t)(strstr(data, "</script>") - data), NULL, &held));
    CHECK(wf_json_equal(held, profile));
    CHECK_HAS(data, "showProfile(readProfile(");
    wf_json_free(held);
    wf_json_free(profile);
    weft_text_free(page);
}

// Twice the steps in the same time, with `h2` renamed.
static wf_json *faster(void) {
    return PROFILE("steps=2000", "rows=1024000", "nodes.3.name='wide'", "nodes.1.seconds=0.8");
}

TEST(a_comparison_is_per_step_and_lists_what_appeared_and_went) {
    char *text = compare(PROFILE("threads=2"), faster(), WEFT_PROFILE_TEXT);
    CHECK_HAS(text, "from 512,000 to 1,024,000, which is 2.00 times");
    CHECK_HAS(text, "1.00 ms   500 us   -500 us  -50%");
    CHECK_HAS(text, "  h2        dense  500 us       -  -500 us      went\n"
                    "  h1        dense  600 us  300 us  -300 us      -50%\n"
                    "  wide      dense       -  250 us  +250 us  appeared\n");
    CHECK_HAS(text, "(1 more)         400 us  400 us        0");
    CHECK_HAS(text, "Appeared: wide\n\nWent: h2\n");
    weft_text_free(text);
}

TEST(a_comparison_as_json_holds_every_node) {
    char *text = compare(PROFILE("threads=2"), faster(), WEFT_PROFILE_JSON);
    wf_json *json = NULL;
    CHECK_OK(wf_json_parse(text, strlen(text), NULL, &json));
    CHECK(wf_json_count(wf_json_get(json, "nodes")) == 5);
    CHECK_TEXT(wf_json_describe(wf_json_get(wf_json_get(json, "after"), "step_seconds")).text,
               "0.0005");
    CHECK_HAS(text,
              "{\"name\": \"h2\", \"op\": \"dense\", \"status\": \"went\", \"before_seconds\": "
              "0.0005, \"after_seconds\": 0.0, \"change_seconds\": -0.0005}");
    wf_json_free(json);
    weft_text_free(text);
}

#define HEAD "{\"weft_profile\": 1, \"steps\": 1, \"seconds\": 1, \"threads\": 1"

TEST(what_is_not_a_profile_is_refused_with_its_cause) {
    const char *const cases[][2] = {
        {"", "profile:1"},
        {HEAD ",\n\"nodes\": [", "profile:2"},
        {"[1]", "not a profile"},
        {"{\"weft\": 1, \"nodes\": []}", "not a profile"},
        {"{\"weft_profile\": 2}", "has format 2, and this Weft reads format 1"},
        {HEAD "}", "has no \"nodes\""},
        {HEAD ", \"nodes\": {}}", "\"nodes\": expected a list, got an object"},
        {HEAD ", \"nodes\": [{}, 3]}", "\"nodes\": item 2: expected an object, got 3"},
        {HEAD ", \"nodes\": [{\"seconds\": \"x\"}]}", "item 1: \"seconds\": expected a number"},
        {HEAD ", \"nodes\": [{\"seconds\": 1e300}]}", "expected a number below 1e30"},
        {HEAD ", \"nodes\": [{\"name\": \"a\"}, {\"name\": \"a\"}]}", "\"a\" is there twice"},
        {HEAD ", \"nodes\": [], \"graph\": 1}", "\"graph\": expected a string"},
    };
    const char *least = HEAD ", \"nodes\": []}";
    char *text = NULL;
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        CHECK_FAILS(weft_profile_render(cases[i][0], WEFT_PROFILE_TEXT, &text), cases[i][1]);
        CHECK_FAILS(weft_profile_compare(least, cases[i][0], WEFT_PROFILE_TEXT, &text),
                    "second profile");
        CHECK(!text);
    }
    CHECK_FAILS(weft_profile_render(least, (weft_profile_format)9, &text), "no format 9");
    CHECK_FAILS(weft_profile_compare(least, least, WEFT_PROFILE_HTML, &text), "text or JSON");
    CHECK_FAILS(weft_profile_render(NULL, WEFT_PROFILE_HTML, &text), "json");
    CHECK_FAILS(weft_profile_render(least, WEFT_PROFILE_HTML, NULL), "text");
    CHECK_FAILS(weft_profile_compare(least, NULL, WEFT_PROFILE_TEXT, &text), "after_json");
    CHECK_OK(weft_profile_render(least, WEFT_PROFILE_TEXT, &text));
    weft_text_free(text);
}
