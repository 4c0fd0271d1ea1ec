#include "session/perf_data/replay.h"

#include "base/text.h"
#include "base/units.h"
#include "model/facts.h"
#include "session/perf_data/events.h"

enum {
    RECORDS_PER_CHECKPOINT = 1024,
    MOST_TIMED_SAMPLES = 1 << 20, /* where times are not needed */
    FORMAT_LOST = 1 << 4,
    LOST_BY_BPF_FILTER = 1 << 15, /* in a record's `misc` */
};

struct replay {
    const struct perf_header *header;
    const struct perf_data_options *options;
    struct profile *profile;
    struct record_queue *queue;
    struct host *host;
    struct pipeline *pipeline;
    struct event_uses uses;

    struct queued_record *first_waiting, *last_waiting; /* in the pipeline's queue */
    size_t waiting_bytes;

    bool has_started;
    uint64_t time; /* of the latest record */
    uint64_t taken, late;
    bool has_summed;
    /* Losses are reported twice: by the kernel's LOST records, and by perf's total at the end. */
    uint64_t lost_announced, lost_counted;
    struct map count_index; /* by event id and thread */
    VEC(uint64_t) counts;   /* the latest of each counter that samples carry */
};

DEFINE_CLEANUP(replay)

static json_t *text_or_null(const char *text)
{
    return text ? text_json(text) : json_null();
}

static int describe_machine(const struct perf_header *header, struct profile *profile)
{
    TRY(fact_set_text(profile, FACT_RECORDER, NULL, "perf"));
    if (!header->machine.architecture)
        return 0;
    CLEANUP(cleanup_json)
    json_t *machine =
        json_pack("{so so so so}", "architecture", text_json(header->machine.architecture),
                  "cpu_model", text_or_null(header->cpu_model), "cpus",
                  header->cpu_count ? json_integer(header->cpu_count) : json_null(), "kernel",
                  text_or_null(header->machine.release));
    AUTO_FREE char *text = machine ? json_dumps(machine, JSON_COMPACT) : NULL;
    return text ? fact_set_text(profile, FACT_MACHINE, NULL, text) : error_no_memory();
}

/* Where the recording does not name its machine, the registers that perf asked for tell. */
static const struct isa *find_isa(const struct perf_header *header)
{
    const char *name = header->machine.architecture;
    if (name)
        return strcmp(name, "x86_64") == 0                                  ? &isa_x86_64
               : strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0 ? &isa_aarch64
                                                                            : NULL;
    vec_each(event, &header->events) {
        uint64_t mask = event->attr.sample_regs_user;
        if ((mask & 0x1ffffffff) == registers_sample_mask(&isa_aarch64))
            return &isa_aarch64;
        if (mask == 0xff0fff)
            return &isa_x86_64;
    }
    return NULL;
}

int replay_create(const struct perf_header *header, const struct perf_data_options *options,
                  struct profile *profile, struct record_queue *queue, struct replay **replay)
{
    CLEANUP(cleanup_replay) struct replay *created = malloc(sizeof(*created));
    if (!created)
        return error_no_memory();
    *created = (struct replay){header, options, .profile = profile, .queue = queue};
    struct pipeline_options settings = {.walker = walk_dwarf,
                                        .max_chain = header->events.items[0].attr.sample_max_stack
                                                         ?: PERF_MAX_STACK_DEPTH,
                                        .symbols = options->symbols};
    TRY(recorded_host_create(&header->machine, find_isa(header), &options->symbols.debug, profile,
                             &created->host));
    TRY(pipeline_create(profile, created->host, &settings, &created->pipeline));
    TRY(perf_events_add(header, profile, created->pipeline, &created->uses));
    TRY(describe_machine(header, profile));
    *replay = TAKE(created);
    return 0;
}

void replay_destroy(struct replay *replay)
{
    if (!replay)
        return;
    pipeline_destroy(replay->pipeline);
    while (replay->first_waiting)
        free(EXCHANGE(replay->first_waiting, replay->first_waiting->next));
    host_destroy(replay->host);
    vec_deinit(&replay->uses);
    vec_deinit(&replay->counts);
    map_deinit(&replay->count_index);
    free(replay);
}

