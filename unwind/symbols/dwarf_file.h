/* One mapped file of DWARF, opened so that libdw inflates only the sections that names and lines
 * need, and opens no file that was not checked. Use it under a fault guard. */
#pragma once

#include <elfutils/libdw.h>
#include <sys/stat.h>

#include "unwind/symbols/debug_file.h"

struct dwarf_file {
    int fd;
    bool owns_fd;
    struct stat opened;
    Elf *elf;
    Dwarf *dwarf;              /* NULL if it cannot be read */
    struct dwarf_file *shared; /* dwz's file, or NULL */
};

/* `fd` is borrowed. Call deinit even on failure. */
int dwarf_file_init(struct dwarf_file *file, int fd, int root, const struct debug_search *search);
void dwarf_file_deinit(struct dwarf_file *file);

/* A further handle for dwarf_end, with caches of its own, or NULL. */
Dwarf *dwarf_file_begin(const struct dwarf_file *file);
/* Whether the file was written to since it was opened. */
bool dwarf_file_has_changed(const struct dwarf_file *file);
/* Gives back the pages read so far, which stay in the page cache. */
void dwarf_file_trim(const struct dwarf_file *file);

/* The root of the tree that describes a unit's functions: its own, or the one in its .dwo file. */
Dwarf_Die dwarf_file_unit_tree(const struct dwarf_file *file, Dwarf_Die *unit);
