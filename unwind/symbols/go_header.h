/* The start of the function table that Go's runtime keeps for its own tracebacks. */
#pragma once

#include "unwind/symbols/elf_file.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1

/* As in the file. */
struct go_header {
    uint32_t magic;
    uint8_t padding[2], code_unit, pointer_size;
    uint64_t function_count, file_count, text;
    uint64_t names, units, files, deltas, functions; /* offsets from the header */
};

/* The section that starts with the header, or NULL. */
Elf_Scn *go_header_section(Elf *elf, GElf_Shdr *section);
/* Whether the header is of a known form. Fills in `text` where the linker has not. */
bool go_header_complete(struct go_header *header, Elf *elf);
