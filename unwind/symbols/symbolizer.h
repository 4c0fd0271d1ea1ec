/* Names the addresses of one module. One thread at a time per symbolizer; different ones may run in
 * parallel. */
#pragma once

#include "base/vec.h"
#include "unwind/symbols/debug_file.h"

struct source_location {
    const char *function;
    const char *file;    /* or NULL */
    uint32_t line;       /* where this function is executing, or 0 */
    uint32_t start_line; /* where it is defined, or 0 */
};

/* The real function first, then each one inlined into the one before. Empty means no name. Zeroed
 * at first, reused between lookups, and freed with vec_deinit. */
struct symbol_chain {
    struct source_location *items;
    size_t count, capacity;
};

struct symbolizer_options {
    bool inlines; /* false: symbol tables only, and DWARF is never opened */
    struct debug_search debug;
    /* Install no handler for SIGBUS. A file that is cut short during a lookup then ends
     * the process, as it would if the process ran code from it. */
    bool keeps_handlers;
};

struct symbolizer;

/* Addresses are the ELF file's own. `fd` and `root` (as for debug_file_open) stay the caller's and
 * must stay open, and so must what `options` points to. Opening may be slow. */
int symbolizer_open_elf(int fd, const char *path, int root,
                        const struct symbolizer_options *options, struct symbolizer **out);
/* The vDSO of our own process, which every process of the same ABI shares. */
int symbolizer_open_vdso(const struct symbolizer_options *options, struct symbolizer **out);
/* Names the running kernel, by absolute addresses. Fails with a cause and a remedy if the kernel
 * hides them. */
int symbolizer_open_kernel(bool uses_cache, struct symbolizer **out);
/* The same from a copy of /proc/kallsyms. Only the list of this boot may use the disk cache. */
int symbolizer_open_kallsyms(const char *path, bool uses_cache, struct symbolizer **out);

/* Where the kernel of a recording was loaded. */
struct kernel_placement {
    const char *symbol;
    uint64_t address;
    bool may_have_moved; /* the list is known to be of the same build, perhaps from another boot */
    bool has_same_modules; /* if the kernel has not moved, its modules have not either */
};

/* Names a recording's addresses from a list such as /proc/kallsyms. Fails if they do not fit. */
int symbolizer_open_recorded_kernel(const char *path, bool uses_cache,
                                    const struct kernel_placement *placement,
                                    struct symbolizer **out);
/* A perf-PID.map or a jitdump file, told apart by content. Absolute addresses. What was appended to
 * the file since is read as needed. `fd` stays the caller's and must stay open. */
int symbolizer_open_jit(int fd, struct symbolizer **out);

/* Fails only when memory runs out. `time` (CLOCK_MONOTONIC ns) matters for JIT code only. The
 * strings live as long as the symbolizer. */
int symbolizer_lookup(struct symbolizer *symbolizer, uint64_t address, uint64_t time,
                      struct symbol_chain *chain);
/* Why some of the addresses looked up so far have no name and what to do about it, or NULLs. */
void symbolizer_explain(const struct symbolizer *symbolizer, const char **problem,
                        const char **remedy);

void symbolizer_destroy(struct symbolizer *symbolizer);
DEFINE_CLEANUP(symbolizer)
