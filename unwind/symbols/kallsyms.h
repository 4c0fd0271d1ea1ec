/* Reads a list such as /proc/kallsyms. The kernel takes a third of a microsecond to print each of
 * its hundred thousand lines, so the list is read only as far as it is needed: the kernel's own
 * symbols come first and in order, and those of modules and BPF programs after them in any order.
 */
#pragma once

#include "base/vec.h"

enum {
    KERNEL_TEXT_BITS = 25,
};

struct __attribute__((packed, aligned(4))) kernel_symbol {
    uint64_t offset; /* from the table's origin */
    /* The place of its name in the table's text. A tab and "[module]" may follow the name. */
    uint32_t name : KERNEL_TEXT_BITS;
    uint32_t type : 7; /* as nm prints it */
};

/* Symbols in order, and their text, which ends with a NUL. */
struct kernel_table {
    const struct kernel_symbol *symbols;
    size_t count;
    const char *text;
    size_t text_size;
    uint64_t origin;
};

static inline const char *kernel_table_name(const struct kernel_table *table, size_t index)
{
    uint32_t place = table->symbols[index].name;
    return place < table->text_size ? table->text + place : "";
}

struct kallsyms {
    int fd; /* -1 once all is read */
    char input[8192];
    size_t unparsed; /* bytes at the start of `input` */
    VEC(struct kernel_symbol) symbols;
    VEC(char) text;
    uint64_t first_address;
    /* How many symbols there are up to the end of the kernel's own code, or 0 while that is not
     * known or if they are not at the start. */
    size_t own_count;
    bool needs_sorting, has_modules;
};

/* Fails with a cause and a remedy if the kernel hides the addresses from this user. Call deinit
 * even on failure. */
int kallsyms_init(struct kallsyms *list, const char *path);
void kallsyms_deinit(struct kallsyms *list);

/* Reads until the symbols around `address` are known, and gives those read so far. The table is
 * valid until the next call. */
int kallsyms_read_past(struct kallsyms *list, uint64_t address, struct kernel_table *table);
/* Reads until `own_count` is known, if it can be. */
int kallsyms_read_own(struct kallsyms *list);
/* Gives 0 if the list does not have the symbol. */
int kallsyms_find(struct kallsyms *list, const char *name, uint64_t *address);
