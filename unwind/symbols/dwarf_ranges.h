/* The addresses that a unit, a function or an inlined call covers. */
#pragma once

#include "unwind/symbols/dwarf_unit.h"
#include "unwind/symbols/range_index.h"

/* Linkers give the address 0 or 1 to code that they dropped. */
static inline bool address_is_dropped(uint64_t address)
{
    return address <= 1;
}

/* Adds the entry's addresses under `value`, and returns whether it has any. */
int entry_add_ranges(const struct dwarf_entry *entry, uint32_t value, struct range_index *index);
