#include "cli/annotate/x86_length.h"

#include <string.h>

#include "base/reader.h"

enum {
    LONGEST_INSTRUCTION = 15,
    ESCAPE = 0x0f,
    EVEX = 0x62,
    VEX_3_BYTES = 0xc4,
    VEX_2_BYTES = 0xc5,
    MAP_0F = 1,
    MAP_0F38 = 2,
    MAP_0F3A = 3,
};

static unsigned next_byte(struct reader *reader)
{
    return (unsigned)reader_unsigned(reader, 1);
}

static bool is_prefix(unsigned byte)
{
    static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
                                     0x66, 0x67, 0xf0, 0xf2, 0xf3};
    bool is_rex = (byte & 0xf0) == 0x40;
    return is_rex || memchr(legacy, (int)byte, sizeof(legacy));
}

/* Reads up to the opcode and returns its map, or 0. */
static unsigned read_map(struct reader *reader)
{
    unsigned byte = next_byte(reader);
    while (is_prefix(byte))
        byte = next_byte(reader);
    switch (byte) {
    case EVEX:
        return reader_unsigned(reader, 3) & 0x07;
    case VEX_3_BYTES:
        return reader_unsigned(reader, 2) & 0x1f;
    case VEX_2_BYTES:
        next_byte(reader);
        return MAP_0F;
    case ESCAPE:
        if (!reader->left || (reader->next[0] != 0x38 && reader->next[0] != 0x3a))
            return MAP_0F;
        return next_byte(reader) == 0x38 ? MAP_0F38 : MAP_0F3A;
    default:
        return 0;
    }
}

/* The ModRM byte, and the SIB byte and displacement that it asks for. */
static void skip_operands(struct reader *reader)
{
    unsigned modrm = next_byte(reader), mode = modrm >> 6, base = modrm & 7;
    if (mode != 3 && base == 4)
        base = next_byte(reader) & 7;
    reader_take(reader, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

size_t x86_instruction_length(const uint8_t *bytes, size_t size)
{
    static const uint8_t with_immediate[] = {0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6};
    struct reader reader = reader_over(bytes, MIN(size, LONGEST_INSTRUCTION));
    unsigned map = read_map(&reader), opcode = next_byte(&reader);
    skip_operands(&reader);
    if (map == MAP_0F3A ||
        (map == MAP_0F && memchr(with_immediate, (int)opcode, sizeof(with_immediate))))
        next_byte(&reader);
    return map && !reader.failed ? (size_t)(reader.next - bytes) : 1;
}
