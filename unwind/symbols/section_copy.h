/* A private copy of a section's contents, decompressed if it was stored with zlib or zstd. A large
 * C++ library's DWARF takes hundreds of megabytes, so a copy need not be in memory. */
#pragma once

#include <gelf.h>

#include "base/error.h"

struct section_copy {
    uint8_t *bytes; /* NULL if the section is empty or damaged */
    size_t size;
    bool is_mapped; /* from the cache or a temporary file, and not allocated */
};

bool section_is_compressed(Elf *elf, Elf_Scn *section);
/* The size of the contents once decompressed, or 0 if the section's header is not plausible. `elf`
 * is open as `fd`. */
uint64_t section_full_size(Elf *elf, int fd, Elf_Scn *section);

/* A section of more than `memory_limit` bytes goes to a nameless temporary file if there is room
 * for one. Fails only when memory runs out. Call deinit even on failure. */
int section_copy_init(struct section_copy *copy, Elf *elf, int fd, Elf_Scn *section,
                      size_t memory_limit);
/* The same, but takes the contents from the disk cache, or leaves them there for the next run. Call
 * it and read the copy under a fault guard. */
int section_copy_init_cached(struct section_copy *copy, Elf *elf, int fd, Elf_Scn *section,
                             size_t memory_limit);
void section_copy_deinit(struct section_copy *copy);
