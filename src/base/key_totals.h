/* Sums weights by key, to find the heaviest key. A zeroed one is empty. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct key_totals {
    struct map places;
    VEC(uint64_t) totals;
    uint64_t most;
};

/* Returns 1 if the key is now heavier than any has been before, and otherwise 0. */
int key_totals_add(struct key_totals *sums, uint64_t key, uint64_t weight);
void key_totals_deinit(struct key_totals *sums);
