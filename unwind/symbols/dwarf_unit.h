/* The units of .debug_info and their entries, read in place. libdw would allocate for every unit
 * and take a lock for every entry, which made it most of the cost of a recording. Damaged DWARF
 * gives absent values and null entries; only lack of memory is an error. */
#pragma once

#include "unwind/symbols/dwarf_abbrev.h"
#include "unwind/symbols/dwarf_sections.h"

struct dwarf_unit {
    struct dwarf_units *owner;
    const uint8_t *start, *root, *end; /* its header, its first entry, and the next unit */
    struct dwarf_encoding encoding;
    uint8_t type; /* a DW_UT_ constant; before DWARF 5, always DW_UT_compile */
    uint64_t abbreviations_offset;
    uint64_t id; /* pairs a skeleton with its split unit */

    /* The rest, and before DWARF 5 the id, are set when the unit is opened. */
    const struct abbreviations *abbreviations;
    uint64_t base_address;
    uint64_t first_address, first_string, first_list; /* offsets of its tables in their sections */
};

struct dwarf_units {
    struct dwarf_contents contents;
    struct dwarf_units *shared; /* those of dwz's file, or NULL */
    VEC(struct dwarf_unit) list;
    VEC(struct abbreviations *) tables;
    struct map table_index;    /* by offset and encoding, since units may share a table */
    struct abbreviations peek; /* holds only the root of the unit that was last peeked at */
};

struct dwarf_entry {
    struct dwarf_unit *unit;
    const uint8_t *start, *values;
    const struct abbreviation *kind; /* NULL for the null entry that ends a list of children */
};

/* Reads the headers of the units. `units` must not move afterwards. Call deinit even on failure. */
int dwarf_units_init(struct dwarf_units *units, const struct dwarf_contents *contents,
                     struct dwarf_units *shared);
void dwarf_units_deinit(struct dwarf_units *units);

/* Makes the unit's entries readable, and gives the first. */
int unit_open(struct dwarf_unit *unit, struct dwarf_entry *root);
/* Much cheaper, but only the root can be read, and only until the next peek at a unit. */
int unit_peek(struct dwarf_unit *unit, struct dwarf_entry *root);

static inline struct reader unit_section(const struct dwarf_unit *unit, enum dwarf_section section)
{
    return unit->owner->contents.sections[section];
}

/* NULL if the value is no string. */
const char *unit_text(const struct dwarf_unit *unit, struct dwarf_value value);
/* Returns false if the value is no address. */
bool unit_address(const struct dwarf_unit *unit, struct dwarf_value value, uint64_t *address);

/* `start` is in the unit or at its end. After a damaged entry, the unit ends. */
static inline struct dwarf_entry entry_at(struct dwarf_unit *unit, const uint8_t *start)
{
    struct reader bytes = reader_over(start, unit->end - start);
    uint64_t code = reader_varint(&bytes);
    const struct abbreviation *kind = abbreviations_find(unit->abbreviations, code);
    return (struct dwarf_entry){unit, start, code && !kind ? unit->end : bytes.next, kind};
}

static inline uint32_t entry_tag(const struct dwarf_entry *entry)
{
    return entry->kind ? entry->kind->tag : 0;
}

static inline bool entry_has_children(const struct dwarf_entry *entry)
{
    return entry->kind && entry->kind->has_children;
}

/* Where the next entry starts, which is the first child if there are any. */
const uint8_t *entry_end(const struct dwarf_entry *entry);
/* Where the next entry starts that is not below this one. */
const uint8_t *entry_tree_end(const struct dwarf_entry *entry);

struct dwarf_value entry_value(const struct dwarf_entry *entry, unsigned name);
/* For an attribute that DWARF 5 took over from a GNU extension, under a new number. */
struct dwarf_value entry_either_value(const struct dwarf_entry *entry, unsigned standard,
                                      unsigned gnu);
uint64_t entry_number(const struct dwarf_entry *entry, unsigned name, uint64_t otherwise);
/* Moves `entry` to the one that its attribute refers to. Returns whether it did, or an error. */
int entry_follow(struct dwarf_entry *entry, unsigned name);
/* The same for its abstract origin or, without one, its declaration. */
int entry_follow_origin(struct dwarf_entry *entry);
/* Moves `entry` along its origins to the first that has the attribute, and gives the value. */
int entry_inherit(struct dwarf_entry *entry, unsigned name, struct dwarf_value *value);
