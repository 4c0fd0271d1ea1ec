#include "session/source/ring_sizes.h"

#include "base/clock.h"
#include "base/units.h"
#include "model/facts.h"

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    SMALLEST_RING = 16 * KIB,
    LARGEST_RING = 64 * MIB,
    ALL_SAMPLE_RINGS = 512 * MIB, /* on a machine with many CPUs */
    WAIT_STACK_RING = 8 * MIB,
    /* A ring should last this long without its reader, and is cramped below a quarter of that. */
    WANTED_MS = 120,
    FEWEST_SAMPLES = 4,
    /* At a frequency, a hardware event begins each thread with about eight samples at once. */
    FEWEST_SAMPLES_WITH_BURSTS = 16,
    SAMPLE_OVERHEAD = 512,
    /* What is assumed for an event with a fixed period. A small copy hints at a frequent event, so
     * it does not make the ring smaller. */
    UNKNOWN_RATE = 4000,
    UNKNOWN_RATE_COPY = 16 * KIB,
    /* About what one exec writes, so that mapped files are opened while they exist. */
    TASKS_WATERMARK = 512,
};

static size_t clamp(size_t value, size_t low, size_t high)
{
    return MIN(MAX(value, low), high);
}

/* On a hybrid CPU an event has a stream for each kind of core, but a ring gets only one of them.
 * Such streams follow each other and share a tag. */
static bool repeats_for_other_cores(const struct sampler *sampler, const struct stream *stream)
{
    return stream > sampler->streams.items && stream[-1].channel == stream->channel &&
           stream[-1].tag == stream->tag;
}

/* The kernel sets the whole copy aside in the ring, however little of it the stack fills. */
static uint64_t bytes_per_ms(const struct sampler *sampler)
{
    uint64_t bytes = 0;
    vec_each(stream, &sampler->streams) {
        const struct perf_event_attr *attr = &stream->attr;
        if (stream->channel != CHANNEL_SAMPLES || repeats_for_other_cores(sampler, stream))
            continue;
        uint64_t rate = stream->rate              ? stream->rate
                        : attr->freq              ? attr->sample_freq
                        : stream->event->is_clock ? NS_PER_S / attr->sample_period
                                                  : 0;
        uint64_t copy = MAX(attr->sample_stack_user, rate ? 0 : UNKNOWN_RATE_COPY);
        bytes += (rate ?: UNKNOWN_RATE) * (copy + SAMPLE_OVERHEAD) / 1000;
    }
    return bytes;
}

static size_t wanted_size(const struct sampler *sampler, size_t cpu_count, uint64_t step_interval)
{
    size_t size = MIB;
    uint64_t ms = MAX(WANTED_MS, 2 * step_interval / NS_PER_MS);
    while (size < bytes_per_ms(sampler) * ms && size < LARGEST_RING &&
           size * cpu_count < ALL_SAMPLE_RINGS)
        size *= 2;
    return size;
}

/* The side rings together stay below an eighth of a large sample ring, so that all fit in the usual
 * limit, and below a small one. `shrunk` says that a larger plan was refused. */
static struct ring_plan plan_rings(const struct sampler *sampler, size_t size, bool shrunk,
                                   const struct recorder_options *options)
{
    size_t page = (size_t)getpagesize();
    size_t sizes[CHANNEL_COUNT] = {
        [CHANNEL_SAMPLES] = size,
        [CHANNEL_WAIT_STACKS] = MIN(size, WAIT_STACK_RING),
        [CHANNEL_CALLS] = MIN(size, WAIT_STACK_RING),
        [CHANNEL_SWITCHES] = shrunk ? clamp(size / 16, MIN(size / 4, 64 * KIB), MIB) : MIB,
        [CHANNEL_TASKS] = shrunk ? clamp(size / 32, MIN(size / 2, 128 * KIB), MIB) : 512 * KIB,
    };
    struct ring_plan plan = {0};
    vec_each(stream, &sampler->streams) {
        size_t used = plan.size[stream->channel] = MAX(sizes[stream->channel], page);
        plan.watermark[stream->channel] = used / (used >= 2 * MIB ? 4 : 8);
    }
    /* Larger batches are cheaper to walk, where there is room for them. */
    if (size >= bytes_per_ms(sampler) * WANTED_MS)
        plan.watermark[CHANNEL_SAMPLES] = size / 2;
    if (options->frugal_interval)
        plan.watermark[CHANNEL_SWITCHES] = plan.size[CHANNEL_SWITCHES] / 2;
    if (options->args || !options->frugal_interval)
        plan.watermark[CHANNEL_TASKS] = options->args ? 1 : TASKS_WATERMARK;
    if (options->deep)
        plan.watermark[CHANNEL_SAMPLES] = 1;
    return plan;
}

static int note_small_rings(struct profile *profile, size_t size, size_t copy)
{
    char message[200];
    int length = snprintf(message, sizeof(message),
                          "little memory may be locked, so each CPU's buffer is only %s",
                          format_bytes(size).text);
    if (copy)
        snprintf(message + length, sizeof(message) - length, " and stack copies only %s",
                 format_bytes(copy).text);
    return profile_add_notice(profile, NOTICE_RUN, message,
                              "raise 'ulimit -l' if samples are lost or stacks truncated");
}

int ring_sizes_open(struct sampler *sampler, const struct cpu_list *cpus,
                    const struct recorder_options *options, struct profile *profile)
{
    size_t wanted = wanted_size(sampler, cpus->count, options->frugal_interval), size = wanted;
    for (bool shrunk = false;; shrunk = true, size /= 2) {
        struct ring_plan plan = plan_rings(sampler, size, shrunk, options);
        int code = sampler_open_rings(sampler, cpus, &plan);
        if (code == 0)
            break;
        if (code != -EAGAIN || size == SMALLEST_RING)
            return code;
    }
    size_t smaller_copy = 0;
    vec_each(stream, &sampler->streams) {
        bool has_bursts = stream->attr.freq && stream->attr.type != PERF_TYPE_SOFTWARE &&
                          stream->attr.type != PERF_TYPE_TRACEPOINT;
        size_t room = size / (has_bursts ? FEWEST_SAMPLES_WITH_BURSTS : FEWEST_SAMPLES);
        if (stream->attr.sample_stack_user <= room)
            continue;
        stream->attr.sample_stack_user = room - SAMPLE_OVERHEAD;
        smaller_copy = smaller_copy ?: stream->attr.sample_stack_user;
    }
    if (smaller_copy || (size < wanted && size < bytes_per_ms(sampler) * WANTED_MS / 4))
        TRY(note_small_rings(profile, size, smaller_copy));
    return fact_set_number(profile, FACT_RING_SIZE, NULL, size);
}
