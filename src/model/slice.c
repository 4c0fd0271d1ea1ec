#include "model/slice.h"

#include "model/facts.h"
#include "model/fields.h"
#include "model/system_stats.h"

/* A sample is a moment. A row of the wait event has a length. */
static uint64_t row_end(const struct profile *profile, const struct profile_sample *row)
{
    return profile->events.items[row->event].role == EVENT_WAIT ? sample_span_end(row) : row->time;
}

static uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return (uint64_t)((unsigned __int128)amount * part / whole);
}

/* Returns the part of a row before `time`, which lies within the row, and leaves the rest. */
static struct profile_sample take_head(struct profile_sample *row, uint64_t time)
{
    struct profile_sample head = *row;
    uint64_t passed = (time - row->time) / NS_PER_US;
    if (row->span) {
        head.weight = share_of(row->weight, passed, row->span);
        head.stalled = share_of(row->stalled, passed, row->span);
        head.pooled = MAX(share_of(row->pooled, passed, row->span), 1);
        head.span = MAX(passed, 1);
        row->pooled -= MIN(head.pooled, row->pooled - 1);
        row->span -= passed;
    } else {
        /* A standstill lies at the end of the wait that ended it. */
        head.weight = passed;
        head.stalled -= MIN(row->weight - passed, row->stalled);
    }
    if (!row->span && row->state != STATE_RUNNING && row->state != STATE_RUNQUEUE) {
        head.wake = WAKE_NOT_YET;
        head.wait_flags &= WAIT_FOR_REQUEST | WAIT_FOR_REPLY;
    }
    row->time = time;
    row->weight -= head.weight;
    row->stalled -= head.stalled;
    row->count = head.weight ? 0 : row->count;
    return head;
}

/* Returns whether anything of the row is left. */
static bool cut_before(const struct profile *profile, struct profile_sample *row, uint64_t time)
{
    if (row->time >= time)
        return true;
    if (row_end(profile, row) <= time)
        return false;
    take_head(row, time);
    return row->weight;
}

static bool cut_to_range(const struct profile *profile, struct profile_sample *row,
                         const struct slice_range *range)
{
    if (!range->takes_earlier && !cut_before(profile, row, range->from))
        return false;
    if (!range->takes_later && row->time >= range->to)
        return false;
    if (!range->takes_later && row_end(profile, row) > range->to) {
        *row = take_head(row, range->to);
        if (!row->weight)
            return false;
    }
    row->time = MAX(row->time, range->from);
    return true;
}

struct slicer {
    const struct profile *whole;
    struct profile *slice;
    struct slice_range range;
    /* By id in the whole: the id in the slice, or 0 until the row is needed. */
    VEC(uint32_t) frames, stacks;
    VEC(uint32_t) threads; /* these are one more than the id */
    VEC(uint32_t) path;
};

static void slicer_deinit(struct slicer *slicer)
{
    profile_destroy(slicer->slice);
    vec_deinit(&slicer->frames);
    vec_deinit(&slicer->stacks);
    vec_deinit(&slicer->threads);
    vec_deinit(&slicer->path);
}

static int copy_string(const struct slicer *slicer, uint32_t *string)
{
    *string = TRY(profile_add_string(slicer->slice, profile_text(slicer->whole, *string)));
    return 0;
}

static int copy_frame(const struct slicer *slicer, const struct profile_frame *frame)
{
    const struct profile *whole = slicer->whole;
    const struct profile_module *module = &whole->modules.items[frame->module];
    if (module->kind == MODULE_MARKER && frame->symbol_count)
        return profile_add_marker(
            slicer->slice, profile_text(whole, profile_frame_symbol(whole, frame, 0)->function));
    struct profile_frame copy = {.address = frame->address};
    copy.module = TRY(profile_add_module(slicer->slice, profile_text(whole, module->path),
                                         profile_text(whole, module->build_id), module->kind));
    int id = TRY(vec_push(&slicer->slice->frames, copy));
    for (uint32_t depth = 0; depth < frame->symbol_count; depth++) {
        struct profile_symbol symbol = *profile_frame_symbol(whole, frame, depth);
        symbol.frame = id;
        TRY(copy_string(slicer, &symbol.function));
        TRY(copy_string(slicer, &symbol.file));
        TRY(profile_add_symbol(slicer->slice, symbol));
    }
    return id;
}

