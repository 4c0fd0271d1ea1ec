#include "unwind/symbols/store.h"

#include <string.h>

/* Frames come sorted by address, so most have the function of the one before. */
static int add_function(struct profile *profile, const char *name)
{
    uint32_t latest = profile->symbols.count ? vec_last(&profile->symbols)->function : 0;
    return latest && name && strcmp(profile_text(profile, latest), name) == 0
               ? (int)latest
               : profile_add_string(profile, name);
}

int symbol_chain_store(struct profile *profile, uint32_t frame, const struct symbol_chain *chain)
{
    for (uint32_t depth = 0; depth < chain->count; depth++) {
        const struct source_location *location = &chain->items[depth];
        struct profile_symbol symbol = {.frame = frame,
                                        .depth = depth,
                                        .line = location->line,
                                        .start_line = location->start_line};
        symbol.function = TRY(add_function(profile, location->function));
        symbol.file = TRY(profile_add_string(profile, location->file));
        TRY(profile_add_symbol(profile, symbol));
    }
    return 0;
}
