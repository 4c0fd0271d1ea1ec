#include "pmu/sampling/sampler.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>

/* PERF_FORMAT_LOST, which headers older than Linux 6.0 lack. */
enum {
    FORMAT_LOST = 1 << 4
};

/* What read() gives. */
struct totals {
    uint64_t count, running, lost;
};

static int open_trial(struct perf_event_attr *attr, struct event_site site)
{
    attr->read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | FORMAT_LOST;
    int fd = event_open(attr, site, -1);
    if (fd == -EINVAL) {
        attr->read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
        fd = event_open(attr, site, -1);
    }
    if (fd == -EINVAL && attr->inherit_thread) {
        attr->inherit_thread = 0;
        fd = event_open(attr, site, -1);
    }
    if (fd == -EINVAL && attr->build_id) {
        attr->build_id = 0;
        fd = event_open(attr, site, -1);
    }
    return fd;
}

int sampler_try(struct sampler *sampler, struct perf_event_attr *attr, struct event_site site)
{
    AUTO_CLOSE int fd = TRY(open_trial(attr, site));
    if (attr->type == PERF_TYPE_TRACEPOINT && vec_push(&sampler->trials, fd) >= 0)
        TAKE_FD(fd);
    return 0;
}

void sampler_end_trials(struct sampler *sampler)
{
    vec_each(fd, &sampler->trials)
        close(*fd);
    vec_deinit(&sampler->trials);
}

static void close_rings(struct sampler *sampler)
{
    if (sampler->rings.items)
        cleanup_close(&sampler->poll_fd);
    vec_each(ring, &sampler->rings)
        ring_close(ring);
    vec_deinit(&sampler->rings);
    map_deinit(&sampler->ring_index);
}

static int open_ring(struct sampler *sampler, int cpu, enum channel channel,
                     const struct ring_plan *plan)
{
    int index = TRY(vec_push(&sampler->rings, (struct ring){0}));
    struct ring *ring = &sampler->rings.items[index];
    TRY(ring_open(ring, cpu, plan->size[channel], plan->watermark[channel]));
    ring->channel = channel;
    struct epoll_event wanted = {.events = EPOLLIN};
    if (epoll_ctl(sampler->poll_fd, EPOLL_CTL_ADD, ring->fd, &wanted) < 0)
        return error_errno("cannot watch a sample buffer");
    return map_put(&sampler->ring_index, cpu, channel, index);
}

int sampler_open_rings(struct sampler *sampler, const struct cpu_list *cpus,
                       const struct ring_plan *plan)
{
    TRY(vec_reserve(&sampler->rings, cpus->count * CHANNEL_COUNT));
    sampler->poll_fd = epoll_create1(EPOLL_CLOEXEC);
    int code = sampler->poll_fd < 0 ? error_errno("cannot watch the sample buffers") : 0;
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
        for (size_t i = 0; plan->size[channel] && code >= 0 && i < cpus->count; i++)
            code = open_ring(sampler, cpus->items[i], channel, plan);
    if (code < 0)
        close_rings(sampler);
    return MIN(code, 0);
}

/* The middle of one of 16 equal parts of the period, since a very short one would flood the ring
 * until the event is closed. */
static uint64_t random_period(uint64_t period, struct event_site site)
{
    enum {
        PARTS = 16,
        SHORTEST_TIMER_NS = 10000,
    };
    uint64_t part = hash_mix(hash_mix(site.pid, site.cpu), period) % PARTS;
    return MAX(period / (2 * PARTS) * (2 * part + 1), SHORTEST_TIMER_NS);
}

/* Returns the descriptor, which the stream owns. */
static int open_stream(struct sampler *sampler, struct stream *stream, struct event_site site,
                       int leader)
{
    struct perf_event_attr attr = stream->attr;
    if (stream->is_one_shot)
        attr.sample_period = random_period(attr.sample_period, site);
    AUTO_CLOSE int fd = event_open(&attr, site, leader);
    if (fd == -ESRCH)
        return fd;
    if (fd < 0)
        return event_explain(fd, "sample", stream->name, &stream->attr, site);
    if (stream->event)
        TRY(event_apply_filter(fd, stream->event));
    int ring = map_get(&sampler->ring_index, site.cpu, stream->channel);
    TRY(ring_connect(&sampler->rings.items[ring], fd));
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
        return error_errno("cannot identify the event '%s'", stream->name);
    TRY(map_put(&sampler->stream_index, id, 0, stream - sampler->streams.items));
    if (stream->is_one_shot)
        TRY(map_put(&sampler->one_shots, id, 0, stream->fds.count));
    TRY(vec_push(&stream->fd_cpus, site.cpu));
    TRY(vec_push(&stream->fds, fd));
    return TAKE_FD(fd);
}

bool sampler_close_one_shot(struct sampler *sampler, uint64_t id)
{
    int place = map_get(&sampler->one_shots, id, 0);
    if (place < 0)
        return false;
    map_remove(&sampler->one_shots, id, 0);
    event_close(TAKE_FD(sampler_stream(sampler, id)->fds.items[place]));
    return true;
}