static int copy_stack(struct slicer *slicer, uint32_t *stack)
{
    const struct profile *whole = slicer->whole;
    uint32_t *stacks = slicer->stacks.items, *frames = slicer->frames.items;
    for (uint32_t id = *stack; id && !stacks[id]; id = whole->stacks.items[id].parent)
        TRY(vec_push(&slicer->path, id));
    while (slicer->path.count) {
        uint32_t id = slicer->path.items[--slicer->path.count];
        struct profile_stack row = whole->stacks.items[id];
        if (!frames[row.frame])
            frames[row.frame] = TRY(copy_frame(slicer, &whole->frames.items[row.frame]));
        stacks[id] = TRY(profile_add_stack(slicer->slice, stacks[row.parent], frames[row.frame]));
    }
    *stack = stacks[*stack];
    return 0;
}

static void need_thread(struct slicer *slicer, uint32_t thread)
{
    slicer->threads.items[thread] = 1;
    slicer->threads.items[slicer->whole->threads.items[thread].first] = 1;
}

static int copy_samples(struct slicer *slicer)
{
    vec_each(original, &slicer->whole->samples) {
        struct profile_sample row = *original;
        if (!cut_to_range(slicer->whole, &row, &slicer->range))
            continue;
        row.time -= slicer->range.from;
        row.stalled = MIN(row.stalled, sample_span_end(&row) / NS_PER_US);
        TRY(copy_stack(slicer, &row.stack));
        row.details = TRY(details_add(slicer->slice, details_of(slicer->whole, original)));
        need_thread(slicer, row.thread);
        if (sample_names_waker(&row))
            need_thread(slicer, row.waker);
        TRY(vec_push(&slicer->slice->samples, row));
    }
    return 0;
}

static int copy_lives(struct slicer *slicer)
{
    const struct slice_range *range = &slicer->range;
    vec_each(life, &slicer->whole->lives) {
        uint64_t start = MAX(life->start, range->from), end = MIN(life->end, range->to);
        if (start >= end)
            continue;
        need_thread(slicer, life->thread);
        TRY(vec_push(&slicer->slice->lives, (struct profile_life){life->thread, start - range->from,
                                                                  .end = end - range->from}));
    }
    return 0;
}

/* The threads keep their order, since a thread must come after the one that created it. */
static int copy_threads(struct slicer *slicer)
{
    const struct profile *whole = slicer->whole;
    struct profile *slice = slicer->slice;
    uint32_t *ids = slicer->threads.items;
    vec_each(command, &whole->commands)
        if (ids[whole->threads.items[command->thread].first])
            need_thread(slicer, command->thread);
    for (size_t id = 0; id < whole->threads.count; id++) {
        if (!ids[id])
            continue;
        struct profile_thread thread = whole->threads.items[id];
        ids[id] = slice->threads.count + 1;
        thread.first = ids[thread.first] - 1;
        thread.creator =
            (ids[thread.creator] ?: ids[whole->threads.items[thread.creator].first] ?: ids[id]) - 1;
        TRY(copy_string(slicer, &thread.name));
        TRY(vec_push(&slice->threads, thread));
    }
    vec_each(sample, &slice->samples) {
        sample->thread = ids[sample->thread] - 1;
        sample->waker = sample_names_waker(sample) ? ids[sample->waker] - 1 : 0;
    }
    vec_each(life, &slice->lives)
        life->thread = ids[life->thread] - 1;
    vec_each(command, &whole->commands) {
        if (!ids[command->thread])
            continue;
        struct profile_command copy = {ids[command->thread] - 1, command->text};
        TRY(copy_string(slicer, &copy.text));
        TRY(vec_push(&slice->commands, copy));
    }
    return 0;
}

