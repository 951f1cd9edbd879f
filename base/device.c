#include "base/device.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/number.h"

static const char *const device_names[] = {"auto", "cpu", "cuda"};

wf_error *wf_device_parse(const char *text, wf_device *device) {
    size_t length = strcspn(text, ":");
    const char *digits = text[length] ? text + length + 1 : NULL;
    int64_t unit = WF_ANY_UNIT;
    bool unit_fits = !digits || (wf_parse_int64(digits, strlen(digits), &unit) && unit >= 0 &&
                                 unit <= INT16_MAX);
    for (size_t kind = digits ? WF_DEVICE_CPU : 0; unit_fits && kind < WF_COUNT(device_names);
         kind++) {
        if (strlen(device_names[kind]) == length && memcmp(text, device_names[kind], length) == 0) {
            *device = (wf_device){(wf_device_kind)kind, (int)unit};
            return NULL;
        }
    }
    return wf_fail(WF_INVALID_ARGUMENT, "%s is not a device: use auto, cpu, cpu:N, cuda or cuda:N",
                   wf_quote(text).text);
}

wf_error *wf_device_parse_override(const char *text, wf_device *device) {
    WF_TRY(wf_device_parse(text, device));
    if (device->kind == WF_DEVICE_AUTO)
        device->kind = WF_DEVICE_CPU;
    return NULL;
}

wf_phrase wf_device_text(wf_device device) {
    wf_phrase phrase;
    const char *name = device_names[device.kind];
    if (device.kind == WF_DEVICE_AUTO || device.unit == WF_ANY_UNIT)
        (void)snprintf(phrase.text, sizeof phrase.text, "%s", name);
    else
        (void)snprintf(phrase.text, sizeof phrase.text, "%s:%d", name, device.unit);
    return phrase;
}
