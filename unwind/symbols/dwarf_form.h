/* The forms in which DWARF stores the value of an attribute. */
#pragma once

#include "base/reader.h"

/* What the sizes of some forms depend on. */
struct dwarf_encoding {
    uint8_t version, address_size, offset_size;
};

struct dwarf_value {
    uint32_t form;    /* 0 if there is no value */
    uint64_t number;  /* a constant, an address, an offset or an index */
    const char *text; /* for DW_FORM_string */
};

/* Returns how many bytes every value of this form takes, or -1 if that varies or is not known. */
int form_size(uint64_t form, struct dwarf_encoding encoding);
/* Reads one value. An unknown form makes the reader fail, since its size is not known either. */
struct dwarf_value form_read(struct reader *reader, uint64_t form, struct dwarf_encoding encoding);
/* Whether values of this form are plain numbers or offsets into a section. */
bool form_is_number(uint32_t form);

/* Takes a unit or a line table, which both begin with their length, and returns what follows that
 * length. */
struct reader dwarf_take_contribution(struct reader *section, uint8_t *offset_size);

/* Signed LEB128. */
static inline int64_t dwarf_read_signed(struct reader *reader)
{
    size_t before = reader->left;
    uint64_t value = reader_varint(reader), bits = 7 * (before - reader->left);
    return (int64_t)(bits && bits < 64 && value >> (bits - 1) ? value | ~0ULL << bits : value);
}
