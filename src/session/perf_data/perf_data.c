#include "session/perf_data/perf_data.h"

#include "base/units.h"
#include "pmu/sampling/decode.h"
#include "session/perf_data/input.h"
#include "session/perf_data/pager.h"
#include "session/perf_data/replay.h"
#include "session/perf_data/skipped.h"

/* Within one CPU's buffer, an interrupt can put its record before an earlier one. */
#define DISORDER_IN_BUFFER NS_PER_MS
#define ENDED UINT64_MAX

struct perf_reader {
    const struct perf_data_options *options;
    struct profile *profile;
    struct perf_input input;
    struct record_queue queue;
    struct replay *replay; /* from the first record that leaves the queue */
    struct skipped skipped;

    VEC(uint64_t) latest; /* by stream: the latest time so far, or ENDED */
    uint64_t last_round;  /* the latest time when perf had last gone through all its buffers */
    uint64_t settled;     /* no record that is still to be read is earlier than this */
    uint64_t samples, undecodable;
    bool lacks_mappings;
    bool overwrites; /* by 'perf record --overwrite', which lists existing mappings last */
};

static void perf_reader_deinit(struct perf_reader *reader)
{
    replay_destroy(reader->replay);
    record_queue_deinit(&reader->queue);
    perf_input_deinit(&reader->input);
    vec_deinit(&reader->latest);
}

bool perf_data_is_next(const struct source *source)
{
    return source_starts_with(source, "PERFILE2", 8);
}

static int replay_up_to(struct perf_reader *reader, uint64_t time, size_t most)
{
    for (size_t count = 0; count < most || record_queue_is_full(&reader->queue); count++) {
        if (reader->overwrites && time != UINT64_MAX && !record_queue_is_full(&reader->queue))
            return 0;
        AUTO_FREE struct queued_record *item = record_queue_take(&reader->queue, time);
        if (!item)
            return 0;
        if (!reader->replay)
            TRY(replay_create(&reader->input.header, reader->options, reader->profile,
                              &reader->queue, &reader->replay));
        TRY(replay_take(reader->replay, TAKE(item)));
    }
    return 0;
}

/* Returns -1 for a sample that belongs to no event. perf's own records have no id. */
static int find_event(const struct perf_header *header, const struct perf_event_header *record,
                      const void *body)
{
    if (header->events.count <= 1)
        return (int)header->events.count - 1;
    int event = map_get(&header->events_by_id,
                        record_body_event_id(record, body, &header->events.items[0].attr), 0);
    return event < 0 && record->type != PERF_RECORD_SAMPLE ? 0 : event;
}

/* Returns whether the mapping is a process's. The kernel's own tells where its text was. */
static int sort_out_mapping(struct perf_reader *reader, uint16_t misc,
                            const struct record_mapping *mapping)
{
    reader->lacks_mappings |= misc & PERF_RECORD_MISC_PROC_MAP_PARSE_TIMEOUT;
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL && !reader->replay)
        TRY(recorded_machine_map_kernel(&reader->input.header.machine, mapping));
    return mode != PERF_RECORD_MISC_KERNEL && mode <= PERF_RECORD_MISC_USER &&
           (pid_t)mapping->pid > 0;
}

static int take_kernel_record(struct perf_reader *reader, const struct raw_record *raw,
                              uint64_t *latest)
{
    /* Other records hold strings, which must not change once they have been checked. */
    bool stays = raw->is_lasting && raw->header.type == PERF_RECORD_SAMPLE &&
                 (uintptr_t)raw->body % sizeof(uint64_t) == 0;
    AUTO_FREE struct queued_record *item =
        record_queue_new_item(&reader->queue, raw->header.size, !stays);
    if (!item)
        return error_no_memory();
    if (!stays)
        memcpy(mempcpy(item->words, &raw->header, sizeof(raw->header)), raw->body, raw->body_size);
    const void *body = stays ? (const void *)raw->body : &item->words[1];
    int event = find_event(&reader->input.header, &raw->header, body);
    if (event < 0) {
        reader->skipped.orphan_samples += raw->header.type == PERF_RECORD_SAMPLE;
        return 0;
    }
    const struct perf_event_attr *attr = &reader->input.header.events.items[event].attr;
    struct record *record = &item->record;
    if (raw->header.size % sizeof(uint32_t) ||
        record_decode_body(&raw->header, body, attr, record, &item->counts) < 0) {
        reader->undecodable++;
        return 0;
    }
    if (record->kind == RECORD_OTHER ||
        (record->kind == RECORD_MAPPING &&
         !TRY(sort_out_mapping(reader, raw->header.misc, &record->mapping))))
        return 0;
    reader->overwrites |= attr->write_backward;
    item->event = event;
    reader->samples += record->kind == RECORD_SAMPLE;
    record->time = record->time > INT64_MAX ? 0 : record->time;
    /* If only samples have a time, the order of the file is all that there is to go by. */
    uint64_t time = attr->sample_id_all ? record->time : 0;
    *latest = MAX(*latest, time);
    return record_queue_add(&reader->queue, time, TAKE(item));
}

static int take_tracing_data(struct perf_reader *reader, struct perf_stream *stream, uint32_t size)
{
    if (size > PERF_HEADER_MAX_PART)
        return error_set(E2BIG, "its description of tracepoints is larger than %s",
                         format_bytes(PERF_HEADER_MAX_PART).text);
    AUTO_FREE uint8_t *bytes = malloc((size_t)size + 1);
    if (!bytes)
        return error_no_memory();
    if (!TRY(perf_stream_take_payload(stream, size, bytes)))
        return 0;
    return perf_header_add_feature(&reader->input.header, FEATURE_TRACING_DATA,
                                   reader_over(bytes, size));
}

