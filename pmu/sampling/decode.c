#include "pmu/sampling/decode.h"

/* The headers of older kernels lack these. */
enum {
    FORMAT_LOST = 1 << 4,
    MISC_MMAP_BUILD_ID = 1 << 14,
    BRANCH_HW_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
};

/* What ends every record but a sample, in this order. */
#define TRAILER_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

static size_t words_for(uint64_t fields, uint64_t wanted)
{
    /* Few bits are set, and without -mpopcnt the builtin is a call. */
    size_t count = 0;
    for (fields &= wanted; fields; fields &= fields - 1)
        count++;
    return count;
}

static const uint64_t *take_words(struct reader *body, uint64_t count)
{
    return reader_take(body, MIN(count, UINT16_MAX) * sizeof(uint64_t));
}

static uint64_t word_if(struct reader *body, uint64_t is_there, uint64_t otherwise)
{
    return is_there ? reader_u64(body) : otherwise;
}

uint64_t record_event_id(const struct perf_event_header *header, const struct perf_event_attr *attr)
{
    return record_body_event_id(header, (const uint64_t *)(header + 1), attr);
}

uint64_t record_body_event_id(const struct perf_event_header *header, const uint64_t *words,
                              const struct perf_event_attr *attr)
{
    uint64_t fields = attr->sample_type;
    bool is_sample = header->type == PERF_RECORD_SAMPLE;
    if (!(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) ||
        !(is_sample || attr->sample_id_all))
        return 0;
    uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    size_t count = header->size / sizeof(uint64_t);
    size_t distance =
        1 + (fields & PERF_SAMPLE_IDENTIFIER ? 0 : words_for(fields, is_sample ? before : after));
    return distance < count ? words[(is_sample ? distance : count - distance) - 1] : 0;
}

/* The fields that samples and trailers share. Only a sample has an address among them. */
static void read_origin(struct reader *body, uint64_t fields, struct record *record)
{
    uint64_t ids = word_if(body, fields & PERF_SAMPLE_TID, UINT64_MAX);
    record->pid = (uint32_t)ids;
    record->tid = ids >> 32;
    record->time = word_if(body, fields & PERF_SAMPLE_TIME, 0);
    uint64_t unused = fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID);
    if (unused)
        take_words(body, __builtin_popcountll(unused));
    uint32_t cpu = word_if(body, fields & PERF_SAMPLE_CPU, RECORD_NO_CPU);
    record->cpu = MIN(cpu, RECORD_NO_CPU);
}

static struct reader take_counts(struct reader *body, uint64_t format)
{
    struct reader start = *body;
    uint64_t members = word_if(body, format & PERF_FORMAT_GROUP, 1);
    uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    take_words(body, words_for(format, times) +
                         MIN(members, UINT16_MAX) *
                             (1 + words_for(format, PERF_FORMAT_ID | FORMAT_LOST)));
    return reader_over(start.next, start.left - body->left);
}

/* Markers in the chain say whose addresses follow. */
static void read_chain(struct reader *body, struct record_sample *sample)
{
    uint64_t count = reader_u64(body);
    const uint64_t *chain = take_words(body, count);
    size_t *depth = NULL;
    for (size_t i = 0; chain && i < count; i++) {
        if (chain[i] == (uint64_t)PERF_CONTEXT_KERNEL) {
            sample->kernel_chain = &chain[i + 1];
            *(depth = &sample->kernel_depth) = 0;
        } else if (chain[i] == (uint64_t)PERF_CONTEXT_USER) {
            sample->user_chain = &chain[i + 1];
            *(depth = &sample->user_depth) = 0;
        } else if (chain[i] >= (uint64_t)PERF_CONTEXT_MAX) {
            depth = NULL;
        } else if (depth) {
            ++*depth;
        }
    }
}

static void skip_branches(struct reader *body, uint64_t type)
{
    uint64_t count = reader_u64(body), words_each = type & BRANCH_COUNTERS ? 4 : 3;
    take_words(body, !!(type & BRANCH_HW_INDEX) + MIN(count, UINT16_MAX) * words_each);
}

static void read_registers(struct reader *body, uint64_t mask, struct record_sample *sample)
{
    uint64_t abi = reader_u64(body);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    sample->width = abi == PERF_SAMPLE_REGS_ABI_64 ? REGISTERS_64 : REGISTERS_32;
    sample->register_mask = mask;
    sample->registers = take_words(body, __builtin_popcountll(mask));
}

static void read_stack(struct reader *body, struct record_sample *sample)
{
    uint64_t reserved = reader_u64(body);
    if (!reserved)
        return;
    sample->stack = reader_take(body, reserved);
    uint64_t valid = reader_u64(body);
    sample->stack_size = MIN(valid, reserved);
    sample->stack_is_full = valid >= reserved;
}