static int start(struct replay *replay, uint64_t time)
{
    struct wait_options waits;
    bool has_waits =
        TRY(perf_events_plan_waits(replay->header, &replay->uses, replay->profile, &waits));
    replay->has_started = true;
    replay->profile->untimed = !time;
    return pipeline_start(replay->pipeline, time, has_waits ? &waits : NULL);
}

static int take_sample(struct replay *replay, struct record *record, size_t event)
{
    if (event >= replay->uses.count)
        return 0;
    struct event_use use = replay->uses.items[event];
    record->event = use.id;
    record->sample.precedes_wait = use.precedes_wait;
    if (use.has_no_period)
        record->sample.period = 1;
    return pipeline_take(replay->pipeline, record);
}

/* Each counter that was read with a sample has a sample of its own, which weighs the growth since
 * its last reading. */
static int take_count(struct replay *replay, struct record record, size_t leader, uint64_t id,
                      uint64_t count)
{
    const struct perf_header *header = replay->header;
    int event = map_get(&header->events_by_id, id, 0);
    if (event < 0)
        return 0;
    uint32_t thread = header->events.items[event].attr.inherit ? record.tid : 0;
    int index = map_get(&replay->count_index, id, thread);
    if (index < 0)
        index = TRY(map_put(&replay->count_index, id, thread, TRY(vec_push(&replay->counts, 0))));
    uint64_t before = EXCHANGE(replay->counts.items[index], count);
    record.sample.period = count - (before <= count ? before : 0);
    if ((size_t)event != leader)
        record.sample.raw = NULL;
    return record.sample.period ? take_sample(replay, &record, event) : 0;
}

static int take_counts(struct replay *replay, const struct queued_record *item, uint64_t format)
{
    struct reader counts = item->counts;
    size_t times =
        sizeof(uint64_t) * __builtin_popcountll(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                          PERF_FORMAT_TOTAL_TIME_RUNNING));
    bool is_group = format & PERF_FORMAT_GROUP;
    if (is_group)
        reader_take(&counts, sizeof(uint64_t) + times);
    while (counts.left) {
        uint64_t count = reader_u64(&counts);
        reader_take(&counts, is_group ? 0 : times);
        uint64_t id = reader_u64(&counts);
        reader_take(&counts, format & FORMAT_LOST ? sizeof(uint64_t) : 0);
        TRY(take_count(replay, item->record, item->event, id, count));
    }
    return 0;
}

/* perf has one buffer for all kinds of record, so a loss may have hit switches too. */
static int take_loss(struct replay *replay, const struct perf_event_header *header,
                     struct record *record, bool is_from_perf)
{
    if (header->type == PERF_RECORD_LOST_SAMPLES && header->misc & LOST_BY_BPF_FILTER)
        return 0;
    if (header->type == PERF_RECORD_LOST_SAMPLES && !is_from_perf)
        return pipeline_take(replay->pipeline, record);
    uint64_t before = MAX(replay->lost_announced, replay->lost_counted);
    *(header->type == PERF_RECORD_LOST ? &replay->lost_announced : &replay->lost_counted) +=
        record->loss.count;
    record->loss.count = MAX(replay->lost_announced, replay->lost_counted) - before;
    TRY(pipeline_take(replay->pipeline, record));
    record->loss = (struct record_loss){LOSS_SWITCHES, 0};
    return is_from_perf ? 0 : pipeline_take(replay->pipeline, record);
}

static int checkpoint(struct replay *replay)
{
    struct profile *profile = replay->profile;
    TRY(pipeline_await_names(replay->pipeline, 0));
    if (replay->taken % (64UL * RECORDS_PER_CHECKPOINT))
        return 0;
    TRY(pipeline_checkpoint(replay->pipeline, replay->time, replay->time));
    if (!replay->options->needs_times &&
        (replay->has_summed || profile->samples.count > MOST_TIMED_SAMPLES)) {
        TRY(profile_sum_samples(profile));
        replay->has_summed = true;
    }
    return 0;
}

