/* A hash map from a 64-bit key, with an optional 32-bit tag, to an id. A zeroed one is empty. */
#pragma once

#include "base/error.h"
#include "base/prefetch.h"

struct map_slot {
    uint64_t key;
    uint32_t tag;
    uint32_t value_plus_one; /* zero in an empty slot */
};

struct map {
    struct map_slot *slots;
    size_t count, mask;
};

static inline uint64_t pair_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static inline uint64_t hash_mix(uint64_t a, uint64_t b)
{
    unsigned __int128 product =
        (unsigned __int128)(a ^ 0x9e3779b97f4a7c15ULL) * (b ^ 0xd6e8feb86659fd93ULL);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The slot that holds the key, or the empty one where it would go. The map must have slots. */
static inline struct map_slot *map_probe(const struct map *map, uint64_t key, uint32_t tag)
{
    for (size_t i = hash_mix(key, tag);; i++) {
        struct map_slot *slot = &map->slots[i & map->mask];
        if (!slot->value_plus_one || (slot->key == key && slot->tag == tag))
            return slot;
    }
}

/* Returns the value, or -1 if the key is absent (which is no error and sets no message). */
static inline int map_get(const struct map *map, uint64_t key, uint32_t tag)
{
    return map->slots ? (int)map_probe(map, key, tag)->value_plus_one - 1 : -1;
}

static inline void map_prefetch(const struct map *map, uint64_t key, uint32_t tag)
{
    if (map->slots)
        prefetch(&map->slots[hash_mix(key, tag) & map->mask]);
}

/* Zeroed memory from malloc for a hash table, all of whose pages are going to be used; or NULL. */
void *hash_table_alloc(size_t bytes);

/* Adds or replaces, and returns `value`, which must be below INT_MAX. */
int map_put(struct map *map, uint64_t key, uint32_t tag, uint32_t value);
void map_remove(struct map *map, uint64_t key, uint32_t tag);
void map_deinit(struct map *map);
