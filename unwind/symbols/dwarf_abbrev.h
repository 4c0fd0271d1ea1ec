/* Abbreviations. Each entry of a unit begins with the code of one, which gives the entry's tag and
 * the names and forms of its values. */
#pragma once

#include <dwarf.h>

#include "base/map.h"
#include "base/vec.h"
#include "unwind/symbols/dwarf_form.h"

struct abbreviation {
    const uint8_t *specs; /* the name and the form of each value, as .debug_abbrev has them */
    uint32_t code;
    uint16_t tag, specs_size;
    int32_t size; /* of all its values, or -1 if that varies */
    bool has_children, has_sibling;
};

/* A zeroed table is empty. */
struct abbreviations {
    VEC(struct abbreviation) list;
    struct map irregular; /* from a code to its place in `list`, unless that is the code minus 1 */
    struct dwarf_encoding encoding;
    int8_t form_sizes[48]; /* of the standard forms, as form_size gives them */
};

struct attribute_spec {
    uint64_t name, form; /* both 0 at the end of the list */
    int64_t constant;    /* for DW_FORM_implicit_const */
};

static inline __attribute__((always_inline)) struct attribute_spec spec_read(struct reader *specs)
{
    struct attribute_spec spec = {0};
    /* Nearly every name and form takes one byte. */
    if (specs->left >= 2 && (specs->next[0] | specs->next[1]) < 0x80) {
        spec.name = specs->next[0];
        spec.form = specs->next[1];
        reader_take(specs, 2);
    } else {
        spec.name = reader_varint(specs);
        spec.form = reader_varint(specs);
    }
    if (spec.form == DW_FORM_implicit_const)
        spec.constant = dwarf_read_signed(specs);
    return spec;
}

static inline int abbreviations_form_size(const struct abbreviations *table, uint64_t form)
{
    return form < COUNT_OF(table->form_sizes) ? table->form_sizes[form]
                                              : form_size(form, table->encoding);
}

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
