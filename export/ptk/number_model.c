#include "export/ptk/number_model.h"

enum {
    FAMILIAR = 8, /* a narrow context gets chances of its own after this many numbers */
    LENGTH_BITS = 6,
    /* How many bits after a magnitude's highest are learnt. The rest are taken to be noise. */
    LEARNT_BITS = 5,
    LEARNT_ID_BITS = 15,
};

/* Where the chances of a context lie, counted from its hash. */
enum {
    IS_GUESSED,
    IS_NEW_ID,
    IS_IN_GRAINS,
    IS_NEGATIVE,
    LENGTH_TREE = IS_NEGATIVE, /* its nodes count from 1 */
};

struct coding {
    struct number_model *model;
    struct arithmetic *coder;
};

static inline bool code_bit(struct coding *coding, uint64_t place, bool bit)
{
    struct chance *chance = &coding->model->chances[place % COUNT_OF(coding->model->chances)];
    return arithmetic_code_and_learn(coding->coder, chance, bit);
}

/* Codes the low `count` bits from the highest down, each with a chance that depends on those
 * before it. Returns them behind a leading 1. */
static inline uint64_t code_tree(struct coding *coding, uint64_t place, unsigned count,
                                 uint64_t bits)
{
    uint64_t node = 1;
    while (count--)
        node = node << 1 | code_bit(coding, place + node, bits >> count & 1);
    return node;
}

static inline uint64_t code_signed(struct coding *coding, uint64_t context, unsigned learnt,
                                   uint64_t number)
{
    bool is_negative = code_bit(coding, context + IS_NEGATIVE, number >> 63);
    uint64_t magnitude = is_negative ? ~number : number;
    if (is_negative)
        context = context_with(context, 0);
    unsigned length = magnitude ? 64 - __builtin_clzll(magnitude) : 0;
    length = code_tree(coding, context + LENGTH_TREE, LENGTH_BITS, length) - (1 << LENGTH_BITS);
    uint64_t coded = 0;
    if (length) {
        unsigned noise = length - 1 - MIN(length - 1, learnt);
        coded = code_tree(coding, context_with(context, length), length - 1 - noise,
                          magnitude >> noise);
        while (noise--)
            coded =
                coded << 1 | arithmetic_code(coding->coder, EVEN_CHANCE, magnitude >> noise & 1);
    }
    return is_negative ? ~coded : coded;
}

static uint64_t code_miss(struct coding *coding, uint64_t context, struct column_history *history,
                          const struct prediction *prediction, uint64_t guess, uint64_t number)
{
    enum miss_base kind = prediction->base;
    uint64_t base = kind == FROM_GUESS ? guess : kind == FROM_LAST_MISS ? history->last_miss : 0;
    if (kind == AS_ID && code_bit(coding, context + IS_NEW_ID, number > history->highest)) {
        base = history->highest;
        context = context_with(context, 1 << LENGTH_BITS);
    }
    int64_t difference = (int64_t)(number - base), grain = prediction->grain;
    if (grain && code_bit(coding, context + IS_IN_GRAINS, difference % grain == 0))
        number = base + grain * code_signed(coding, context_with(context, 1 << LENGTH_BITS),
                                            LEARNT_BITS, difference / grain);
    else
        number = base + code_signed(coding, context, kind == AS_ID ? LEARNT_ID_BITS : LEARNT_BITS,
                                    difference);
    *history = (struct column_history){number, MAX(history->highest, number)};
    return number;
}

/* A context takes its slot from any other. */
static struct context_memory *recall(struct number_model *model, uint64_t context)
{
    struct context_memory *memory = &model->memories[context % COUNT_OF(model->memories)];
    if (memory->check != context >> 32)
        *memory = (struct context_memory){.check = context >> 32};
    return memory;
}

uint64_t number_model_code(struct number_model *model, struct arithmetic *coder, uint64_t column,
                           struct column_history *history, const struct prediction *prediction,
                           uint64_t number)
{
    uint64_t context = context_with(column, prediction->broad);
    struct context_memory *broad = recall(model, context), *narrow = broad;
    uint64_t guess = broad->last;
    if (prediction->narrow) {
        uint64_t narrow_context = context_with(context, prediction->narrow);
        narrow = recall(model, narrow_context);
        guess = narrow->seen ? narrow->last : guess;
        context = narrow->seen == FAMILIAR ? narrow_context : context_with(~context, !narrow->seen);
        narrow->seen += narrow->seen < FAMILIAR;
    }
    guess = prediction->has_own_guess ? prediction->guess : guess;

    struct coding coding = {model, coder};
    number -= prediction->offset;
    number = code_bit(&coding, context + IS_GUESSED, number == guess)
                 ? guess
                 : code_miss(&coding, context, history, prediction, guess, number);
    broad->last = narrow->last = number;
    return number + prediction->offset;
}
