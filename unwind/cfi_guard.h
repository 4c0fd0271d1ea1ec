/* libdw allocates for the highest register that CFI names, and again for each state that it
 * remembers, so a few bytes can ask for gigabytes. These look at the instructions before it does.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Zeroed, it admits every address. */
struct cfi_guard {
    const unsigned char *ident;
    Elf_Data *frames;
    uint64_t frames_address, index_address;
    const uint8_t *index; /* the sorted table of .eh_frame_hdr */
    size_t index_count;
};

/* Whether libdw may open `section`, the file's .eh_frame. With a sound index each entry is left to
 * cfi_guard_admits; any other index is hidden from libdw, and all entries are checked now. */
bool cfi_guard_init(struct cfi_guard *guard, Elf *elf, Elf_Scn *section);
bool cfi_guard_admits(const struct cfi_guard *guard, uint64_t address);
/* Checks all entries of an inflated .debug_frame. */
bool cfi_guard_admits_debug_frame(Elf *elf, Elf_Scn *section);
