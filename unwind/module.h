/* One ELF image and the cache of its unwind rules. Many walks may use it at once.
 *
 * The file is untrusted and may shrink at any time, which does no harm. */
#pragma once

#include "base/error.h"

struct debug_search;
struct module;

/* Both functions read only the headers; unwind tables are read when they are first needed. The
 * caller keeps `fd` and must leave it open. A 32-bit or foreign ELF file can be opened too, so that
 * its addresses can be converted. `debug` (borrowed, may be NULL) says where to look for a separate
 * .debug_frame. */
int module_open(int fd, const char *path, const struct debug_search *debug, struct module **module);
/* From this process's own vDSO, which is the same in every 64-bit process. */
int module_open_vdso(struct module **module);
void module_destroy(struct module *module);
DEFINE_CLEANUP(module)

/* Lower-case hex, or "". */
const char *module_build_id(const struct module *module);
/* NULL for code that no walker knows. */
const struct isa *module_isa(const struct module *module);

enum go_support {
    GO_ABSENT,
    GO_KNOWN,
    GO_UNKNOWN, /* it holds Go code, with a function table that ptk cannot read */
};

enum go_support module_go_support(struct module *module);

/* Finds what to subtract from a run-time address in this executable mapping to get the ELF address.
 * False if no segment of the file lies there. */
bool module_bias(const struct module *module, uint64_t start, uint64_t length, uint64_t file_offset,
                 uint64_t *bias);
