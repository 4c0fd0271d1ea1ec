#include "base/vec.h"

#include <limits.h>
#include <string.h>

int vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed > INT_MAX)
        return error_set(E2BIG, "a table grew past %d rows", INT_MAX);
    size_t wanted = MIN(MAX(needed, MAX(*capacity * 2, 8)), INT_MAX);
    void *grown;
    memcpy(&grown, items, sizeof(grown));
    grown = reallocarray(grown, wanted, item_size);
    if (!grown)
        return error_no_memory();
    memcpy(items, &grown, sizeof(grown));
    *capacity = wanted;
    return 0;
}

int vec_grow_zeroed(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size)
{
    if (wanted > *capacity)
        TRY(vec_grow(items, capacity, wanted, item_size));
    char *bytes;
    memcpy(&bytes, items, sizeof(bytes));
    memset(bytes + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return 0;
}
