/* The list of functions that Go's runtime keeps for its own tracebacks, and that therefore survives
 * stripping. */
#pragma once

#include <libelf.h>

#include "base/reader.h"
#include "unwind/symbols/range_index.h"

struct go_names {
    struct reader names, records;
    struct range_index functions; /* each with the offset of its record */
};

/* The table stays empty unless `elf`, which must outlive it, was built by Go 1.18 or later. Call
 * deinit even on failure. */
int go_names_init(struct go_names *table, Elf *elf);
void go_names_deinit(struct go_names *table);

/* The name of the function that holds `address`, or NULL. */
const char *go_names_find(const struct go_names *table, uint64_t address);
