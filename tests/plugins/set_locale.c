// A plugin that adopts the environment's locale, as many libraries do when they start.
#include <locale.h>

#include "api/weft.h"

weft_error *weft_plugin_init(weft_registry *registry) {
    (void)registry;
    return setlocale(LC_ALL, "") ? NULL : weft_error_create(WEFT_UNAVAILABLE, "no such locale");
}
