/* Finds the files that hold a stripped binary's symbols and DWARF. A file whose build id differs is
 * never returned. */
#pragma once

#include <libelf.h>

#include "base/error.h"

/* Where to look. A zeroed struct means /usr/lib/debug and beside the binary. */
struct debug_search {
    const char *const *dirs; /* --debug-dir, before /usr/lib/debug */
    size_t dir_count;
    const char *sysroot; /* a copy of the target's file system, or NULL */
    bool debuginfod;     /* whether the servers in DEBUGINFOD_URLS may be asked */
    bool uses_cache;     /* whether the disk cache may be read and written */
};

/* Returns a descriptor of the separate debug file that adds the most, or -ENOENT.
 * `root` is a directory descriptor of the target's root (a container's), tried before ours, or -1.
 * `search` may be NULL. */
int debug_file_open(Elf *elf, const char *path, int root, const struct debug_search *search);

/* The next two are for a profile that is named later, when only a path and a build id (lower-case
 * hex, or "") are known. Each returns a descriptor, or -ENOENT with the reason as the message. */

/* The debug file of a binary that is not at hand. */
int debug_file_open_by_id(const char *build_id, const char *path,
                          const struct debug_search *search);
/* The binary itself, with its code. Without a build id, whatever is at `path` is taken. */
int debug_file_open_binary(const char *build_id, const char *path,
                           const struct debug_search *search);

/* Opens the file in which dwz keeps the DWARF that `elf` shares with other files. `elf` is open as
 * `fd`. */
int debug_file_open_shared(Elf *elf, int fd, int root, const struct debug_search *search);

/* A search for split DWARF. Such files have no build id, so the caller judges each candidate. */
struct split_search {
    const char *path; /* of the binary */
    int fd;           /* the file that holds the skeleton units: the binary or its debug file */
    int root;
    const struct debug_search *search;
    /* Returns 1 to end the search, 0 to go on, or an error. `fd` is closed afterwards. */
    int (*accept)(void *context, int fd);
    void *context;
};

/* Both return what `accept` last did, or 0 if there was no candidate. `name` and `build_folder` are
 * as the skeleton gives them. */
int debug_file_find_package(const struct split_search *where);
int debug_file_find_dwo(const struct split_search *where, const char *name,
                        const char *build_folder);

/* Writes the path at which perf's cache (~/.debug) keeps a build's `file`, such as "elf" or
 * "kallsyms". Returns false if no readable file is there. */
bool debug_file_in_perf_cache(const char *build_id, const char *file, char *path, size_t size);
