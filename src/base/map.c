#include "base/map.h"

#include <sys/mman.h>

/* A table is probed before it is written, which would take two page faults for each fresh page. */
void *hash_table_alloc(size_t bytes)
{
    enum {
        POPULATE_WRITE = 23, /* the advice of Linux 5.14, which older headers lack */
        WORTH_A_CALL = 64 << 10,
    };
    char *table = calloc(1, bytes);
    if (table && bytes >= WORTH_A_CALL) {
        size_t before = (uintptr_t)table % getpagesize();
        madvise(table - before, before + bytes, POPULATE_WRITE);
    }
    return table;
}

static int map_grow(struct map *map)
{
    size_t size = map->slots ? (map->mask + 1) * 2 : 16;
    struct map grown = {hash_table_alloc(size * sizeof(struct map_slot)), map->count, size - 1};
    if (!grown.slots)
        return error_no_memory();
    for (size_t i = 0; map->slots && i <= map->mask; i++) {
        const struct map_slot *slot = &map->slots[i];
        if (slot->value_plus_one)
            *map_probe(&grown, slot->key, slot->tag) = *slot;
    }
    free(map->slots);
    *map = grown;
    return 0;
}

int map_put(struct map *map, uint64_t key, uint32_t tag, uint32_t value)
{
    if (!map->slots || map->count * 4 >= map->mask * 3)
        TRY(map_grow(map));
    struct map_slot *slot = map_probe(map, key, tag);
    map->count += !slot->value_plus_one;
    *slot = (struct map_slot){key, tag, value + 1};
    return (int)value;
}

void map_remove(struct map *map, uint64_t key, uint32_t tag)
{
    if (map_get(map, key, tag) < 0)
        return;
    struct map_slot *hole = map_probe(map, key, tag);
    hole->value_plus_one = 0;
    map->count--;
    /* A lookup stops at the first empty slot, so the entries after the hole must be reinserted. */
    for (size_t i = hole - map->slots + 1; map->slots[i & map->mask].value_plus_one; i++) {
        struct map_slot moved = map->slots[i & map->mask];
        map->slots[i & map->mask].value_plus_one = 0;
        *map_probe(map, moved.key, moved.tag) = moved;
    }
}

void map_deinit(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
