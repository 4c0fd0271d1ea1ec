#include "cli/record/slice_writer.h"

#include <malloc.h>
#include <semaphore.h>
#include <string.h>

#include "cli/text/slice_text.h"
#include "model/facts.h"
#include "session/target/own_threads.h"

struct job {
    struct profile *slice; /* NULL once it is written */
    struct written_slice written;
    struct job *next;
};

struct slice_writer {
    struct slice_names *names;
    pthread_t thread;
    sem_t added, written;
    /* The queue always ends in an empty job, which the next slice fills. The semaphores hand each
     * job from one thread to the other and back. */
    struct job *oldest, *empty;
    struct job *first; /* where the thread begins */
    size_t outstanding;
};

static uint64_t count_lost(const struct profile *slice)
{
    static const char *const facts[] = {FACT_LOST, FACT_LOST_RECORDS, FACT_LOST_SWITCHES};
    uint64_t sum = 0, count;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        sum += fact_number(slice, facts[i], NULL, &count) ? count : 0;
    return sum;
}

static void *run_writer(void *context)
{
    struct slice_writer *writer = context;
    pthread_setname_np(pthread_self(), OWN_THREAD_NAME("files"));
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    for (struct job *job = writer->first;;) {
        TEMP_FAILURE_RETRY(sem_wait(&writer->added));
        if (!job->slice)
            return NULL;
        struct written_slice *written = &job->written;
        written->is_triggered =
            strcmp(fact_text(job->slice, FACT_SLICE_REASON, NULL), "trigger") == 0;
        slice_cause(job->slice, written->cause, sizeof(written->cause));
        written->lost = count_lost(job->slice);
        written->code = slice_files_write(&written->files, writer->names, job->slice, false);
        profile_destroy(TAKE(job->slice));
        malloc_trim(0);
        job = job->next;
        sem_post(&writer->written);
    }
}

int slice_writer_create(struct slice_names *names, struct slice_writer **writer)
{
    AUTO_FREE struct slice_writer *created = calloc(1, sizeof(*created));
    AUTO_FREE struct job *empty = calloc(1, sizeof(*empty));
    if (!created || !empty)
        return error_no_memory();
    created->names = names;
    created->first = created->oldest = created->empty = empty;
    sem_init(&created->added, 0, 0);
    sem_init(&created->written, 0, 0);
    TRY(own_thread_start(run_writer, created, &created->thread));
    empty = NULL;
    *writer = TAKE(created);
    return 0;
}

void slice_writer_destroy(struct slice_writer *writer)
{
    if (!writer)
        return;
    for (struct written_slice written; slice_writer_collect(writer, true, &written);)
        slice_files_deinit(&written.files);
    sem_post(&writer->added);
    pthread_join(writer->thread, NULL);
    free(writer->empty);
    free(writer);
}

int slice_writer_add(struct slice_writer *writer, struct profile *slice)
{
    CLEANUP(cleanup_profile) struct profile *owned = slice;
    struct job *job = writer->empty;
    if (!(job->next = calloc(1, sizeof(*job))))
        return error_no_memory();
    job->slice = TAKE(owned);
    writer->empty = job->next;
    writer->outstanding++;
    sem_post(&writer->added);
    return 0;
}

size_t slice_writer_outstanding(const struct slice_writer *writer)
{
    return writer->outstanding;
}

bool slice_writer_collect(struct slice_writer *writer, bool waits, struct written_slice *written)
{
    if (!writer->outstanding ||
        TEMP_FAILURE_RETRY(waits ? sem_wait(&writer->written) : sem_trywait(&writer->written)) < 0)
        return false;
    AUTO_FREE struct job *job = writer->oldest;
    writer->oldest = job->next;
    writer->outstanding--;
    *written = job->written;
    return true;
}
