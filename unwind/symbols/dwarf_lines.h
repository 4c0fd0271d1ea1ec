/* A unit's line table. DWARF stores it as a program that emits rows. The rows are not kept: the
 * program is run once to note its state at intervals, and a lookup runs it on from one of those. */
#pragma once

#include "base/interner.h"
#include "unwind/symbols/dwarf_ranges.h"

struct line_row {
    uint64_t address; /* the row applies from here to the next row's address */
    uint32_t file;
    uint32_t line; /* 0 where there is none */
};

struct line_checkpoint {
    struct line_row row;
    size_t offset; /* in the program, of the instruction after the one that emitted the row */
};

struct line_file {
    const char *folder, *name; /* either may be NULL */
    const char *path;          /* NULL until it is asked for */
};

/* What the program's special opcodes add to the address and the line. */
struct line_rules {
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; /* of the opcodes from 1 to below opcode_base */
};

/* A zeroed table is empty. */
struct line_table {
    struct reader program;
    struct line_rules rules;
    const char *build_folder; /* or NULL */
    VEC(struct line_file) files;
    VEC(struct line_checkpoint) checkpoints;
    struct range_index index; /* the addresses from each checkpoint to the next */
};

/* Reads the header of the table of `root`'s unit into a zeroed one. Call deinit even on failure. */
int line_table_init(struct line_table *table, const struct dwarf_entry *root);
/* Takes the checkpoints. Call it before any lookup. */
int line_table_index(struct line_table *table);
void line_table_deinit(struct line_table *table);

struct line_row line_table_find(const struct line_table *table, uint64_t address);
/* Gives a path that is kept in `strings`, or NULL for a number that the table lacks. */
int line_table_file(struct line_table *table, uint64_t number, struct interner *strings,
                    const char **path);
