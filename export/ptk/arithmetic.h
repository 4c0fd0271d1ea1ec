/* A binary arithmetic coder. The same calls encode and decode, so that the two cannot drift apart:
 * each takes what to encode, which a decoder ignores, and returns what was coded. */
#pragma once

#include "base/reader.h"
#include "export/bytes.h"

enum {
    CHANCE_BITS = 16,
    EVEN_CHANCE = 1 << (CHANCE_BITS - 1),
    SLOWEST_LEARNING = 7, /* a bit moves a chance by at least 1 / 2^this of the way */
};

struct arithmetic {
    uint32_t low, high; /* the bytes so far are followed by a number in this range */
    struct bytes *out;  /* NULL in a decoder */
    bool lacks_memory;
    struct reader in;
    uint32_t window; /* a decoder's next four bytes */
    size_t past_end; /* how many bytes it has taken for zeroes */
};

/* How likely a bit is to be 1, learnt from the earlier ones. A zeroed one is even. */
struct chance {
    int16_t above_even;
    uint16_t seen;
};

static inline struct arithmetic arithmetic_encoder(struct bytes *out)
{
    return (struct arithmetic){.high = UINT32_MAX, .out = out};
}

/* Any bytes decode to something. */
struct arithmetic arithmetic_decoder(struct reader in);
/* Moves past the bytes in which the ends of the range agree. */
void arithmetic_shift(struct arithmetic *coder);

/* `chance` is that of a 1, in 65,536ths. */
static inline bool arithmetic_code(struct arithmetic *coder, uint32_t chance, bool bit)
{
    uint32_t middle = coder->low + ((uint64_t)(coder->high - coder->low) * chance >> CHANCE_BITS);
    if (!coder->out)
        bit = coder->window <= middle;
    /* Masks, because a branch on the bit would often be mispredicted. */
    uint32_t ones = -(uint32_t)bit;
    coder->high = (middle & ones) | (coder->high & ~ones);
    coder->low = (coder->low & ones) | ((middle + 1) & ~ones);
    if (coder->low >> 24 == coder->high >> 24)
        arithmetic_shift(coder);
    return bit;
}

static inline bool arithmetic_code_and_learn(struct arithmetic *coder, struct chance *chance,
                                             bool bit)
{
    bit = arithmetic_code(coder, EVEN_CHANCE + chance->above_even, bit);
    int pace = 31 - __builtin_clz(chance->seen + 2);
    int target = (2 * bit - 1) * (EVEN_CHANCE - 1);
    chance->above_even = (int16_t)(chance->above_even + ((target - chance->above_even) >> pace));
    chance->seen += pace < SLOWEST_LEARNING;
    return bit;
}

/* Adds the last byte, which with zeroes after it lies in the range. */
int arithmetic_finish_encoding(struct arithmetic *coder);

/* Whether the bytes ended where an encoder of these bits would have ended them. */
static inline bool arithmetic_is_at_end(const struct arithmetic *coder)
{
    return coder->past_end == sizeof(coder->window) - 1;
}
