#include "session/record/parts.h"

#include <string.h>

#include "base/units.h"
#include "model/facts.h"

/* A run that ends within this time after a part, as one with --for does, adds the rest to that. */
#define LONGEST_SLIVER (50 * NS_PER_MS)

void parts_deinit(struct parts *parts)
{
    vec_deinit(&parts->ends);
}

static uint64_t sliver(const struct parts *parts)
{
    return MIN(parts->length / 4, LONGEST_SLIVER);
}

static int cut_part(struct parts *parts, uint64_t end, struct profile **part)
{
    struct slice_range range = {parts->from, end, .takes_earlier = true};
    TRY(history_slice(parts->history, range, part));
    TRY(fact_set_text(*part, FACT_SLICE_REASON, NULL, "part"));
    char message[160];
    snprintf(message, sizeof(message),
             "the %s before this part are in no file: writing had fallen too far behind",
             format_duration(parts->dropped).text);
    if (EXCHANGE(parts->dropped, 0))
        TRY(profile_add_notice(*part, NOTICE_INPUT, message, "write to a faster disk"));
    return history_forget(parts->history, parts->from = end);
}

/* Memory must not grow without bound while a disk hangs. */
static int drop_waiting_parts(struct parts *parts)
{
    uint64_t end = *vec_last(&parts->ends);
    parts->dropped += end - EXCHANGE(parts->from, end);
    parts->ends.count = 0;
    return history_forget(parts->history, end);
}

static int hand_out_oldest(struct parts *parts)
{
    CLEANUP(cleanup_profile) struct profile *part = NULL;
    uint64_t *ends = parts->ends.items;
    TRY(cut_part(parts, ends[0], &part));
    memmove(ends, ends + 1, --parts->ends.count * sizeof(*ends));
    return parts->consumer.take(parts->consumer.context, TAKE(part));
}

int parts_step(struct parts *parts, bool ends_now, uint64_t *next)
{
    struct history *history = parts->history;
    uint64_t now = history_now(history),
             start = parts->ends.count ? *vec_last(&parts->ends) : parts->from;
    if (!parts->early_end && (ends_now || (history_is_full(history) && !parts->ends.count)))
        parts->early_end = now + 1;
    uint64_t due = (start / parts->length + 1) * parts->length;
    uint64_t end = history_await_mark(history, MIN(due, parts->early_end ?: due), next);
    if (end) {
        parts->early_end = 0;
        TRY(vec_push(&parts->ends, end));
        history_wake_at(history, now + NS_PER_MS, next);
    }
    if (parts->ends.count && history_is_full(history) &&
        !parts->consumer.has_room(parts->consumer.context))
        TRY(drop_waiting_parts(parts));
    while (parts->ends.count && parts->consumer.has_room(parts->consumer.context)) {
        end = parts->ends.items[0];
        if (now < end + sliver(parts)) {
            history_wake_at(history, end + sliver(parts), next);
            break;
        }
        if (!TRY(history_complete(history, end, next)))
            break;
        TRY(hand_out_oldest(parts));
    }
    return 0;
}

int parts_finish(struct parts *parts, struct profile **last)
{
    uint64_t end = history_now(parts->history);
    while (parts->ends.count && parts->ends.items[0] + sliver(parts) < end)
        TRY(hand_out_oldest(parts));
    return cut_part(parts, end, last);
}
