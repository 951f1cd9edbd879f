#include "runtime/gpu/gpus.h"

#include <math.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "runtime/module.h"

static wf_error *describe(wf_gpus *gpus, int gpu) {
    if (gpu >= WF_MOST_GPUS)
        return wf_fail(WF_UNAVAILABLE, "a session can use only the first %d", WF_MOST_GPUS);
    if (gpus->present && !gpus->accelerator) {
        gpus->facts[gpu] = gpus->facts[0];
        return NULL;
    }
    const void *table = gpus->accelerator;
    if (!table)
        WF_TRY(wf_module_load("cuda", &table));
    gpus->accelerator = table;
    return gpus->accelerator->describe(gpu, &gpus->facts[gpu]);
}

wf_error *wf_gpus_require(wf_gpus *gpus, int gpu) {
    if (gpu < WF_MOST_GPUS && (gpus->present >> gpu & 1))
        return NULL;
    WF_TRY(wf_error_wrap(describe(gpus, gpu), "there is no device cuda:%d", gpu));
    gpus->present |= 1U << gpu;
    return NULL;
}

void wf_gpus_free(wf_gpus *gpus) {
    wf_free(gpus->tables);
}

// ---- Descriptions

// Reads a number, and then perhaps a unit. It is 0 for anything else.
static double read_amount(const char *text, size_t size, double step) {
    static const char units[] = "KMGTP";
    const char *unit = size ? strchr(units, text[size - 1]) : NULL;
    double amount = 0;
    if (!wf_parse_double(text, size - (unit != NULL), &amount))
        return 0;
    return unit ? amount * pow(step, (double)(unit - units + 1)) : amount;
}

enum { MEMORY, FLOPS, BANDWIDTH, LINK, FIGURES };

static wf_error *read_figure(const char *text, size_t length, double *figures) {
    static const char *const keys[FIGURES] = {"memory=", "flops=", "bandwidth=", "link="};
    for (size_t i = 0; i < FIGURES; i++) {
        size_t key = strlen(keys[i]);
        if (strncmp(text, keys[i], key) != 0)
            continue;
        figures[i] = read_amount(text + key, length - key, i == MEMORY ? 1024 : 1000);
        if (figures[i] >= 1 && figures[i] <= 1e18)
            return NULL;
        return wf_fail(WF_INVALID_ARGUMENT,
                       "%s needs an amount from 1 to 10^18, such as 512M or 1.5T", keys[i]);
    }
    return wf_fail(WF_INVALID_ARGUMENT,
                   "each word must start with memory=, flops=, bandwidth= or link=");
}

wf_error *wf_gpus_describe(wf_gpus *gpus, const char *text) {
    double figures[FIGURES] = {0x1p34, 20e12, 900e9, 25e9};
    for (const char *at = text + strspn(text, " "); *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        WF_TRY(wf_error_wrap(read_figure(at, length, figures), "%s does not describe a GPU",
                             wf_quote(text).text));
        at += length;
    }
    gpus->present = 1;
    gpus->facts[0] = (wf_gpu_facts){"described", (size_t)figures[MEMORY], figures[FLOPS],
                                    figures[BANDWIDTH], figures[LINK]};
    return NULL;
}
