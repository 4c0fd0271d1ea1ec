/* Keeps the symbols of the kernel's own code in the disk cache. They hold for one boot. Those of
 * modules and BPF programs come and go, and are never kept. An entry has no addresses, only
 * distances from the first symbol, whose address each run must get from the kernel. */
#pragma once

#include "unwind/symbols/disk_cache.h"
#include "unwind/symbols/kallsyms.h"

/* Fills both if the cache has an entry for the open `list`, and returns whether it does. Call it
 * and read the table under a fault guard. */
bool kernel_cache_load(const struct kallsyms *list, struct cache_entry *entry,
                       struct kernel_table *table);
/* If there is a cache to write to, reads on to the end of the kernel's own code and stores that. */
int kernel_cache_store(struct kallsyms *list);
