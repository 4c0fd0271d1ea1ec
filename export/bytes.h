/* A growing run of bytes, for the binary formats and for lines of text. A zeroed one is empty. */
#pragma once

#include <string.h>

#include "base/vec.h"

struct bytes {
    char *items;
    size_t count, capacity;
};

static inline int bytes_add(struct bytes *bytes, const void *more, size_t size)
{
    if (!size)
        return 0;
    if (!bytes->items || size > bytes->capacity - bytes->count)
        TRY(vec_grow(&bytes->items, &bytes->capacity, bytes->count + size, 1));
    memcpy(bytes->items + bytes->count, more, size);
    bytes->count += size;
    return 0;
}

static inline int bytes_add_text(struct bytes *bytes, const char *text)
{
    return bytes_add(bytes, text, strlen(text));
}

/* Unsigned LEB128. */
static inline int bytes_add_varint(struct bytes *bytes, uint64_t value)
{
    TRY(vec_reserve(bytes, bytes->count + 10));
    for (; value >= 0x80; value >>= 7)
        bytes->items[bytes->count++] = (char)(value | 0x80);
    bytes->items[bytes->count++] = (char)value;
    return 0;
}

/* Adds the size of `part` as a varint, and then `part`. */
static inline int bytes_add_sized(struct bytes *bytes, const struct bytes *part)
{
    TRY(bytes_add_varint(bytes, part->count));
    return bytes_add(bytes, part->items, part->count);
}
