/* Finds how much of a call path is in the profile already. Going down the prefix tree would miss
 * the processor's caches at each frame, one miss after the other. The hashes of the path's prefixes
 * lead straight to the longest one that was seen before.
 *
 * Any number of threads may look up, without a lock, while one adds. A look-up may find less than
 * there is, which changes nothing but the time that the commit takes. */
#pragma once

#include <stdatomic.h>

#include "base/map.h"
#include "unwind/walk.h"

struct path_node {
    uint64_t hash; /* of the path up to and including this node */
    /* Its code, or else its frame in the profile. All three are 0 outside all mappings. */
    uint64_t address;
    uint32_t module, frame;
};

/* Zeroed at first, then reused from one path to the next. */
struct hashed_path {
    VEC(struct path_node) nodes; /* outermost first */
    size_t known;                /* this many nodes lead to `stack` */
    uint32_t stack;
};

enum {
    PATH_CACHE_SLOTS = 1 << 14
};

/* A zeroed one is empty. */
struct path_cache {
    struct path_slot {
        /* `check` is the hash XOR the stack, so a slot that is half written matches nothing. */
        _Atomic uint64_t check, stack;
    } slots[PATH_CACHE_SLOTS];
};

static inline struct path_node path_node_of(const struct walk_frame *frame)
{
    const struct mapping *mapping = frame->mapping;
    return mapping && mapping->id ? (struct path_node){.address = frame->address - mapping->bias,
                                                       .module = mapping->id}
                                  : (struct path_node){0};
}

/* Sets the number of nodes, for the caller to fill in. */
int hashed_path_resize(struct hashed_path *path, size_t count);
int hashed_path_from_walk(struct hashed_path *path, const struct walk *walk);

static inline void hashed_path_prefetch(const struct hashed_path *path)
{
    for (size_t i = path->known; i < path->nodes.count; i += 2)
        prefetch(&path->nodes.items[i]);
}

/* Hashes the nodes as a continuation of the stack `base`, and sets `known` and `stack`. */
void path_cache_look_up(const struct path_cache *cache, uint32_t base, struct hashed_path *path);

static inline void path_cache_prefetch(const struct path_cache *cache, uint64_t hash)
{
    prefetch(&cache->slots[hash % PATH_CACHE_SLOTS]);
}

static inline void path_cache_add(struct path_cache *cache, uint64_t hash, uint32_t stack)
{
    struct path_slot *slot = &cache->slots[hash % PATH_CACHE_SLOTS];
    atomic_store_explicit(&slot->check, hash ^ stack, memory_order_relaxed);
    atomic_store_explicit(&slot->stack, stack, memory_order_relaxed);
}
