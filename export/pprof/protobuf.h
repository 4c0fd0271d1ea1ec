/* The part of the protocol buffer encoding that a pprof file needs. */
#pragma once

#include "export/bytes.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_SIZED = 2
};

/* Zero is every field's default, and is left out. */
static inline int protobuf_number(struct bytes *message, unsigned field, uint64_t number)
{
    if (!number)
        return 0;
    TRY(bytes_add_varint(message, field << 3 | WIRE_VARINT));
    return bytes_add_varint(message, number);
}

/* Moves `content` (a message, a string or packed numbers) into a field, leaving it empty. */
static inline int protobuf_move(struct bytes *message, unsigned field, struct bytes *content)
{
    TRY(bytes_add_varint(message, field << 3 | WIRE_SIZED));
    TRY(bytes_add_sized(message, content));
    content->count = 0;
    return 0;
}
