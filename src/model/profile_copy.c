#include "model/profile_copy.h"

static int copy_map(const struct map *map, struct map *copy)
{
    map_deinit(copy);
    if (!map->slots)
        return 0;
    size_t size = (map->mask + 1) * sizeof(*map->slots);
    struct map_slot *slots = malloc(size);
    if (!slots)
        return error_no_memory();
    *copy = (struct map){memcpy(slots, map->slots, size), map->count, map->mask};
    return 0;
}

static int copy_tables(const struct profile *from, struct profile *to)
{
    TRY(vec_assign(&to->modules, &from->modules));
    TRY(vec_assign(&to->threads, &from->threads));
    TRY(vec_assign(&to->events, &from->events));
    TRY(vec_assign(&to->frames, &from->frames));
    TRY(vec_assign(&to->symbols, &from->symbols));
    TRY(vec_assign(&to->stacks, &from->stacks));
    TRY(vec_assign(&to->samples, &from->samples));
    TRY(vec_assign(&to->lives, &from->lives));
    TRY(vec_assign(&to->facts, &from->facts));
    TRY(vec_assign(&to->readings, &from->readings));
    return vec_assign(&to->notices, &from->notices);
}

int profile_copy(const struct profile *profile, struct profile **copy)
{
    CLEANUP(cleanup_profile) struct profile *created = NULL;
    TRY(profile_create(&created));
    vec_each(string, &profile->strings.strings)
        TRY(interner_add(&created->strings, string->text, string->length));
    TRY(copy_tables(profile, created));
    TRY(copy_map(&profile->module_index, &created->module_index));
    TRY(copy_map(&profile->frame_index, &created->frame_index));
    TRY(copy_map(&profile->stack_index, &created->stack_index));
    TRY(copy_map(&profile->sum_index, &created->sum_index));
    created->untimed = profile->untimed;
    created->summed = profile->summed;
    *copy = TAKE(created);
    return 0;
}
