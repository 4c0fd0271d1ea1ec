#include "model/merge.h"

#include <string.h>

#include "base/clock.h"
#include "model/call_latency.h"
#include "model/facts.h"
#include "model/fields.h"
#include "model/profile_tables.h"

struct merge {
    struct profile *sum;
    const struct profile *part;
    bool is_first;
    VEC(uint32_t) ids[TABLE_ID_LIMIT]; /* for each row of the part, its id in the sum */
    VEC(bool) keeps_details;           /* by the part's event */
};

static void merge_deinit(struct merge *merge)
{
    table_each(table)
        vec_deinit(&merge->ids[table->id]);
    vec_deinit(&merge->keeps_details);
}

/* Gives 0, which means none, for a row that has not been merged. */
static uint32_t id_in_sum(const struct merge *merge, enum table_id table, size_t id)
{
    return id < merge->ids[table].count ? merge->ids[table].items[id] : 0;
}

/* Copies a row of the part into `row`, with the sum's ids in place of the part's. */
static void translate_row(const struct merge *merge, const struct profile_table *table, size_t id,
                          void *row)
{
    memcpy(row, table_row(table, merge->part, id), table->row_size);
    column_each(column, table)
        if (column->refers_to)
            column_set(column, row, id_in_sum(merge, column->refers_to, column_get(column, row)));
}

static uint32_t string_id(const struct merge *merge, uint32_t id)
{
    return id_in_sum(merge, TABLE_STRINGS, id);
}

static bool is_time(enum unit unit)
{
    return unit == UNIT_MICROSECONDS || unit == UNIT_NANOSECONDS;
}

static const struct profile_event *first_event(const struct profile *profile, enum event_role role)
{
    vec_each(event, &profile->events)
        if (event->role == role)
            return event;
    return NULL;
}

/* Events are matched without their modifiers. "cpu-clock:u", which a user without privileges gets,
 * can be added to "cpu-clock". */
static size_t length_without_modifiers(const char *name)
{
    const char *colon = strrchr(name, ':');
    return colon && !colon[1 + strspn(colon + 1, "ukhpPHG")] ? (size_t)(colon - name)
                                                             : strlen(name);
}

static int find_event(const struct merge *merge, const struct profile_event *wanted)
{
    const char *name = profile_text(merge->part, wanted->name);
    size_t length = length_without_modifiers(name);
    int similar = -1;
    vec_each(event, &merge->sum->events) {
        const char *other = profile_text(merge->sum, event->name);
        if (event->role != wanted->role ||
            (event->unit != wanted->unit && !(is_time(event->unit) && is_time(wanted->unit))))
            continue;
        if (strcmp(name, other) == 0)
            return (int)(event - merge->sum->events.items);
        if (wanted == first_event(merge->part, EVENT_SAMPLED) &&
            event == first_event(merge->sum, EVENT_SAMPLED) &&
            length_without_modifiers(other) == length && strncmp(name, other, length) == 0)
            similar = (int)(event - merge->sum->events.items);
    }
    return similar;
}

/* Views show the first event by default. A part that lacks that event would silently add nothing to
 * them, so it is refused. */
static int check_comparable(const struct merge *merge)
{
    const struct profile_event *shown = first_event(merge->sum, EVENT_SAMPLED);
    const struct profile_event *offered = first_event(merge->part, EVENT_SAMPLED);
    if (!shown || !offered)
        return 0;
    vec_each(event, &merge->part->events)
        if (find_event(merge, event) == shown - merge->sum->events.items)
            return 0;
    int code = error_set(EINVAL, "its weights are '%s' (unit: %s), and not '%s' (unit: %s)",
                         profile_text(merge->part, offered->name), unit_name(offered->unit),
                         profile_text(merge->sum, shown->name), unit_name(shown->unit));
    return error_remedy(code, "to add the numbers all the same, export each input as .folded and "
                              "merge those files");
}

