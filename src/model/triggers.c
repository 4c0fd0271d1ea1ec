#include "model/triggers.h"

#include "base/units.h"

static uint64_t length_of(uint64_t start, uint64_t end)
{
    return end - MIN(start, end);
}

static int compare_starts(const void *left, const void *right)
{
    const struct marked_stall *a = left, *b = right;
    return COMPARE(a->longest->condition, b->longest->condition)
               ?: COMPARE(a->start, b->start) ?: COMPARE(a->longest, b->longest);
}

static int compare_lengths(const void *left, const void *right)
{
    const struct marked_stall *a = left, *b = right;
    return COMPARE(a->longest->flags & TRIGGER_WAS_WRITTEN, b->longest->flags & TRIGGER_WAS_WRITTEN)
        ?: COMPARE(length_of(b->longest->start, b->longest->end),
                   length_of(a->longest->start, a->longest->end))
               ?: COMPARE(a->longest, b->longest);
}

int marked_stalls_find(const struct profile *profile, struct marked_stalls *stalls)
{
    vec_each(row, &profile->triggers)
        TRY(vec_push(stalls, (struct marked_stall){row->start, MAX(row->start, row->end), row, 1,
                                                   row->flags}));
    vec_sort(stalls, compare_starts);
    size_t kept = 0;
    vec_each(stall, stalls) {
        struct marked_stall *last = kept ? &stalls->items[kept - 1] : NULL;
        if (!last || last->longest->condition != stall->longest->condition ||
            stall->start >= last->end) {
            stalls->items[kept++] = *stall;
            continue;
        }
        last->end = MAX(last->end, stall->end);
        last->longest = compare_lengths(stall, last) < 0 ? stall->longest : last->longest;
        last->count++;
        last->flags |= stall->flags;
    }
    stalls->count = kept;
    vec_sort(stalls, compare_lengths);
    return 0;
}

const char *trigger_thread_name(const struct profile *profile, const struct profile_trigger *row)
{
    for (size_t id = profile->threads.count; id--;)
        if (profile->threads.items[id].tid == row->tid)
            return profile_text(profile, profile->threads.items[id].name);
    return "";
}

void marked_stall_describe(const struct profile *profile, const struct marked_stall *stall,
                           char *text, size_t size)
{
    const struct profile_trigger *row = stall->longest;
    const char *name = trigger_thread_name(profile, row);
    char others[64] = "";
    if (stall->count > 1)
        snprintf(others, sizeof(others), " and %s more", format_count(stall->count - 1).text);
    snprintf(text, size, "%s: %s%s from %.3f s, in %s %u%s%s%s%s",
             profile_text(profile, row->condition),
             row->flags & (TRIGGER_BEGAN_EARLIER | TRIGGER_GOES_ON) ? "at least " : "",
             format_duration(length_of(row->start, row->end)).text, (double)row->start / NS_PER_S,
             name[0] ? name : "thread", row->tid, others,
             stall->flags & TRIGGER_BEGAN_EARLIER ? "; it began before this profile" : "",
             stall->flags & TRIGGER_GOES_ON ? "; it had not ended" : "",
             row->flags & TRIGGER_WAS_WRITTEN ? "; an earlier snapshot has it too" : "");
}
