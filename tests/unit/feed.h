/* Feeds a pipeline with made-up records, on a made-up clock, with a host that has no files. Every
 * frame is then an address in a missing module, which is enough to tell whose code it was. */
#pragma once

#include "model/facts.h"
#include "session/pipeline/pipeline.h"
#include "tests/unit/unit.h"

#define MS NS_PER_MS
#define ORIGIN (1000 * NS_PER_S)

struct feed {
    struct host host;
    struct profile *profile;
    struct pipeline *pipeline;
};

static inline int open_no_image(UNUSED struct host *host, UNUSED const char *path,
                                UNUSED const struct record_mapping *mapping,
                                UNUSED struct image *image)
{
    return error_set(ENOENT, "there are no files");
}

static inline int open_no_symbols(UNUSED const struct host *host,
                                  UNUSED struct symbolizer **symbolizer)
{
    return error_set(ENOENT, "there is no kernel");
}

/* Samples are of a clock with a period of one millisecond. The caller has filled in the host. */
static inline void feed_start_with(struct feed *feed, bool has_switches,
                                   struct pipeline_options options)
{
    OK(profile_create(&feed->profile));
    OK(profile_add_event(feed->profile, "cpu-clock", UNIT_MICROSECONDS, EVENT_SAMPLED));
    OK(pipeline_create(feed->profile, &feed->host, &options, &feed->pipeline));
    struct wait_options waits = {.has_wait_stacks = true, .sees_kernel = true, .interval = MS};
    OK(pipeline_start(feed->pipeline, ORIGIN, has_switches ? &waits : NULL));
}

static inline void feed_start(struct feed *feed, bool has_switches)
{
    feed->host = (struct host){.open_image = open_no_image, .open_kernel_symbols = open_no_symbols};
    feed_start_with(feed, has_switches, (struct pipeline_options){.max_chain = 127});
}

/* Times from here on are in ns since the run began. */
static inline void feed_finish(struct feed *feed, uint64_t time)
{
    OK(pipeline_stop(feed->pipeline, ORIGIN + time));
    assert_int_equal(pipeline_await_names(feed->pipeline, 60 * NS_PER_S), 0);
    OK(pipeline_finish(feed->pipeline));
}

static inline void feed_deinit(struct feed *feed)
{
    pipeline_destroy(feed->pipeline);
    profile_destroy(feed->profile);
}

static inline void feed_take(struct feed *feed, struct record record)
{
    record.time += ORIGIN;
    OK(pipeline_take(feed->pipeline, &record));
}

static inline void feed_exec(struct feed *feed, uint64_t time, uint32_t pid, const char *name)
{
    feed_take(feed, (struct record){RECORD_NAME, time, .name = {pid, pid, name, .is_exec = true}});
}

static inline void feed_map(struct feed *feed, uint64_t time, uint32_t pid, uint64_t start,
                            uint64_t length, const char *path)
{
    feed_take(feed,
              (struct record){RECORD_MAPPING, time, .mapping = {pid, start, length, .path = path}});
}

static inline void feed_fork(struct feed *feed, uint64_t time, struct record_task task)
{
    feed_take(feed, (struct record){RECORD_FORK, time, .task = task});
}

static inline void feed_exit(struct feed *feed, uint64_t time, uint32_t pid, uint32_t tid)
{
    feed_take(feed, (struct record){RECORD_EXIT, time, .task = {.pid = pid, .tid = tid}});
}

static inline void feed_sample(struct feed *feed, uint64_t time, uint32_t pid, uint32_t tid,
                               uint64_t address)
{
    feed_take(feed, (struct record){RECORD_SAMPLE, time, pid, tid,
                                    .sample = {address, MS, .mode = MODE_USER}});
}

static inline void feed_switch(struct feed *feed, uint64_t time, uint32_t pid, uint32_t tid,
                               enum switch_kind kind)
{
    feed_take(feed, (struct record){RECORD_SWITCH, time, pid, tid, .switched = kind});
}

/* The stack with which a thread is about to block. */
static inline void feed_wait_stack(struct feed *feed, uint64_t time, uint32_t pid, uint32_t tid,
                                   uint64_t address)
{
    feed_take(feed, (struct record){RECORD_SAMPLE, time, pid, tid, .event = RECORD_NO_EVENT,
                                    .sample = {address, 1, MODE_USER, .precedes_wait = true}});
}

/* The path of the module in which the sample's leaf lies, or "" for none. */
static inline const char *module_of(const struct feed *feed, const struct profile_sample *sample)
{
    const struct profile *profile = feed->profile;
    uint32_t module = profile->frames.items[profile->stacks.items[sample->stack].frame].module;
    return profile_text(profile, profile->modules.items[module].path);
}

static inline const struct profile_thread *thread_of(const struct feed *feed,
                                                     const struct profile_sample *sample)
{
    return &feed->profile->threads.items[sample->thread];
}

static inline uint64_t fact_of(const struct feed *feed, const char *name)
{
    uint64_t number = 0;
    assert_true(fact_number(feed->profile, name, NULL, &number));
    return number;
}