static int note_missing_waits(const struct merge *merge)
{
    if (merge->is_first ||
        !first_event(merge->sum, EVENT_WAIT) == !first_event(merge->part, EVENT_WAIT))
        return 0;
    return profile_add_notice(merge->sum, NOTICE_RUN, "only some of the merged profiles hold waits",
                              "merge those alone for the wait and wall views");
}

static int convert_to_nanoseconds(uint64_t *weight)
{
    if (__builtin_mul_overflow(*weight, NS_PER_US, weight))
        return error_set(ERANGE, "a sample's time is too long to be counted in nanoseconds");
    return 0;
}

static int merge_event(struct merge *merge, const struct profile_event *event)
{
    int id = merge->is_first ? -1 : find_event(merge, event);
    bool is_new = id < 0;
    if (is_new)
        id = TRY(profile_add_event(merge->sum, profile_text(merge->part, event->name), event->unit,
                                   event->role));
    struct profile_event *merged = &merge->sum->events.items[id];
    merged->frequency = is_new || merged->frequency == event->frequency ? event->frequency : 0;
    merged->period = is_new || merged->period == event->period ? event->period : 0;
    /* Going to the finer unit loses nothing. */
    if (merged->unit == UNIT_MICROSECONDS && event->unit == UNIT_NANOSECONDS) {
        merged->unit = UNIT_NANOSECONDS;
        vec_each(sample, &merge->sum->samples)
            if (sample->event == id)
                TRY(convert_to_nanoseconds(&sample->weight));
    }
    return id;
}

/* The event's next field from `index` on, or NULL. */
static const struct profile_field *next_field(const struct profile *profile, uint32_t event,
                                              size_t *index)
{
    while (*index < profile->fields.count)
        if (profile->fields.items[(*index)++].event == event)
            return &profile->fields.items[*index - 1];
    return NULL;
}

/* Returns whether the details of the part's event mean the same in the sum. Another kernel may give
 * a tracepoint other fields. */
static int merge_fields(struct merge *merge, uint32_t event)
{
    uint32_t merged = id_in_sum(merge, TABLE_EVENTS, event);
    size_t ours = 0, theirs = 0;
    bool is_new = !next_field(merge->sum, merged, &(size_t){0});
    for (const struct profile_field *field; (field = next_field(merge->part, event, &theirs));) {
        struct profile_field row = {merged, string_id(merge, field->name), field->kind,
                                    field->unit};
        if (is_new)
            TRY(vec_push(&merge->sum->fields, row));
        const struct profile_field *known = next_field(merge->sum, merged, &ours);
        if (!known || known->name != row.name || known->kind != row.kind)
            return false;
    }
    return theirs && !next_field(merge->sum, merged, &ours);
}

/* Two frames are merged only if their names agree as well as their addresses, because the same
 * address is different code in another build or in another run's JIT. Returns a hash of the address
 * and the names. */
static uint64_t frame_key(const struct merge *merge, const struct profile_frame *frame)
{
    uint64_t key = hash_mix(frame->address, frame->symbol_count);
    for (uint32_t i = 0; i < frame->symbol_count; i++) {
        const struct profile_symbol *symbol = &merge->part->symbols.items[frame->first_symbol + i];
        key = hash_mix(key, string_id(merge, symbol->function));
        key = hash_mix(key, pair_key(string_id(merge, symbol->file), symbol->line));
    }
    return key;
}

static int merge_frame(struct merge *merge, const struct profile_frame *frame)
{
    struct profile *sum = merge->sum;
    size_t known = sum->frames.count;
    int id = TRY(profile_add_frame(sum, frame->module, frame_key(merge, frame)));
    if (sum->frames.count == known)
        return id;
    sum->frames.items[id].address = frame->address;
    for (uint32_t i = 0; i < frame->symbol_count; i++) {
        struct profile_symbol symbol = merge->part->symbols.items[frame->first_symbol + i];
        symbol.frame = id;
        symbol.function = string_id(merge, symbol.function);
        symbol.file = string_id(merge, symbol.file);
        TRY(profile_add_symbol(sum, symbol));
    }
    return id;
}

