#include "session/pipeline/path_cache.h"

int hashed_path_resize(struct hashed_path *path, size_t count)
{
    TRY(vec_reserve(&path->nodes, count));
    path->nodes.count = count;
    return 0;
}

int hashed_path_from_walk(struct hashed_path *path, const struct walk *walk)
{
    size_t count = walk->frames.count;
    TRY(hashed_path_resize(path, count));
    for (size_t i = 0; i < count; i++)
        path->nodes.items[i] = path_node_of(&walk->frames.items[count - 1 - i]);
    return 0;
}

void path_cache_look_up(const struct path_cache *cache, uint32_t base, struct hashed_path *path)
{
    enum {
        LIKELY_NEW = 8 /* nodes at the inner end, whose slots are fetched together */
    };
    struct path_node *nodes = path->nodes.items;
    size_t count = path->nodes.count;
    uint64_t hash = base;
    for (size_t i = 0; i < count; i++) {
        nodes[i].hash = hash =
            hash_mix(hash, hash_mix(nodes[i].address, pair_key(nodes[i].module, nodes[i].frame)));
        if (count - i <= LIKELY_NEW)
            path_cache_prefetch(cache, hash);
    }
    for (; count; count--) {
        hash = nodes[count - 1].hash;
        const struct path_slot *slot = &cache->slots[hash % PATH_CACHE_SLOTS];
        uint64_t stack = atomic_load_explicit(&slot->stack, memory_order_relaxed);
        if ((atomic_load_explicit(&slot->check, memory_order_relaxed) ^ stack) == hash) {
            base = (uint32_t)stack;
            break;
        }
    }
    path->known = count;
    path->stack = base;
}
