/* The processor's caches. */
#pragma once

#include "base/common.h"

enum {
    CACHE_LINE = 64
};

/* Hints that memory is going to be read. To gcc the builtin has no effect, so without the empty
 * statement it drops the call of any function that does nothing else. */
static inline void prefetch(const void *address)
{
    __builtin_prefetch(address);
    __asm__ volatile("");
}

static inline void prefetch_bytes(const void *bytes, size_t size)
{
    for (size_t offset = 0; offset < size; offset += CACHE_LINE)
        prefetch((const char *)bytes + offset);
}
