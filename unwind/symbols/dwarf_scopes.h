/* Finds the pieces of code that DWARF describes: the functions of a unit, and the calls that were
 * inlined into a function. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/symbols/range_index.h"

struct scope {
    void *entry; /* a Dwarf_Die's address */
    int parent;  /* the inlined call that this one is in, or -1 */
};

/* Scopes in the order of the tree, and their addresses. A zeroed list is empty. */
struct scope_list {
    Dwarf_CU *unit;
    VEC(struct scope) scopes;
    struct range_index index;
};

int scope_list_read_functions(struct scope_list *list, Dwarf_Die *unit);
int scope_list_read_inlined(struct scope_list *list, Dwarf_Die *function);
void scope_list_deinit(struct scope_list *list);

/* The innermost scope that holds `address`, or -1. */
int scope_list_find(const struct scope_list *list, uint64_t address);

static inline Dwarf_Die scope_list_entry(const struct scope_list *list, int scope)
{
    return (Dwarf_Die){.addr = list->scopes.items[scope].entry, .cu = list->unit};
}

/* Adds the entry's addresses under `value`, and returns whether it has any. */
int entry_add_ranges(Dwarf_Die *entry, uint32_t value, struct range_index *index);
