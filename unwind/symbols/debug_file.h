/* Finds the files that hold a stripped binary's symbols and DWARF. A file whose build id differs is
 * never returned. */
#pragma once

#include <libelf.h>

#include "base/error.h"

/* Where to look. A zeroed one means /usr/lib/debug and beside the binary. */
struct debug_search {
    const char *const *dirs; /* --debug-dir, before /usr/lib/debug */
    size_t dir_count;
    const char *sysroot; /* a copy of the target's file system, or NULL */
    bool debuginfod;     /* whether the servers in DEBUGINFOD_URLS may be asked */
};

/* Returns a descriptor of the separate debug file (by build id, then by debuglink), or -ENOENT.
 * `root` is a directory descriptor of the target's root (a container's), tried before ours, or -1.
 * `search` may be NULL. */
int debug_file_open(Elf *elf, const char *path, int root, const struct debug_search *search);

/* The rest are for a profile that is named later, when only a path and a build id (lower-case hex,
 * or "") are known. Each returns a descriptor, or -ENOENT with the reason as the message. */

/* The debug file of a binary that is not at hand. */
int debug_file_open_by_id(const char *build_id, const char *path,
                          const struct debug_search *search);
/* The binary itself, with its code. Without a build id, whatever is at `path` is taken. */
int debug_file_open_binary(const char *build_id, const char *path,
                           const struct debug_search *search);

/* The file into which dwz moved what the DWARF of `elf`, which is open as `fd`, shares with other
 * files. */
int debug_file_open_shared(Elf *elf, int fd, int root, const struct debug_search *search);
