/* The names of functions in DWARF, spelled as their symbols would be. A zeroed struct is ready. */
#pragma once

#include "base/interner.h"
#include "unwind/symbols/dwarf_unit.h"

struct dwarf_names {
    struct interner strings;
    struct map known; /* from the address of an entry to a string */
    /* The children of the entries that were searched. */
    VEC(const uint8_t *) children;
    struct map child_bounds; /* from an entry's address to its list's start (tag 0) and end (1) */
};

/* Sets `name` for a function or an inlined call; NULL if it has none. `is_scoped` says whether the
 * language has namespaces and classes to qualify it with. */
int dwarf_names_find(struct dwarf_names *names, const struct dwarf_entry *entry, bool is_scoped,
                     const char **name);
void dwarf_names_deinit(struct dwarf_names *names);
