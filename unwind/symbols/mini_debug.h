/* MiniDebugInfo: an xz-compressed ELF file inside a stripped binary, with the symbols that .dynsym
 * lacks. Fedora and Android ship it. */
#pragma once

#include <libelf.h>

#include "base/vec.h"

struct mini_debug {
    Elf *elf; /* NULL if the binary has none, or a damaged one */
    VEC(uint8_t) image;
};

/* Call deinit even on failure. */
int mini_debug_init(struct mini_debug *mini, Elf *binary);
void mini_debug_deinit(struct mini_debug *mini);
