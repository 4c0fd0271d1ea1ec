#include "unwind/rule_cache.h"

enum {
    FIRST_SLOTS = 64
};

static void insert(struct rule_table *table, uint64_t key, const void *value)
{
    size_t i = hash_mix(key, 0);
    while (table->slots[i & table->mask].value)
        i++;
    table->slots[i & table->mask].key = key;
    atomic_store_explicit(&table->slots[i & table->mask].value, value, memory_order_release);
    table->count++;
}

static int grow(struct rule_cache *cache)
{
    struct rule_table *old = cache->table;
    size_t slots = old ? 2 * (old->mask + 1) : FIRST_SLOTS;
    struct rule_table *table = hash_table_alloc(sizeof(*table) + slots * sizeof(*table->slots));
    if (!table)
        return error_no_memory();
    table->outgrown = old;
    table->mask = slots - 1;
    for (size_t i = 0; old && i <= old->mask; i++)
        if (old->slots[i].value)
            insert(table, old->slots[i].key, old->slots[i].value);
    cache->table = table;
    return 0;
}

int rule_cache_add(struct rule_cache *cache, uint64_t key, const void *value)
{
    if (!cache->table || cache->table->count > cache->table->mask / 4 * 3)
        TRY(grow(cache));
    insert(cache->table, key, value);
    return 0;
}

void rule_cache_deinit(struct rule_cache *cache)
{
    for (struct rule_table *table = cache->table; table;)
        free(EXCHANGE(table, table->outgrown));
    cache->table = NULL;
}
