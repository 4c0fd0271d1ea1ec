#include "base/id_set.h"

static uint32_t rank_after(const struct id_word *word)
{
    return word->rank + __builtin_popcountll(word->bits);
}

int id_set_reserve(struct id_set *set, size_t limit)
{
    size_t first = set->words.count;
    TRY(vec_extend(&set->words, (limit + 63) / 64));
    for (size_t i = first; first && i < set->words.count; i++)
        set->words.items[i].rank = rank_after(&set->words.items[first - 1]);
    return 0;
}

size_t id_set_rank_all(struct id_set *set)
{
    uint32_t rank = 0;
    vec_each(word, &set->words) {
        word->rank = rank;
        rank = rank_after(word);
    }
    return rank;
}

void id_set_deinit(struct id_set *set)
{
    vec_deinit(&set->words);
}
