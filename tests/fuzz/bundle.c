#include "tests/fuzz/bundle.h"

#include <stdio.h>
#include <string.h>

#include "tests/fuzz/target.h"

weft_string bundle_take_until(weft_string *rest, const char *mark) {
    const char *found = rest->size ? memmem(rest->bytes, rest->size, mark, strlen(mark)) : NULL;
    weft_string taken = {rest->bytes, found ? (size_t)(found - rest->bytes) : rest->size};
    size_t used = taken.size + (found ? strlen(mark) : 0);
    *rest = (weft_string){rest->bytes + used, rest->size - used};
    return taken;
}

static const char part_mark[] = "\n#### ";

bundle_part bundle_first(weft_string input) {
    bundle_part part = {.rest = input};
    part.bytes = bundle_take_until(&part.rest, part_mark);
    return part;
}

bool bundle_next(bundle_part *part) {
    if (part->rest.size == 0)
        return false;
    weft_string name = bundle_take_until(&part->rest, "\n");
    (void)snprintf(part->name, sizeof part->name, "%.*s", (int)name.size, name.bytes);
    part->bytes = bundle_take_until(&part->rest, part_mark);
    return true;
}

static bool is_file(const bundle_part *part) {
    const char *name = part->name;
    size_t plain = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-.");
    // The targets' own folders have no dot in their names.
    return name[plain] == '\0' && name[0] != '.' && strchr(name, '.');
}

void bundle_write(const bundle_part *part) {
    if (is_file(part))
        fuzz_write_file(part->name, part->bytes);
}

bundle_part bundle_first_file(weft_string input) {
    for (bundle_part part = bundle_first(input); bundle_next(&part);)
        if (is_file(&part))
            return part;
    return (bundle_part){0};
}
