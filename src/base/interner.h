/* Gives each distinct string an id, counting from zero. A zeroed interner is empty. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"

enum {
    INTERNER_BATCH = 32
};

struct interned {
    const char *text; /* NUL-terminated; never moves */
    size_t length;
};

struct interner {
    VEC(struct interned) strings;
    struct map index;
    struct arena arena;
};

uint64_t hash_bytes(const void *bytes, size_t length);

/* Returns the string's id. */
int interner_add(struct interner *interner, const char *text, size_t length);
/* Returns the id, or -1 if the string is absent (which is no error). */
int interner_find(const struct interner *interner, const char *text, size_t length);
/* The same for up to INTERNER_BATCH strings, which need no terminator. In a large interner it is
 * much faster than a call for each. */
void interner_find_many(const struct interner *interner, const struct interned *wanted,
                        size_t count, int *ids);
void interner_deinit(struct interner *interner);

static inline const char *interner_text(const struct interner *interner, uint32_t id)
{
    return interner->strings.items[id].text;
}