static int take_in_turn(struct replay *replay, struct queued_record *item)
{
    struct record *record = &item->record;
    const struct perf_event_attr *attr = &replay->header->events.items[item->event].attr;
    /* Records that perf synthesized from /proc have no timestamp. */
    bool is_from_perf = !record->time;
    if (!replay->has_started && (!is_from_perf || record->kind == RECORD_SAMPLE))
        TRY(start(replay, record->time));
    replay->late += !is_from_perf && record->time + NS_PER_MS < replay->time;
    replay->time = MAX(replay->time, record->time);
    record->time = record->time ?: replay->time;
    if (++replay->taken % RECORDS_PER_CHECKPOINT == 0)
        TRY(checkpoint(replay));
    switch (record->kind) {
    case RECORD_SAMPLE:
        return item->counts.left && attr->read_format & PERF_FORMAT_ID
                   ? take_counts(replay, item, attr->read_format)
                   : take_sample(replay, record, item->event);
    case RECORD_LOST:
        return take_loss(replay, (const void *)item->words, record, is_from_perf);
    case RECORD_FORK:
        /* A synthesized fork is of a process that already ran. It must not inherit its parent's
         * mappings, since perf lists its own next. */
        return is_from_perf && attr->sample_id_all && attr->sample_type & PERF_SAMPLE_TIME
                   ? 0
                   : pipeline_take(replay->pipeline, record);
    case RECORD_NAME:
        record->name.existed = !record->name.is_exec;
        if (record->name.is_exec && !fact_text(replay->profile, FACT_TARGET, NULL) &&
            attr->enable_on_exec)
            TRY(fact_set_text(replay->profile, FACT_TARGET, NULL, record->name.name));
        return pipeline_take(replay->pipeline, record);
    default:
        return pipeline_take(replay->pipeline, record);
    }
}

static int take_first_waiting(void *context, UNUSED struct record *record)
{
    struct replay *replay = context;
    struct queued_record *item = replay->first_waiting;
    replay->first_waiting = item->next;
    replay->waiting_bytes -= item->size;
    int code = take_in_turn(replay, item);
    record_queue_give_back(replay->queue, item);
    return code;
}

int replay_take(struct replay *replay, struct queued_record *item)
{
    *(replay->first_waiting ? &replay->last_waiting->next : &replay->first_waiting) = item;
    replay->last_waiting = item;
    replay->waiting_bytes += item->size;
    return pipeline_queue(replay->pipeline, &(struct record_taker){take_first_waiting, replay},
                          &item->record);
}

size_t replay_waiting(const struct replay *replay)
{
    return replay->waiting_bytes;
}

int replay_flush(struct replay *replay)
{
    return pipeline_flush(replay->pipeline, &(struct record_taker){take_first_waiting, replay});
}

bool replay_offer_errand(struct replay *replay, struct errand errand)
{
    return pipeline_offer_errand(replay->pipeline, errand);
}

static int note_late_records(const struct replay *replay)
{
    char message[160];
    snprintf(message, sizeof(message),
             "%s records were too far out of time order, so some names and waits may be wrong",
             format_count(replay->late).text);
    return profile_add_notice(replay->profile, NOTICE_RUN, message,
                              "record with smaller buffers (perf record -m)");
}

int replay_finish(struct replay *replay)
{
    struct profile *profile = replay->profile;
    TRY(replay_flush(replay));
    if (replay->options->totals)
        *replay->options->totals = pipeline_totals(replay->pipeline);
    TRY(pipeline_stop(replay->pipeline, replay->time));
    while (TRY(pipeline_await_names(replay->pipeline, NS_PER_S)))
        continue;
    TRY(pipeline_finish(replay->pipeline));
    /* perf counts losses without telling kinds of record apart. */
    fact_remove(profile, FACT_LOST_RECORDS, NULL);
    fact_remove(profile, FACT_LOST_SWITCHES, NULL);
    if (!replay->time)
        fact_remove(profile, FACT_ELAPSED, NULL);
    if (replay->late)
        TRY(note_late_records(replay));
    return perf_events_choose_default(replay->header, &replay->uses, profile);
}