/* Every field that the pipeline does not use and that is not skipped here comes after the stack. */
static void read_sample(struct reader *body, const struct perf_event_header *header,
                        const struct perf_event_attr *attr, struct record *record,
                        struct reader *counts)
{
    uint64_t fields = attr->sample_type;
    unsigned mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct record_sample *sample = &record->sample;
    *sample = (struct record_sample){.mode = mode == PERF_RECORD_MISC_USER     ? MODE_USER
                                             : mode <= PERF_RECORD_MISC_KERNEL ? MODE_KERNEL
                                                                               : MODE_GUEST,
                                     .has_call_graph =
                                         fields & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER),
                                     .has_stack_copy = fields & PERF_SAMPLE_STACK_USER};
    word_if(body, fields & PERF_SAMPLE_IDENTIFIER, 0);
    sample->ip = word_if(body, fields & PERF_SAMPLE_IP, 0);
    read_origin(body, fields, record);
    sample->period = word_if(body, fields & PERF_SAMPLE_PERIOD, attr->sample_period);
    struct reader values = {0};
    if (fields & PERF_SAMPLE_READ)
        values = take_counts(body, attr->read_format);
    if (counts)
        *counts = values;
    if (fields & PERF_SAMPLE_CALLCHAIN)
        read_chain(body, sample);
    if (fields & PERF_SAMPLE_RAW) {
        sample->raw_size = reader_u32(body);
        sample->raw = reader_take(body, sample->raw_size);
        /* Old kernels did not pad this for every event. Words after it would be misaligned. */
        body->failed |= body->left % sizeof(uint64_t) && fields & PERF_SAMPLE_REGS_USER;
    }
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(body, attr->branch_sample_type);
    if (fields & PERF_SAMPLE_REGS_USER)
        read_registers(body, attr->sample_regs_user, sample);
    if (fields & PERF_SAMPLE_STACK_USER)
        read_stack(body, sample);
}

void record_write_build_id(const uint8_t *bytes, size_t size, char text[2 * BUILD_ID_MAX_BYTES + 1])
{
    for (size_t i = 0; bytes && i < MIN(size, BUILD_ID_MAX_BYTES); i++) {
        *text++ = "0123456789abcdef"[bytes[i] >> 4];
        *text++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *text = '\0';
}

static void read_mapping(struct reader *body, const struct perf_event_header *header,
                         struct record_mapping *mapping)
{
    *mapping = (struct record_mapping){.pid = (uint32_t)reader_u64(body)};
    mapping->start = reader_u64(body);
    mapping->length = reader_u64(body);
    mapping->file_offset = reader_u64(body);
    if (header->type == PERF_RECORD_MMAP2 && header->misc & MISC_MMAP_BUILD_ID) {
        size_t size = reader_u32(body) & 0xff;
        record_write_build_id(reader_take(body, BUILD_ID_MAX_BYTES), size, mapping->build_id);
        take_words(body, 1); /* protection and flags */
    } else if (header->type == PERF_RECORD_MMAP2) {
        mapping->device = reader_u64(body);
        mapping->inode = reader_u64(body);
        mapping->generation = reader_u64(body);
        take_words(body, 1); /* protection and flags */
    }
    mapping->path = reader_string(body);
}

static void read_task(struct reader *body, struct record_task *task)
{
    task->pid = reader_u32(body);
    task->parent_pid = reader_u32(body);
    task->tid = reader_u32(body);
    task->parent_tid = reader_u32(body);
}

static enum record_kind read_body(struct reader *body, const struct perf_event_header *header,
                                  struct record *record)
{
    switch (header->type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        record->switched = record_switch_kind(header);
        return RECORD_SWITCH;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        read_mapping(body, header, &record->mapping);
        return header->misc & PERF_RECORD_MISC_MMAP_DATA ? RECORD_OTHER : RECORD_MAPPING;
    case PERF_RECORD_COMM:
        record->name = (struct record_name){.is_exec = header->misc & PERF_RECORD_MISC_COMM_EXEC};
        record->name.pid = reader_u32(body);
        record->name.tid = reader_u32(body);
        record->name.name = reader_string(body);
        return RECORD_NAME;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        read_task(body, &record->task);
        return header->type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        take_words(body, 2); /* the time and the id of the event that was inherited from */
        record->throttled = reader_u64(body);
        return header->type == PERF_RECORD_THROTTLE ? RECORD_THROTTLE : RECORD_UNTHROTTLE;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        take_words(body, header->type == PERF_RECORD_LOST); /* an id */
        record->loss = (struct record_loss){LOSS_SAMPLES, reader_u64(body)};
        return RECORD_LOST;
    default:
        return RECORD_OTHER;
    }
}

int record_decode(const struct perf_event_header *header, const struct perf_event_attr *attr,
                  struct record *record, struct reader *counts)
{
    return record_decode_body(header, (const uint64_t *)(header + 1), attr, record, counts);
}

int record_decode_body(const struct perf_event_header *header, const uint64_t *words,
                       const struct perf_event_attr *attr, struct record *record,
                       struct reader *counts)
{
    struct reader body = reader_over(words, header->size - sizeof(*header));
    record->event = RECORD_NO_EVENT;
    if (header->type == PERF_RECORD_SAMPLE) {
        record->kind = RECORD_SAMPLE;
        read_sample(&body, header, attr, record, counts);
    } else {
        uint64_t fields = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
        size_t size = MIN(words_for(fields, TRAILER_FIELDS) * sizeof(uint64_t), body.left);
        struct reader trailer = reader_over(body.next + body.left - size, size);
        read_origin(&trailer, fields, record);
        record->kind = read_body(&body, header, record);
        body.failed |= trailer.failed;
    }
    return body.failed ? error_set(EPROTO, "a record of type %u is too short", header->type) : 0;
}
