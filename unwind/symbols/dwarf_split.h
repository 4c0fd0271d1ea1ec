/* Split DWARF. The binary keeps only a skeleton of each unit, with its lines and addresses. The
 * functions are described in a .dwo file, in the object file (-gsplit-dwarf=single), or in a .dwp
 * package. Use it under a fault guard. */
#pragma once

#include "unwind/symbols/dwarf_file.h"

struct split_dwarf;

/* `file` holds the skeletons of the binary at `path`. It, `root` and `search` are borrowed. No file
 * is opened yet. */
int split_dwarf_create(struct dwarf_file *file, const char *path, int root,
                       const struct debug_search *search, struct split_dwarf **out);
void split_dwarf_destroy(struct split_dwarf *split);

/* If `root` is that of a skeleton, replaces it by the root of the split unit with the same id,
 * which lives as long as `split`. It stays if none is found: with -fsplit-dwarf-inlining, a
 * skeleton lists its inlined calls too. */
int split_dwarf_find(struct split_dwarf *split, struct dwarf_entry *root);
/* Unmaps the pages of the package that were read so far. */
void split_dwarf_trim(const struct split_dwarf *split);
