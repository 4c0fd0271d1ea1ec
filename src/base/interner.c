#include "base/interner.h"

#include <string.h>

uint64_t hash_bytes(const void *bytes, size_t length)
{
    const char *next = bytes;
    uint64_t hash = length, word = 0;
    if (length < sizeof(word)) {
        for (size_t i = 0; i < length; i++)
            word = word << 8 | (uint8_t)next[i];
        return hash_mix(word, hash);
    }
    const char *last = next + length - sizeof(word);
    for (; next < last; next += sizeof(word)) {
        memcpy(&word, next, sizeof(word));
        hash = hash_mix(word, hash);
    }
    memcpy(&word, last, sizeof(word));
    return hash_mix(word, hash);
}

static bool is_same(const struct interned *string, const char *text, size_t length)
{
    return string->length == length && memcmp(string->text, text, length) == 0;
}

/* Strings with the same hash are stored under tags 0, 1, 2 and so on. If the string is absent,
 * `*tag` is left at the first unused tag. */
static int lookup(const struct interner *interner, const char *text, size_t length, uint64_t hash,
                  uint32_t *tag)
{
    for (*tag = 0;; ++*tag) {
        int id = map_get(&interner->index, hash, *tag);
        if (id < 0)
            return -1;
        if (is_same(&interner->strings.items[id], text, length))
            return id;
    }
}

int interner_find(const struct interner *interner, const char *text, size_t length)
{
    uint32_t tag;
    return lookup(interner, text, length, hash_bytes(text, length), &tag);
}

/* A look-up misses the cache three times in a row: at the slot, the entry and the text. Taking each
 * step for all the strings before the next one lets their misses overlap. */
void interner_find_many(const struct interner *interner, const struct interned *wanted,
                        size_t count, int *ids)
{
    const struct interned *strings = interner->strings.items;
    uint64_t hashes[INTERNER_BATCH];
    for (size_t i = 0; i < count; i++) {
        hashes[i] = hash_bytes(wanted[i].text, wanted[i].length);
        map_prefetch(&interner->index, hashes[i], 0);
    }
    for (size_t i = 0; i < count; i++)
        if ((ids[i] = map_get(&interner->index, hashes[i], 0)) >= 0)
            __builtin_prefetch(&strings[ids[i]]);
    for (size_t i = 0; i < count; i++) {
        if (ids[i] >= 0) {
            __builtin_prefetch(strings[ids[i]].text);
            __builtin_prefetch(strings[ids[i]].text + strings[ids[i]].length);
        }
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t tag;
        if (ids[i] >= 0 && !is_same(&strings[ids[i]], wanted[i].text, wanted[i].length))
            ids[i] = lookup(interner, wanted[i].text, wanted[i].length, hashes[i], &tag);
    }
}

int interner_add(struct interner *interner, const char *text, size_t length)
{
    uint64_t hash = hash_bytes(text, length);
    uint32_t tag;
    int id = lookup(interner, text, length, hash, &tag);
    if (id >= 0)
        return id;
    const char *copy = arena_strndup(&interner->arena, text, length);
    if (!copy)
        return -ENOMEM;
    id = TRY(vec_push(&interner->strings, (struct interned){copy, length}));
    return map_put(&interner->index, hash, tag, id);
}

void interner_deinit(struct interner *interner)
{
    vec_deinit(&interner->strings);
    map_deinit(&interner->index);
    arena_deinit(&interner->arena);
}
