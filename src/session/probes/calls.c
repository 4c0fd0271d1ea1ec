#include "session/probes/calls.h"

#include <string.h>

#include "model/call_latency.h"
#include "pmu/events/probe.h"
#include "unwind/arch/registers.h"

static const struct stream *find_probe(const struct sampler *sampler, const struct probe *like,
                                       bool is_return)
{
    vec_each(stream, &sampler->streams) {
        const struct probe *probe = stream->event ? stream->event->probe : NULL;
        if (probe && probe->is_return == is_return && probe->is_user == like->is_user &&
            strcmp(probe->function, like->function) == 0)
            return stream;
    }
    return NULL;
}

static struct stream timing_stream(const struct stream *sampled, uint32_t function)
{
    struct stream stream = {.attr = sampled->attr,
                            .channel = CHANNEL_CALLS,
                            .name = sampled->name,
                            .event = sampled->event,
                            .tag = function};
    stream.attr.freq = stream.attr.sample_regs_user = stream.attr.sample_stack_user = 0;
    stream.attr.sample_period = 1;
    stream.attr.sample_type = PERF_SAMPLE_RAW;
    ring_prepare_attr(&stream.attr);
    return stream;
}

static int note_lone_return(struct profile *profile, const struct stream *stream)
{
    char message[768], remedy[768];
    snprintf(message, sizeof(message),
             "'%s' hides return addresses, so stacks are truncated inside that function",
             stream->name);
    snprintf(remedy, sizeof(remedy), "add -e 'uprobe:%s', from which ptk restores them",
             stream->event->probe->function);
    return profile_add_notice(profile, NOTICE_RUN, message, remedy);
}

static int add_function(struct calls *calls, struct sampler *sampler, const struct stream *start,
                        const struct stream *end)
{
    calls->mends_stacks |= start->event->probe->is_user;
    int function = TRY(vec_push(&calls->functions, (struct timed_function){.entry = start->event}));
    struct stream pair[] = {timing_stream(start, function), timing_stream(end, function)};
    TRY(vec_push(&sampler->streams, pair[0]));
    return vec_push(&sampler->streams, pair[1]);
}

int calls_plan(struct calls *calls, struct sampler *sampler, bool is_sliced,
               struct profile *profile)
{
    bool has_lone_return = false;
    for (size_t i = 0, sampled = sampler->streams.count; i < sampled; i++) {
        const struct stream *end = &sampler->streams.items[i];
        const struct probe *probe = end->event->probe;
        if (!probe || find_probe(sampler, probe, true) != end)
            continue;
        const struct stream *start = find_probe(sampler, probe, false);
        has_lone_return |= !start && probe->is_user;
        if (!start && probe->is_user && end->attr.sample_stack_user)
            TRY(note_lone_return(profile, end));
        if (start)
            TRY(add_function(calls, sampler, start, end));
    }
    /* With a link register, the place of a hidden address does not tell whose it is. */
    calls->mends_stacks &= HOST_ISA->call_pushes > 0 || !has_lone_return;
    calls->reports_latency = !is_sliced;
    if (!is_sliced || !calls->functions.count)
        return 0;
    return profile_add_notice(profile, NOTICE_RUN,
                              "the latency of calls is not reported for a part of a run",
                              "leave out --keep and --every, or catch slow calls with --trigger");
}

int calls_plan_trigger(struct calls *calls, struct sampler *sampler, const struct stream pair[2],
                       const struct trigger *trigger, uint64_t threshold)
{
    TRY(add_function(calls, sampler, &pair[0], &pair[1]));
    vec_last(&calls->functions)->trigger = trigger;
    vec_last(&calls->functions)->threshold = threshold;
    return 0;
}

uint64_t calls_oldest_open(const struct calls *calls, uint64_t since)
{
    uint64_t oldest = UINT64_MAX;
    vec_each(function, &calls->functions) {
        const struct map *open = &function->open;
        for (size_t i = 0; function->trigger && open->count && i <= open->mask; i++) {
            uint32_t slot = open->slots[i].value_plus_one;
            if (slot && calls->slots.items[slot - 1].time >= since)
                oldest = MIN(oldest, calls->slots.items[slot - 1].time);
        }
    }
    return oldest;
}

void calls_forget(struct calls *calls)
{
    vec_each(function, &calls->functions) {
        map_deinit(&function->open);
        function->open = (struct map){0};
    }
    calls->slots.count = calls->free_slots.count = 0;
}

void calls_deinit(struct calls *calls)
{
    calls_forget(calls);
    vec_each(function, &calls->functions)
        latency_deinit(&function->latency);
    vec_deinit(&calls->functions);
    vec_deinit(&calls->slots);
    vec_deinit(&calls->free_slots);
    vec_deinit(&calls->slow);
    vec_deinit(&calls->stack);
    vec_deinit(&calls->registers);
}

