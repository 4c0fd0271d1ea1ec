/* An Elf handle whose sections are spans of memory. It lets libelf and libdw read what they could
 * not find in the file themselves: a section that ptk decompressed, or the
 * tables of a file that has no section headers. */
#pragma once

#include <gelf.h>

#include "base/reader.h"

struct view_section {
    const char *name;       /* one of those listed in elf_view.c */
    struct reader contents; /* must outlive the view */
    uint64_t address;
    size_t strings; /* for .dynsym: the place of its string table in the list, counted from 1 */
};

/* Returns a handle for elf_end, or NULL if memory ran out. Class, byte order, machine and entry
 * point are copied from `header`. libelf insists on an open descriptor, but `fd` is neither used
 * nor kept. */
Elf *elf_view_create(int fd, const GElf_Ehdr *header, const struct view_section *sections,
                     size_t count);
