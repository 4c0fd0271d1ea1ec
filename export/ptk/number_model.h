/* Codes numbers in few bits, by learning which ones come in which context. All of it is part of the
 * .ptk format (docs/file-format.md), so any change here needs a new version. */
#pragma once

#include "export/ptk/arithmetic.h"

/* What a number that was not guessed is coded against. */
enum miss_base {
    FROM_ZERO,
    FROM_GUESS,
    FROM_LAST_MISS, /* of its column */
    AS_ID,          /* zero; or the column's highest value so far, if it is above that */
};

/* What is known of a number before it is coded. A zeroed one knows nothing. */
struct prediction {
    uint64_t offset; /* is taken from the number first */
    /* The guess is the last number in the narrow context, or in the broad one if there was none. */
    uint64_t broad, narrow;
    enum miss_base base;
    int64_t grain; /* the difference from the base is often a multiple of this; or 0 */
    bool has_own_guess;
    uint64_t guess;
};

/* One column's. */
struct column_history {
    uint64_t last_miss, highest;
};

enum {
    CHANCE_INDEX_BITS = 17,
    MEMORY_INDEX_BITS = 13,
};

struct context_memory {
    uint64_t last;
    uint32_t check, seen;
};

/* Two hash tables of a fixed size, in which contexts may collide. A zeroed one is new. */
struct number_model {
    struct chance chances[1 << CHANCE_INDEX_BITS];
    struct context_memory memories[1 << MEMORY_INDEX_BITS];
};

/* Folds one more number into a context. */
static inline uint64_t context_with(uint64_t context, uint64_t number)
{
    uint64_t product = (context + number + 1) * 0x9e3779b97f4a7c15ULL;
    return product ^ product >> 32;
}

/* Encodes or decodes a number, as arithmetic.h does a bit. `column` tells the columns apart. */
uint64_t number_model_code(struct number_model *model, struct arithmetic *coder, uint64_t column,
                           struct column_history *history, const struct prediction *prediction,
                           uint64_t number);