/* Maps each counter to the row of its last reading up to `time`. Readings are in time order. */
static int find_last_readings(const struct profile *profile, uint64_t time, struct map *last)
{
    vec_each(reading, &profile->readings)
        if (reading->time <= time)
            TRY(map_put(last, reading->name, reading->subject, reading - profile->readings.items));
    return 0;
}

static int copy_readings(const struct slicer *slicer)
{
    const struct profile *whole = slicer->whole;
    const struct slice_range *range = &slicer->range;
    CLEANUP(map_deinit) struct map bases = {0};
    TRY(find_last_readings(whole, range->from, &bases));
    vec_each(original, &whole->readings) {
        struct profile_reading reading = *original;
        if (reading.time <= range->from || (reading.time > range->to && !range->takes_later))
            continue;
        int base = map_get(&bases, reading.name, reading.subject);
        if (base >= 0 && !system_stats_is_level(profile_text(whole, reading.name)))
            reading.value -= MIN(whole->readings.items[base].value, reading.value);
        reading.time -= range->from;
        TRY(copy_string(slicer, &reading.name));
        TRY(copy_string(slicer, &reading.subject));
        TRY(vec_push(&slicer->slice->readings, reading));
    }
    return 0;
}

static int copy_description(const struct slicer *slicer)
{
    const struct profile *whole = slicer->whole;
    struct profile *slice = slicer->slice;
    TRY(vec_assign(&slice->events, &whole->events));
    vec_each(event, &slice->events)
        TRY(copy_string(slicer, &event->name));
    TRY(vec_assign(&slice->fields, &whole->fields));
    vec_each(field, &slice->fields)
        TRY(copy_string(slicer, &field->name));
    TRY(vec_assign(&slice->notices, &whole->notices));
    vec_each(notice, &slice->notices) {
        TRY(copy_string(slicer, &notice->message));
        TRY(copy_string(slicer, &notice->remedy));
    }
    TRY(vec_assign(&slice->facts, &whole->facts));
    TRY(facts_drop_outdated(slice));
    vec_each(fact, &slice->facts) {
        TRY(copy_string(slicer, &fact->name));
        TRY(copy_string(slicer, &fact->subject));
        TRY(copy_string(slicer, &fact->text));
    }
    return 0;
}

int profile_slice(const struct profile *profile, struct slice_range range, struct profile **slice)
{
    CLEANUP(slicer_deinit) struct slicer slicer = {profile, .range = range};
    TRY(profile_create(&slicer.slice));
    TRY(vec_extend(&slicer.frames, profile->frames.count));
    TRY(vec_extend(&slicer.stacks, profile->stacks.count));
    TRY(vec_extend(&slicer.threads, profile->threads.count + 1));
    TRY(copy_description(&slicer));
    TRY(copy_samples(&slicer));
    TRY(copy_lives(&slicer));
    TRY(copy_threads(&slicer));
    TRY(copy_readings(&slicer));
    *slice = TAKE(slicer.slice);
    return 0;
}

static int drop_readings_before(struct profile *profile, uint64_t time)
{
    CLEANUP(map_deinit) struct map last = {0};
    TRY(find_last_readings(profile, time, &last));
    size_t kept = 0;
    vec_each(reading, &profile->readings)
        if (reading - profile->readings.items >= map_get(&last, reading->name, reading->subject))
            profile->readings.items[kept++] = *reading;
    profile->readings.count = kept;
    return 0;
}

int profile_drop_before(struct profile *profile, uint64_t time)
{
    size_t kept = 0;
    profile->details_kept = 0;
    vec_each(row, &profile->samples) {
        if (!cut_before(profile, row, time))
            continue;
        details_keep_whole(profile, row);
        profile->samples.items[kept++] = *row;
    }
    profile->samples.count = kept;
    profile->details.count = EXCHANGE(profile->details_kept, 0);
    TRY(drop_readings_before(profile, time));
    return facts_drop_outdated(profile);
}