static int take_record(struct perf_reader *reader, size_t index, const struct raw_record *raw)
{
    struct perf_stream *stream = reader->input.streams.items[index];
    struct reader body = reader_over(raw->body, raw->body_size);
    uint64_t *latest = &reader->latest.items[index];
    skipped_see_record(&reader->skipped, raw);
    switch (raw->header.type) {
    case USER_RECORD_FINISHED_ROUND:
        /* Whatever is still in a buffer is later than all that was written a round before. */
        if (reader->latest.count == 1)
            reader->settled = EXCHANGE(reader->last_round, *latest);
        return 0;
    case USER_RECORD_AUXTRACE:
        return perf_stream_take_payload(stream, reader_u64(&body), NULL);
    case USER_RECORD_TRACING_DATA:
        return take_tracing_data(reader, stream, reader_u32(&body));
    default:
        if (raw->header.type < USER_RECORD_ATTR)
            return take_kernel_record(reader, raw, latest);
        /* During the replay the naming threads read the header, all but its build ids. */
        if (reader->replay && raw->header.type != USER_RECORD_BUILD_ID)
            return 0;
        if (reader->replay)
            TRY(replay_flush(reader->replay));
        return perf_header_take_record(&reader->input.header, raw);
    }
}

static size_t stream_most_behind(const struct perf_reader *reader)
{
    size_t index = 0;
    for (size_t i = 1; i < reader->latest.count; i++)
        index = reader->latest.items[i] < reader->latest.items[index] ? i : index;
    return index;
}

static void page_stream(struct perf_reader *reader, size_t index)
{
    size_t waiting = reader->queue.bytes + (reader->replay ? replay_waiting(reader->replay) : 0);
    struct pager *pager =
        perf_stream_plan_paging(reader->input.streams.items[index], reader->latest.count, waiting);
    if (pager &&
        !(reader->replay &&
          replay_offer_errand(reader->replay, (struct errand){pager_drop_and_fetch, pager})))
        pager_drop_if_overdue(pager);
}

/* Each file of a folder is one CPU's buffer, and so nearly in order by itself. */
static int read_streams(struct perf_reader *reader)
{
    enum {
        RECORDS_PER_TURN = 32,
        /* Reading and replaying take short turns, so that the workers never run out of samples. */
        REPLAYS_PER_TURN = RECORDS_PER_TURN + RECORDS_PER_TURN / 4,
    };
    TRY(vec_extend(&reader->latest, reader->input.streams.count));
    for (;;) {
        size_t index = stream_most_behind(reader);
        uint64_t *latest = &reader->latest.items[index];
        if (*latest == ENDED)
            return replay_up_to(reader, UINT64_MAX, SIZE_MAX);
        if (reader->latest.count > 1 && *latest > DISORDER_IN_BUFFER)
            reader->settled = *latest - DISORDER_IN_BUFFER;
        if (reader->settled || reader->samples)
            TRY(replay_up_to(reader, reader->settled, REPLAYS_PER_TURN));
        page_stream(reader, index);
        for (int i = 0; i < RECORDS_PER_TURN && *latest != ENDED; i++) {
            struct raw_record raw;
            if (TRY(perf_stream_next(reader->input.streams.items[index], &raw)))
                TRY(take_record(reader, index, &raw));
            else
                *latest = ENDED;
        }
    }
}

static int note_defects(const struct perf_reader *reader, const struct source *source)
{
    const char *defect = reader->input.defect;
    vec_each(stream, &reader->input.streams)
        defect = defect ?: perf_stream_defect(*stream);
    if (defect)
        TRY(source_warn_partial(
            source, reader->profile, NULL, "it is %s, and only its sound part was read%s", defect,
            reader->input.defect ? "; the build ids and event names at its end may be missing"
                                 : ""));
    if (reader->undecodable)
        TRY(source_warn_partial(source, reader->profile, NULL,
                                "%s of its records are damaged and were left out",
                                format_count(reader->undecodable).text));
    if (reader->overwrites)
        TRY(profile_add_notice(reader->profile, NOTICE_RUN,
                               "perf kept only the latest samples that fit in its buffers, and did "
                               "not count those that it overwrote",
                               "record without --overwrite to see the whole run"));
    if (!reader->lacks_mappings)
        return 0;
    return profile_add_notice(reader->profile, NOTICE_RUN,
                              "perf gave up listing a process's mappings, so some code has no name",
                              "record with a higher --proc-map-timeout");
}

int perf_data_read(struct source *source, const char *path, const char *folder,
                   const struct perf_data_options *options, struct profile *profile)
{
    CLEANUP(perf_reader_deinit) struct perf_reader reader = {options, .profile = profile};
    TRY(perf_input_open(&reader.input, source, path, folder));
    TRY(read_streams(&reader));
    if (!reader.input.header.events.count)
        return error_set(EBADMSG, "it ends before it has described an event");
    if (reader.skipped.has_counts && !reader.samples)
        return error_remedy(
            error_set(ENODATA, "it holds counts from 'perf stat record', and no samples"),
            "read it with 'perf stat report'");
    if (!reader.replay)
        TRY(replay_create(&reader.input.header, options, profile, &reader.queue, &reader.replay));
    TRY(replay_finish(reader.replay));
    TRY(skipped_note(&reader.skipped, &reader.input.header, profile));
    return note_defects(&reader, source);
}