/* A call that is still open at this place never returned, or has become this one by a jump. */
static int take_entry(struct calls *calls, struct timed_function *function,
                      const struct record *record, struct probe_hit hit)
{
    function->entries++;
    int slot = map_get(&function->open, hit.sp, record->tid);
    if (slot < 0) {
        slot = calls->free_slots.count ? (int)calls->free_slots.items[--calls->free_slots.count]
                                       : TRY(vec_push(&calls->slots, (struct open_call){0}));
        TRY(map_put(&function->open, hit.sp, record->tid, slot));
    }
    calls->slots.items[slot] = (struct open_call){record->time, hit.return_address};
    return 0;
}

static int take_return(struct calls *calls, struct timed_function *function,
                       const struct record *record, struct probe_hit hit)
{
    function->returns++;
    int slot = map_get(&function->open, hit.sp, record->tid);
    if (slot < 0)
        return 0;
    map_remove(&function->open, hit.sp, record->tid);
    TRY(vec_push(&calls->free_slots, slot));
    uint64_t start = calls->slots.items[slot].time;
    uint64_t length = record->time - MIN(start, record->time);
    if (function->trigger && length > function->threshold)
        TRY(vec_push(&calls->slow,
                     (struct slow_call){function->trigger, start, record->time, record->tid}));
    return latency_add(&function->latency, length);
}

int calls_take(struct calls *calls, const struct stream *stream, const struct record *record)
{
    const struct probe *probe = stream->event->probe;
    struct probe_hit hit;
    if (!probe_read_hit(probe, record->sample.raw, record->sample.raw_size, &hit))
        return error_set(EPROTO, "the kernel sent a short record of '%s'", stream->name);
    struct timed_function *function = &calls->functions.items[stream->tag];
    return probe->is_return ? take_return(calls, function, record, hit)
                            : take_entry(calls, function, record, hit);
}

/* The trampoline begins a mapping of its own, and no true return address does. */
static bool is_trampoline(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = address % 4096 ? NULL : space_find(space, address);
    return mapping && mapping->start == address;
}

/* Gives `value` the return address of the call whose entry had the stack pointer `sp`. One that
 * was entered by a jump from another probed function saw the trampoline already. */
static bool restore(const struct calls *calls, uint32_t tid, uint64_t sp, uint64_t *value)
{
    vec_each(function, &calls->functions) {
        int slot = function->entry->probe->is_user ? map_get(&function->open, sp, tid) : -1;
        if (slot >= 0 && calls->slots.items[slot].return_address != *value) {
            *value = calls->slots.items[slot].return_address;
            return true;
        }
    }
    return false;
}

/* A function keeps a link register anywhere in its frame, so it belongs to the next call up. */
static void restore_link(const struct calls *calls, uint32_t tid, uint64_t from, uint64_t to,
                         uint64_t *value)
{
    for (uint64_t sp = from; sp <= to && !restore(calls, tid, sp, value);)
        sp += sizeof(sp);
}

int calls_mend_stack(struct calls *calls, uint32_t tid, const struct space *space,
                     struct record_sample *sample)
{
    if (!calls->mends_stacks || calls->slots.count == calls->free_slots.count ||
        !sample->registers || !sample->stack_size)
        return 0;
    struct registers registers;
    registers_from_sample(HOST_ISA, registers_sample_mask(HOST_ISA), sample->registers, &registers);
    uint64_t base = registers_sp(&registers);
    size_t words = sample->stack_size / sizeof(uint64_t);
    TRY(vec_reserve(&calls->stack, words + 1));
    sample->stack = memcpy(calls->stack.items, sample->stack, sample->stack_size);
    for (size_t i = 0; i < words; i++) {
        uint64_t *word = &calls->stack.items[i], address = base + i * sizeof(*word);
        if (!is_trampoline(space, *word & HOST_ISA->address_mask))
            continue;
        if (HOST_ISA->call_pushes)
            restore(calls, tid, address, word);
        else
            restore_link(calls, tid, address + sizeof(*word), base + sample->stack_size, word);
    }
    if (HOST_ISA->call_pushes > 0 || !is_trampoline(space, registers.values[HOST_ISA->link]))
        return 0;
    size_t count = __builtin_popcountll(registers_sample_mask(HOST_ISA));
    TRY(vec_reserve(&calls->registers, count));
    sample->registers = memcpy(calls->registers.items, sample->registers, count * sizeof(uint64_t));
    restore_link(calls, tid, base, base + sample->stack_size,
                 &calls->registers.items[HOST_ISA->link]);
    return 0;
}

int calls_finish(const struct calls *calls, uint64_t lost, struct profile *profile)
{
    if (!calls->reports_latency)
        return 0;
    vec_each(function, &calls->functions) {
        uint64_t paired = function->latency.count;
        struct call_latency result = {function->entry->canonical, function->latency,
                                      function->entries - paired, function->returns - paired, lost};
        TRY(call_latency_store(&result, profile));
    }
    return 0;
}
