/* The stubs through which a binary calls other modules. They have no symbols, so each is decoded to
 * find the slot that it jumps through, and named after that slot's relocation. */
#pragma once

#include <gelf.h>

#include "base/common.h"

struct plt {
    Elf *elf;
    struct plt_section {
        Elf_Scn *section;
        GElf_Shdr header;
    } sections[4];
    size_t count;
};

/* What a stub calls. Both are zero for the lazy binder's own stubs. */
struct plt_target {
    const char *symbol;
    uint64_t resolver; /* for an indirect function of the same binary: its address */
};

/* `elf` must outlive `plt`, which needs no freeing. */
void plt_init(struct plt *plt, Elf *elf);
/* False if `address` is in no stub. */
bool plt_find(const struct plt *plt, uint64_t address, struct plt_target *target);