static int merge_sample(struct merge *merge, const struct profile_sample *original,
                        struct profile_sample *sample)
{
    if (merge->sum->events.items[sample->event].unit !=
        merge->part->events.items[original->event].unit)
        TRY(convert_to_nanoseconds(&sample->weight));
    sample->details = merge->keeps_details.items[original->event]
                          ? TRY(details_add(merge->sum, details_of(merge->part, original)))
                          : 0;
    return vec_push(&merge->sum->samples, *sample);
}

enum fact_rule {
    FACT_IF_SAME,  /* kept only if every part has the same value */
    FACT_ADD,      /* summed, and dropped if any part lacks it */
    FACT_ADD_LOSS, /* summed, and kept if any part had a loss */
    FACT_KEEP,     /* kept if any part has it */
    FACT_DROP,     /* true of one run only */
};

static enum fact_rule fact_rule(const char *name)
{
    static const struct {
        const char *name;
        enum fact_rule rule;
    } rules[] = {
        {FACT_ELAPSED, FACT_ADD},
        {FACT_USER, FACT_ADD},
        {FACT_SYSTEM, FACT_ADD},
        {FACT_ALL_WAITING, FACT_ADD},
        {FACT_COUNTED_CYCLES, FACT_ADD},
        {FACT_SAMPLED_CYCLES, FACT_ADD},
        {FACT_DEEP_REPLACED, FACT_ADD_LOSS},
        {FACT_LOST, FACT_ADD_LOSS},
        {FACT_LOST_WITH_ROOM, FACT_ADD_LOSS},
        {FACT_LOST_RECORDS, FACT_ADD_LOSS},
        {FACT_LOST_SWITCHES, FACT_ADD_LOSS},
        {FACT_THROTTLED, FACT_ADD_LOSS},
        {FACT_THROTTLED_TIME, FACT_ADD_LOSS},
        {FACT_WAKEUPS, FACT_DROP},
        {FACT_SLICE_REASON, FACT_DROP},
        {FACT_SLICE_OFFSET, FACT_DROP},
        {FACT_PARTIAL, FACT_KEEP},
        {FACT_UNCOUNTED, FACT_KEEP},
        {FACT_WEIGHT_SCALE, FACT_KEEP},
        {FACT_KERNEL_UNSEEN, FACT_KEEP},
        {FACT_MODULE_PROBLEM, FACT_KEEP},
        {FACT_MODULE_REMEDY, FACT_KEEP},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (strcmp(name, rules[i].name) == 0)
            return rules[i].rule;
    return FACT_IF_SAME;
}

/* Combines `fact` with the same fact from the other profile, which is NULL if it is missing there.
 * Returns whether to keep the fact. */
static bool combine_facts(const struct profile *sum, struct profile_fact *fact,
                          const struct profile_fact *other)
{
    const char *name = profile_text(sum, fact->name);
    enum fact_rule rule = fact_rule(name);
    if (!other || rule == FACT_DROP)
        return rule == FACT_KEEP || (rule == FACT_ADD_LOSS && fact->number);
    if (rule == FACT_ADD || rule == FACT_ADD_LOSS)
        fact->number += other->number;
    if (strcmp(name, FACT_WAIT_METHOD) == 0) {
        /* If the waits of any part were estimated by sampling, so are those of the sum. */
        if (strcmp(profile_text(sum, other->text), "sampled") == 0)
            fact->text = other->text;
        return true;
    }
    return rule != FACT_IF_SAME || (fact->text == other->text && fact->number == other->number);
}

static int merge_facts(struct merge *merge)
{
    struct profile *sum = merge->sum;
    CLEANUP(call_latencies_deinit) struct call_latencies latencies = {0};
    TRY(call_latencies_add(&latencies, sum));
    TRY(call_latencies_add(&latencies, merge->part));
    AUTO_VEC VEC(struct profile_fact) added = {0};
    CLEANUP(map_deinit) struct map unmatched = {0};
    for (size_t i = merge->part->facts.count; i--;) {
        struct profile_fact fact;
        translate_row(merge, table_by_id(TABLE_FACTS), i, &fact);
        if (map_get(&unmatched, fact.name, fact.subject) < 0)
            TRY(map_put(&unmatched, fact.name, fact.subject, TRY(vec_push(&added, fact))));
    }
    size_t kept = 0;
    vec_each(fact, &sum->facts) {
        int other = map_get(&unmatched, fact->name, fact->subject);
        map_remove(&unmatched, fact->name, fact->subject);
        if (combine_facts(sum, fact, other < 0 ? NULL : &added.items[other]))
            sum->facts.items[kept++] = *fact;
    }
    sum->facts.count = kept;
    vec_each(fact, &added)
        if (map_get(&unmatched, fact->name, fact->subject) >= 0 &&
            (merge->is_first || combine_facts(sum, fact, NULL)))
            TRY(vec_push(&sum->facts, *fact));
    vec_each(calls, &latencies)
        TRY(call_latency_store(calls, sum));
    return 0;
}

/* Returns the row's id in the sum. `row` is the part's row `id`, translated. */
static int merge_row(struct merge *merge, const struct profile_table *table, size_t id, void *row)
{
    struct profile *sum = merge->sum;
    const struct interned *string = row;
    const struct profile_module *module = row;
    const struct profile_stack *stack = row;
    const struct profile_notice *notice = row;
    switch (table->id) {
    case TABLE_STRINGS:
        return interner_add(&sum->strings, string->text, string->length);
    case TABLE_MODULES:
        return profile_add_module(sum, profile_text(sum, module->path),
                                  profile_text(sum, module->build_id), module->kind);
    case TABLE_EVENTS:
        return merge_event(merge, &merge->part->events.items[id]);
    case TABLE_FRAMES:
        return merge_frame(merge, row);
    case TABLE_STACKS:
        return profile_add_stack(sum, stack->parent, stack->frame);
    case TABLE_SAMPLES:
        return merge_sample(merge, &merge->part->samples.items[id], row);
    case TABLE_NOTICES:
        return profile_add_notice(sum, notice->kind, profile_text(sum, notice->message),
                                  profile_text(sum, notice->remedy));
    default:
        return table_append(table, sum, row, 1);
    }
}

static int merge_rows(struct merge *merge, const struct profile_table *table)
{
    size_t count = table_rows(table, merge->part).count;
    TRY(vec_extend(&merge->ids[table->id], count));
    uint32_t *ids = merge->ids[table->id].items;
    AUTO_FREE void *row = malloc(table->row_size);
    if (!row)
        return error_no_memory();
    for (size_t id = table->first_row; id < count; id++) {
        /* Set the id in advance, since a row may refer to itself, as a thread's `first` does. */
        ids[id] = table_rows(table, merge->sum).count;
        translate_row(merge, table, id, row);
        ids[id] = TRY(merge_row(merge, table, id, row));
    }
    return 0;
}

static int merge_table(struct merge *merge, const struct profile_table *table)
{
    switch (table->id) {
    case TABLE_FIELDS:
        for (uint32_t event = 0; event < merge->part->events.count; event++)
            TRY(vec_push(&merge->keeps_details, TRY(merge_fields(merge, event))));
        return 0;
    case TABLE_FACTS:
        return merge_facts(merge);
    case TABLE_SYMBOLS: /* merge_frame has added these */
    case TABLE_READINGS:
    case TABLE_TRIGGERS:
        return 0;
    default:
        return merge_rows(merge, table);
    }
}

int profile_merge(struct profile *sum, const struct profile *part)
{
    CLEANUP(merge_deinit) struct merge merge = {sum, part, .is_first = !sum->events.count};
    TRY(check_comparable(&merge));
    TRY(note_missing_waits(&merge));
    table_each(table)
        TRY(merge_table(&merge, table));
    sum->untimed |= part->untimed;
    return 0;
}
