#include "cli/progress.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/message.h"

enum { USUAL_WIDTH = 80, SHORTEST_BAR = 8, LONGEST_BAR = 30 };

static const double live_seconds = 0.1, plain_seconds = 10;

// Fields set apart by two spaces. One that would pass `width` is left out whole.
typedef struct {
    char text[1024];
    size_t size, width;
} line;

static line line_start(size_t width) {
    line self = {.width = width};
    if (width >= sizeof self.text)
        self.width = sizeof self.text - 1;
    return self;
}

CLI_PRINTF(2) static void line_add(line *self, const char *format, ...) {
    char field[256];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(field, sizeof field, format, args);
    va_end(args);
    const char *gap = self->size ? "  " : "";
    if (self->size + strlen(gap) + strlen(field) <= self->width)
        self->size += (size_t)snprintf(self->text + self->size, sizeof self->text - self->size,
                                       "%s%s", gap, field);
}

static void add_amount(line *self, double amount, const char *unit) {
    if (amount >= 999.5e3)
        line_add(self, "%.2fM %s", amount / 1e6, unit);
    else if (amount >= 10e3)
        line_add(self, "%.0fk %s", amount / 1e3, unit);
    else
        line_add(self, "%.0f %s", amount, unit);
}

static void add_epoch(line *self, const weft_report *report, int64_t epochs) {
    if (epochs > 0)
        line_add(self, "epoch %" PRId64 "/%" PRId64, report->epoch, epochs);
    else if (report->epoch > 1 || report->moment == WEFT_MOMENT_EPOCH_END)
        line_add(self, "epoch %" PRId64, report->epoch);
}

// A graph without a source has steps, but no rows.
static void add_count(line *self, const weft_report *report) {
    if (report->rows > 0)
        add_amount(self, (double)report->rows, "rows");
    else
        add_amount(self, (double)report->steps, "steps");
}

static void add_rate(line *self, const weft_report *report) {
    if (report->seconds > 0 && report->rows > 0)
        add_amount(self, (double)report->rows / report->seconds, "rows/s");
    else if (report->seconds > 0)
        add_amount(self, (double)report->steps / report->seconds, "steps/s");
}

static void add_metrics(line *self, const weft_report *report, const char *prefix) {
    for (size_t i = 0; i < report->metric_count; i++) {
        const char *name = report->metric_names[i];
        double value = report->metric_values[i];
        if (isnan(value))
            line_add(self, "%s%s -", prefix, name);
        else
            line_add(self, "%s%s %#.4g", prefix, name, value);
    }
}

static void add_time_left(line *self, const weft_report *report) {
    if (report->progress <= 0)
        return;
    double left = report->seconds * (1 - report->progress) / report->progress;
    if (left < 99.5)
        line_add(self, "%.0fs left", left);
    else if (left < 99.5 * 60)
        line_add(self, "%.0fm left", left / 60);
    else
        line_add(self, "%.1fh left", left / 3600);
}

static void add_bar(line *self, size_t cells, double share) {
    char bar[LONGEST_BAR + 1] = "";
    for (size_t i = 0; i < cells; i++)
        bar[i] = (double)i + 0.5 < share * (double)cells ? '#' : '.';
    line_add(self, "[%s]", bar);
}

static line describe(const progress *self, const weft_report *report, size_t width, size_t cells) {
    line text = line_start(width);
    add_epoch(&text, report, self->epochs);
    if (cells > 0)
        add_bar(&text, cells, report->progress);
    if (report->progress >= 0)
        line_add(&text, "%2.0f%%", floor(report->progress * 100));
    else
        add_count(&text, report);
    add_rate(&text, report);
    add_metrics(&text, report, "");
    add_time_left(&text, report);
    return text;
}

// Asked each time, since the window can be resized. Text in the last column would wrap.
static size_t terminal_width(void) {
    struct winsize window = {0};
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    return (size_t)(known ? window.ws_col : USUAL_WIDTH) - 1;
}

// The bar takes the room that the figures leave, in steps so that it does not jitter with them.
static void draw(progress *self, const weft_report *report) {
    size_t width = terminal_width();
    size_t used = describe(self, report, SIZE_MAX, 0).size + strlen("  []");
    size_t cells = 0;
    if (report->progress >= 0 && used + SHORTEST_BAR <= width)
        cells = used + LONGEST_BAR <= width ? LONGEST_BAR : SHORTEST_BAR;
    message_redraw(describe(self, report, width, cells).text);
    self->drawn = true;
}

progress progress_start(int64_t epochs) {
    const char *terminal = getenv("TERM");
    bool live = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    return (progress){
        .epochs = epochs, .report_seconds = live ? live_seconds : plain_seconds, .live = live};
}

void progress_update(progress *self, const weft_report *report) {
    if (report->seconds - self->updated < self->report_seconds)
        return;
    self->updated = report->seconds;
    if (self->live)
        draw(self, report);
    else
        message_tell("%s\n", describe(self, report, SIZE_MAX, 0).text);
}

void progress_end_epoch(progress *self, const weft_report *report) {
    line text = line_start(SIZE_MAX);
    add_epoch(&text, report, self->epochs);
    add_count(&text, report);
    add_rate(&text, report);
    add_metrics(&text, report, "");
    if (report->valid)
        add_metrics(&text, report->valid, "valid ");
    progress_clear(self);
    message_tell("%s\n", text.text);
}

void progress_clear(progress *self) {
    if (self->drawn)
        message_redraw("");
    self->drawn = false;
}
