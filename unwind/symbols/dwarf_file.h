/* The DWARF of one binary or debug file, with the file that dwz made it share. Use it under a fault
 * guard. */
#pragma once

#include <sys/stat.h>

#include "unwind/symbols/debug_file.h"
#include "unwind/symbols/dwarf_unit.h"

struct dwarf_file {
    int fd;
    bool owns_fd;
    struct stat opened;
    struct dwarf_sections sections;
    struct dwarf_units units;  /* none if it cannot be read */
    struct dwarf_file *shared; /* dwz's file, or NULL */
};

/* `fd` is borrowed. Call deinit even on failure. */
int dwarf_file_init(struct dwarf_file *file, int fd, int root, const struct debug_search *search);
void dwarf_file_deinit(struct dwarf_file *file);

/* Whether the file was written to since it was opened. */
bool dwarf_file_has_changed(const struct dwarf_file *file);
/* Unmaps the pages that were read so far. They stay in the page cache. */
void dwarf_file_trim(const struct dwarf_file *file);
