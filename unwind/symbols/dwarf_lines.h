/* A unit's line table, in a quarter of the memory that libdw keeps it in. */
#pragma once

#include "base/interner.h"
#include "unwind/symbols/dwarf_file.h"

struct line_row {
    uint64_t address; /* it holds up to the next row's */
    uint32_t file;
    uint32_t line; /* 0 where there is none */
};

struct line_table {
    VEC(struct line_row) rows;
    VEC(const char *) files;
};

/* libdw frees a line table only with its handle, so tables are read through one that is replaced
 * now and then. A zeroed reader is ready. */
struct line_reader {
    Dwarf *dwarf;
    size_t rows_held;
};

/* Fills a zeroed table for the unit at `offset`. File names are kept in `strings`. */
int line_table_read(struct line_reader *reader, const struct dwarf_file *file, Dwarf_Off offset,
                    struct interner *strings, struct line_table *table);
void line_table_deinit(struct line_table *table);
void line_reader_deinit(struct line_reader *reader);

/* NULL if the address has no line. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t address);
/* NULL for a number that the table lacks. */
const char *line_table_file(const struct line_table *table, uint64_t number);
