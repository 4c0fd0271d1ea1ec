/* libdw inflates compressed sections into memory, whole, and a large C++ library's come to hundreds
 * of megabytes. Such a file is inflated into a temporary one instead, which can be mapped and read
 * lazily like any other. */
#pragma once

#include <libelf.h>

/* Returns a descriptor of a nameless ELF file that holds the debug sections of `elf`, which is open
 * as `fd`, inflated. Returns -1 if they are small enough for memory, or cannot be written. */
int dwarf_spill(Elf *elf, int fd);
