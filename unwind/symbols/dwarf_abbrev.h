/* Abbreviations. Each entry of a unit begins with the code of one, which gives the entry's tag and
 * the names and forms of its values. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "unwind/symbols/dwarf_form.h"

struct attribute_spec {
    uint16_t name, form;
    int32_t size;     /* as form_size gives it */
    int32_t constant; /* for DW_FORM_implicit_const */
};

struct abbreviation {
    uint32_t code, tag;
    uint32_t first_spec;
    uint16_t spec_count;
    int16_t size; /* of all its values, or -1 if that varies */
    bool has_children, has_sibling;
};

/* A zeroed table is empty. */
struct abbreviations {
    VEC(struct abbreviation) list;
    VEC(struct attribute_spec) specs;
    struct map irregular; /* from a code to its place in `list`, unless that is the code minus 1 */
};

/* Replaces the contents of `table` by the table at the start of `bytes`. If `only` is not 0, takes
 * just the abbreviation with that code. */
int abbreviations_read(struct abbreviations *table, struct reader bytes,
                       struct dwarf_encoding encoding, uint64_t only);
void abbreviations_deinit(struct abbreviations *table);

/* NULL if the table has no such code. */
static inline const struct abbreviation *abbreviations_find(const struct abbreviations *table,
                                                            uint64_t code)
{
    if (code - 1 < table->list.count && table->list.items[code - 1].code == code)
        return &table->list.items[code - 1];
    int place = code ? map_get(&table->irregular, code, 0) : -1;
    return place < 0 ? NULL : &table->list.items[place];
}
