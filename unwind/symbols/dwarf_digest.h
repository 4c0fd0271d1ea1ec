/* Keeps the slowly made indexes of one file's DWARF in the disk cache: which unit has which
 * addresses, and where the lines and the functions of the units that were hit are. They hold
 * offsets into that file and nothing else, so no option changes them. The entry grows from run to
 * run. A zeroed digest has nothing and keeps nothing. */
#pragma once

#include "unwind/symbols/disk_cache.h"
#include "unwind/symbols/dwarf_file.h"
#include "unwind/symbols/dwarf_lines.h"
#include "unwind/symbols/dwarf_scopes.h"

struct dwarf_digest {
    bool is_kept;
    struct cache_key key;
    VEC(uint8_t) bytes;
    struct map places; /* of the parts in `bytes`, by unit and kind */
    size_t new_work;   /* the bytes of DWARF that were read for the parts not stored yet */
};

/* Call it under a fault guard, and deinit even on failure. */
int dwarf_digest_init(struct dwarf_digest *digest, const struct dwarf_file *file);
/* Writes the entry if enough was added. */
void dwarf_digest_store(const struct dwarf_digest *digest);
void dwarf_digest_deinit(struct dwarf_digest *digest);

/* Each of these fills what is zeroed, and returns whether the digest has it. The values of `ranges`
 * are places in `units`. Of a line table, only the index is filled. */
int dwarf_digest_get_units(const struct dwarf_digest *digest, const struct dwarf_units *units,
                           struct range_index *ranges);
int dwarf_digest_get_lines(const struct dwarf_digest *digest, const struct dwarf_unit *unit,
                           struct line_table *lines);
int dwarf_digest_get_functions(const struct dwarf_digest *digest, struct dwarf_unit *unit,
                               struct scope_list *functions);

int dwarf_digest_put_units(struct dwarf_digest *digest, const struct dwarf_units *units,
                           const struct range_index *ranges);
int dwarf_digest_put_lines(struct dwarf_digest *digest, const struct dwarf_unit *unit,
                           const struct line_table *lines);
int dwarf_digest_put_functions(struct dwarf_digest *digest, const struct scope_list *functions);
