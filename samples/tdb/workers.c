#include "samples/tdb/workers.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "samples/tdb/terminal.h"

#define PROGRESS_INTERVAL_NS (200 * NS_PER_MS)

struct queue {
    const struct work *work;
    atomic_size_t next, done;
};

struct worker {
    pthread_t thread;
    struct queue *queue;
    struct hasher hasher;
};

static size_t usable_cpus(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
        return CPU_COUNT(&allowed);
    return sysconf(_SC_NPROCESSORS_ONLN);
}

/* Files differ in size by orders of magnitude, so each worker takes one at a time. */
static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    struct queue *queue = worker->queue;
    const struct work *work = queue->work;
    for (size_t index; (index = queue->next++) < work->count; queue->done++)
        work->handle(&worker->hasher, (char *)work->items + index * work->item_size);
    return NULL;
}

static int worker_start(struct worker *worker, struct queue *queue, size_t buffer_size)
{
    CLEANUP(hasher_deinit) struct hasher hasher = {0};
    TRY(hasher_init(&hasher, buffer_size));
    *worker = (struct worker){.queue = queue, .hasher = hasher};
    int code = pthread_create(&worker->thread, NULL, worker_main, worker);
    if (code)
        return error_set(code, "cannot start a thread: %s", strerror(code));
    hasher = (struct hasher){0};
    return 0;
}

static void worker_join(struct worker *worker)
{
    const struct queue *queue = worker->queue;
    struct timespec deadline;
    do {
        progress_update(queue->work->activity, queue->done, queue->work->count);
        uint64_t ns = clock_read_ns(CLOCK_REALTIME) + PROGRESS_INTERVAL_NS;
        deadline = (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
    } while (pthread_timedjoin_np(worker->thread, NULL, &deadline) == ETIMEDOUT);
    hasher_deinit(&worker->hasher);
}

int workers_run(const struct work *work, const struct worker_options *options)
{
    size_t wanted = options->jobs ? options->jobs : usable_cpus();
    AUTO_FREE struct worker *workers = calloc(wanted, sizeof(*workers));
    if (!workers)
        return error_no_memory();

    struct queue queue = {.work = work};
    size_t started = 0;
    int code = 0;
    while (started < MIN(wanted, work->count) &&
           (code = worker_start(&workers[started], &queue, options->buffer_size)) == 0)
        started++;
    if (code < 0)
        queue.next = work->count;

    for (size_t i = 0; i < started; i++)
        worker_join(&workers[i]);
    progress_end();
    return code < 0 ? error_remedy(code, "try a smaller --jobs or --buffer-size") : 0;
}
