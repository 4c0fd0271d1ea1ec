/* Address ranges that may overlap, sorted once and then searched. A zeroed index is empty. */
#pragma once

#include "base/vec.h"

struct range {
    uint64_t start;
    uint32_t size;
    uint32_t value; /* the caller's own */
};

struct range_index {
    VEC(struct range) ranges;
    uint64_t *reach; /* for each range, the furthest end of it and of those before it */
    /* For each block of addresses, how many ranges start before it. This shortens the binary
     * search, whose every step is a cache miss because other work runs between lookups. */
    VEC(uint32_t) blocks;
    unsigned block_bits;
};

/* Ignores a range that is empty, backwards or over 4 GiB. */
int range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value);
/* Call after adding and before searching. Ranges with one start keep their order. */
int range_index_sort(struct range_index *index);
void range_index_deinit(struct range_index *index);

/* The last range that starts at or before `address`, whether or not it reaches it, or NULL. */
const struct range *range_index_floor(const struct range_index *index, uint64_t address);
/* The ranges that hold `address`, latest start first, then NULL. `previous` is NULL at first. */
const struct range *range_index_next(const struct range_index *index, uint64_t address,
                                     const struct range *previous);
/* The greatest value of the ranges that hold `address`, or -1. */
int range_index_greatest(const struct range_index *index, uint64_t address);
