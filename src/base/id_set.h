/* A set of ids, at two bits for each possible one. It also numbers its members in order, so that an
 * array can hold a value for each member alone. A zeroed one is empty and has no room. */
#pragma once

#include "base/vec.h"

struct id_word {
    uint64_t bits;
    uint32_t rank; /* the members in the words before */
};

struct id_set {
    VEC(struct id_word) words;
};

/* Makes room for the ids below `limit`. The calls below take only ids for which there is room. */
int id_set_reserve(struct id_set *set, size_t limit);
void id_set_deinit(struct id_set *set);

static inline void id_set_add(struct id_set *set, uint32_t id)
{
    set->words.items[id / 64].bits |= UINT64_C(1) << id % 64;
}

static inline bool id_set_has(const struct id_set *set, uint32_t id)
{
    return set->words.items[id / 64].bits >> id % 64 & 1;
}

/* Brings the ranks up to date, and returns the number of members. A set needs no such call if it
 * gets its members in rising order, and room for one id at a time. */
size_t id_set_rank_all(struct id_set *set);

/* How many members are below `id`. */
static inline uint32_t id_set_rank(const struct id_set *set, uint32_t id)
{
    const struct id_word *word = &set->words.items[id / 64];
    return word->rank + __builtin_popcountll(word->bits & ((UINT64_C(1) << id % 64) - 1));
}
