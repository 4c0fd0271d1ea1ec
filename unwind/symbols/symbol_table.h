/* The function symbols of one binary, sorted by address. */
#pragma once

#include <libelf.h>

#include "unwind/symbols/range_index.h"

struct symbol_source {
    Elf *elf;
    Elf_Data *symbols;
    size_t strings;   /* the section of their names */
    uint32_t first;   /* the number of its first symbol in the whole table */
    bool is_complete; /* it lists static functions too */
};

struct symbol_table {
    Elf *binary;
    struct symbol_source sources[2];
    size_t source_count;
    struct range_index sized;  /* symbols that state their size */
    struct range_index labels; /* those that do not, each up to the end of its section */
    struct range_index bounds; /* from the unwind tables, once a label needs them */
    bool has_bounds;
    bool is_vdso;
};

/* Reads the .symtab of `full`, which may be the binary, a debug file or NULL, and the binary's
 * .dynsym if `with_dynamic` is set. The files must outlive the table. Call deinit even on failure.
 */
int symbol_table_init(struct symbol_table *table, Elf *binary, Elf *full, bool with_dynamic);
void symbol_table_deinit(struct symbol_table *table);
/* Makes the table name a vDSO's functions as the kernel does: __vdso_time, not libc's name time. An
 * entry point that only jumps to a function without a symbol gives that function its name. */
int symbol_table_adapt_to_vdso(struct symbol_table *table);

/* Sets `name` to that of the function that holds `address`, as the linker spells it, or to NULL.
 * Code beyond a symbol's end never gets that symbol's name. */
int symbol_table_find(struct symbol_table *table, uint64_t address, const char **name);
