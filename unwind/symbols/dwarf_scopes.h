/* Finds the pieces of code that DWARF describes: the functions of a unit, and the calls that were
 * inlined into a function. */
#pragma once

#include "unwind/symbols/dwarf_ranges.h"

struct scope {
    uint32_t entry; /* its offset in the unit */
    int parent;     /* the inlined call that this one is in, or -1 */
};

/* Scopes in the order of the tree, and their addresses. A zeroed list is empty. */
struct scope_list {
    struct dwarf_unit *unit;
    VEC(struct scope) scopes;
    struct range_index index;
};

enum scope_search {
    /* Leaves out what is defined inside a function or a type, and so skips most of the unit. */
    SCOPES_OUTER_FUNCTIONS,
    SCOPES_ALL_FUNCTIONS,
    SCOPES_INLINED_CALLS,
};

/* Replaces the list by the scopes below `root`. */
int scope_list_read(struct scope_list *list, const struct dwarf_entry *root,
                    enum scope_search search);
void scope_list_deinit(struct scope_list *list);

/* The innermost scope that holds `address`, or -1. */
int scope_list_find(const struct scope_list *list, uint64_t address);

static inline struct dwarf_entry scope_list_entry(const struct scope_list *list, int scope)
{
    struct dwarf_unit *unit = list->unit;
    return entry_at(unit,
                    unit->start + MIN(list->scopes.items[scope].entry, unit->end - unit->start));
}