int sampler_open_site(struct sampler *sampler, struct event_site site)
{
    int group = -1, leader = -1;
    vec_each(stream, &sampler->streams) {
        if (!stream_runs_on(stream, site.cpu))
            continue;
        int wanted = stream->event && stream->channel != CHANNEL_CALLS ? stream->event->group : -1;
        bool follows = group >= 0 && wanted == group;
        int fd = open_stream(sampler, stream, site, follows ? leader : -1);
        if (fd < 0)
            return fd == -ESRCH ? 0 : fd;
        if (!follows) {
            group = wanted;
            leader = fd;
        }
    }
    return 0;
}

/* `cpus` is NULL for all. */
static void command_events(const struct sampler *sampler, enum channel channel,
                           const cpu_set_t *cpus)
{
    unsigned long command =
        sampler->is_on[channel] ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
    /* The stacks of waits, which slow the target down most, go on after the wake-ups and off before
     * them. Each command can take as long as a burst of them should. */
    bool is_reversed = channel == CHANNEL_WAIT_STACKS && sampler->is_on[channel];
    for (size_t n = 0, count = sampler->streams.count; n < count; n++) {
        const struct stream *stream = &sampler->streams.items[is_reversed ? count - 1 - n : n];
        for (size_t i = 0; stream->channel == channel && i < stream->fds.count; i++)
            if (!cpus || CPU_ISSET(stream->fd_cpus.items[i] % CPU_SETSIZE, cpus))
                ioctl(stream->fds.items[i], command, 0);
    }
}

void sampler_set_enabled(struct sampler *sampler, enum channel channel, bool on)
{
    sampler_set_enabled_on(sampler, channel, NULL, on);
}

void sampler_set_enabled_on(struct sampler *sampler, enum channel channel, const cpu_set_t *cpus,
                            bool on)
{
    sampler->is_on[channel] = on;
    command_events(sampler, channel, cpus);
    sampler->commanded_at[channel] = clock_now_ns();
    sampler->repeat_after[channel] = SAMPLER_FIRST_REPEAT;
}

static void repeat_command(struct sampler *sampler, enum channel channel)
{
    if (!sampler->repeat_after[channel])
        return;
    uint64_t passed = clock_now_ns() - sampler->commanded_at[channel];
    if (passed < sampler->repeat_after[channel])
        return;
    command_events(sampler, channel, NULL);
    sampler->repeat_after[channel] = passed < SAMPLER_LAST_REPEAT ? SAMPLER_LAST_REPEAT : 0;
}

uint64_t sampler_next_repeat(const struct sampler *sampler)
{
    uint64_t next = UINT64_MAX;
    /* Bursts of wait stacks start and stop often, and are not worth a wake-up more each. */
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
        if (sampler->repeat_after[channel] && channel != CHANNEL_WAIT_STACKS)
            next = MIN(next, sampler->commanded_at[channel] + sampler->repeat_after[channel]);
    return next;
}

void sampler_deinit(struct sampler *sampler)
{
    sampler_end_trials(sampler);
    vec_each(stream, &sampler->streams) {
        vec_each(fd, &stream->fds)
            event_close(*fd);
        vec_deinit(&stream->fds);
        vec_deinit(&stream->fd_cpus);
    }
    vec_deinit(&sampler->streams);
    close_rings(sampler);
    map_deinit(&sampler->stream_index);
    map_deinit(&sampler->one_shots);
    ring_order_deinit(&sampler->order);
}

int sampler_lend(struct sampler *sampler, loan_handler *handler, void *context)
{
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
        repeat_command(sampler, channel);
    return ring_order_lend(&sampler->order, sampler->rings.items, sampler->rings.count, handler,
                           context);
}

void sampler_settle(struct sampler *sampler)
{
    ring_order_settle(&sampler->order);
    vec_each(ring, &sampler->rings)
        sampler->was_full[ring->channel] |= ring_may_have_filled(ring);
}

static struct totals stream_totals(const struct stream *stream)
{
    struct totals sum = {0};
    vec_each(fd, &stream->fds) {
        struct totals totals = {0};
        if (read(*fd, &totals, sizeof(totals)) < 0)
            continue;
        sum.count += totals.count;
        sum.running += totals.running;
        sum.lost += totals.lost;
    }
    return sum;
}

uint64_t sampler_count_lost(const struct sampler *sampler, enum channel channel)
{
    uint64_t lost = 0;
    vec_each(stream, &sampler->streams)
        if (stream->channel == channel)
            lost += stream_totals(stream).lost;
    return lost;
}

bool sampler_was_full(const struct sampler *sampler, enum channel channel)
{
    return sampler->was_full[channel];
}

uint64_t stream_count(const struct stream *stream)
{
    return stream_totals(stream).count;
}

uint64_t stream_running_time(const struct stream *stream)
{
    return stream_totals(stream).running;
}
